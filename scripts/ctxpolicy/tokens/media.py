"""What a base64 image or PDF is, read from its bytes with the standard library alone."""

import binascii
import re
import string
import struct
import zlib
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import NamedTuple

# A size is in the first few bytes, except in a JPEG, where previews and colour profiles may come first.
_HEADER_CHARS = 4096
_JPEG_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_MAX_INFLATED_BYTES = 32 * 2**20
_PAGE = re.compile(rb"/Type\s*/Page(?![A-Za-z])")
_PAGE_TREE = re.compile(rb"/Type\s*/Pages(?![A-Za-z])")
_PAGE_COUNT = re.compile(rb"/Count\s+(\d{1,9})(?!\d|\s+\d+\s+R)")
_STREAM_START = re.compile(rb">>\s*stream\r?\n")
_STRINGS = (re.compile(rb"\(([^()]++)\)"), re.compile(rb"<([0-9A-Fa-f]++)>"))
_ENCRYPTION = re.compile(rb"/Encrypt\s*+(?:\d{1,9}\s++\d{1,5}\s++R|<<)")
_NOT_BASE64 = bytes(set(range(256)) - set(f"{string.ascii_letters}{string.digits}+/".encode()))
_MAX_JPEG_SEGMENTS = 10_000
_MAX_PAGE_TREE_NODES = 2000
_FAILED_STREAM_WEIGHT = 32
_DICTIONARY_REACH = 1024
_PAGE_TREE_REACH = 16384


class Image(NamedTuple):
    """Width and height are 0 where the header is damaged."""

    media_type: str
    width: int
    height: int


class Pdf(NamedTuple):
    pages: int | None
    # The characters that the pages draw as text: rough, since fonts may use two bytes for one.
    characters: int


def decoded_size(data: str) -> int:
    return len(data) * 3 // 4 - data[-2:].count("=")


def inspect_image(data: str) -> Image | None:
    """The type and size that the bytes have, whatever the request declares."""
    head = decode(data[:_HEADER_CHARS])
    for signature, media_type, read_size in _IMAGE_FORMATS:
        if signature.match(head):
            try:
                return Image(media_type, *read_size(decode(data) if media_type == "image/jpeg" else head))
            except (struct.error, IndexError):
                return Image(media_type, 0, 0)
    return None


def pdf_pages(data: str) -> int | None:
    """None if the bytes are not a PDF, or hide their pages, as an encrypted one may."""
    return _count_pages(decode(data))


def inspect_pdf(data: str) -> Pdf:
    raw = decode(data)
    return Pdf(_count_pages(raw), sum(map(_drawn_characters, _streams(raw, _is_page_content))))


def pdf_is_encrypted(data: str) -> bool:
    return _ENCRYPTION.search(decode(data)) is not None


def decode(data: str) -> bytes:
    """As much as can be read, whatever is missing from the text or strewn through it."""
    letters = data.encode("ascii", "ignore").translate(None, _NOT_BASE64)
    return binascii.a2b_base64((letters[:-1] if len(letters) % 4 == 1 else letters) + b"==")


def _webp_size(head: bytes) -> tuple[int, int]:
    if head[12:16] == b"VP8X":
        width, height = struct.unpack_from("3s3s", head, 24)
        return int.from_bytes(width, "little") + 1, int.from_bytes(height, "little") + 1
    if head[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<I", head, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    width, height = struct.unpack_from("<HH", head, 26)
    return width & 0x3FFF, height & 0x3FFF


def _jpeg_size(raw: bytes) -> tuple[int, int]:
    at = 2
    for _ in range(_MAX_JPEG_SEGMENTS):
        if raw[at] != 0xFF:
            break
        marker = raw[at + 1]
        if marker in _JPEG_FRAME_MARKERS:
            height, width = struct.unpack_from(">HH", raw, at + 5)
            return width, height
        at += 1 if marker == 0xFF else 2 + struct.unpack_from(">H", raw, at + 2)[0]
    return 0, 0


_IMAGE_FORMATS: tuple[tuple[re.Pattern[bytes], str, Callable[[bytes], tuple[int, int]]], ...] = (
    (re.compile(rb"\x89PNG\r\n\x1a\n"), "image/png", lambda head: struct.unpack_from(">II", head, 16)),
    (re.compile(rb"\xff\xd8\xff"), "image/jpeg", _jpeg_size),
    (re.compile(rb"GIF8[79]a"), "image/gif", lambda head: struct.unpack_from("<HH", head, 6)),
    (re.compile(rb"RIFF....WEBP", re.DOTALL), "image/webp", _webp_size),
)


def _count_pages(raw: bytes) -> int | None:
    if b"%PDF-" not in raw[:_DICTIONARY_REACH]:
        return None
    nodes: list[bytes] = []
    page_objects = 0
    for part in chain([raw], _streams(raw, _holds_objects)):
        page_objects += sum(1 for _ in _PAGE.finditer(part))
        keys = islice(_PAGE_TREE.finditer(part), _MAX_PAGE_TREE_NODES - len(nodes))
        nodes += (_dictionary_around(part, key) for key in keys)
    counts = [int(count[1]) for node in nodes if b"/Parent" not in node and (count := _PAGE_COUNT.search(node))]
    # An edited file keeps its old pages and old trees, so the figure at the root of its last tree comes first.
    return (counts[-1] if counts else page_objects) or None


def _dictionary_around(part: bytes, key: re.Match[bytes]) -> bytes:
    start = part.rfind(b"<<", max(0, key.start() - _PAGE_TREE_REACH), key.start())
    end = part.find(b">>", key.end(), key.end() + _PAGE_TREE_REACH)
    return part[start:end] if start >= 0 and end >= 0 else b""


def _holds_objects(dictionary: bytes) -> bool:
    return b"/ObjStm" in dictionary


def _is_page_content(dictionary: bytes) -> bool:
    return not re.search(rb"/(Image|ObjStm|XRef|Metadata|Length1|Type1C|CIDFontType0C|OpenType|N\s)", dictionary)


def _streams(raw: bytes, wanted: Callable[[bytes], bool]) -> Iterator[bytes]:
    """The chosen streams, inflated, up to a total that a compression bomb cannot pass."""
    room, at = _MAX_INFLATED_BYTES, 0
    while room > 0 and (start := _STREAM_START.search(raw, at)) and (end := raw.find(b"endstream", start.end())) >= 0:
        dictionary = raw[max(at, start.start() - _DICTIONARY_REACH) : start.start()].rpartition(b"obj")[2]
        at = end
        if not wanted(dictionary):
            continue
        body = raw[start.end() : end]
        if b"/FlateDecode" in dictionary:
            try:
                body = zlib.decompressobj().decompress(body, room)
            except zlib.error:
                # The work done before it failed counts too.
                room -= len(body) * _FAILED_STREAM_WEIGHT
                continue
        elif b"/Filter" in dictionary:
            continue
        room -= len(body)
        yield body


def _drawn_characters(content: bytes) -> int:
    if b"BT" not in content:
        return 0
    literal, hexadecimal = (sum(len(found[1]) for found in form.finditer(content)) for form in _STRINGS)
    # Hex strings mostly hold two-byte glyph numbers.
    return literal + hexadecimal // 4
