"""How many bytes of reasoning a thinking block's signature seals. Only a length is read; the rest is opaque."""

from ctxpolicy.tokens.media import decode, decoded_size

# Recorded signatures are protocol buffers, in which field 5 of field 2 is the reasoning and a short tag.
_FIELD_PATH = (2, 5)
_TAG_BYTES = 17
_HEAD_CHARS = 2048
# For a signature of any other form: about what the recorded ones hold beside the reasoning.
_ENVELOPE_BYTES = 240
_LENGTH_DELIMITED = 2


def sealed_bytes(signature: str) -> int:
    size = decoded_size(signature)
    length = _nested_length(decode(signature[:_HEAD_CHARS]))
    return max(0, length - _TAG_BYTES if length is not None and length <= size else size - _ENVELOPE_BYTES)


def _nested_length(head: bytes) -> int | None:
    at, wanted = 0, list(_FIELD_PATH)
    while at < len(head):
        key, at = _varint(head, at)
        value, at = _varint(head, at)
        if key == wanted[0] << 3 | _LENGTH_DELIMITED:
            del wanted[0]
            if not wanted:
                return value
        elif key & 7 == _LENGTH_DELIMITED:
            at += value
        elif key & 7:
            break
    return None


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for place, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, at + place + 1
    return value, len(data)
