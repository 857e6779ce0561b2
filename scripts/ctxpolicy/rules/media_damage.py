"""Base64 that is misspelt, and files that are cut short. A sound file has only its end decoded here."""

import re
import string
import struct

from ctxpolicy.core.findings import Changes, Finding, finding
from ctxpolicy.rules.fixes import setting
from ctxpolicy.rules.subject import Findings
from ctxpolicy.tokens import media

_LETTERS = f"{string.ascii_letters}{string.digits}+/".encode()
_SPACES = string.whitespace.encode()
_TAIL_CHARS = 4096
_PREFIX = re.compile(r"[^,]{0,100}base64,")
_OTHER_FORMATS = {
    rb"%PDF": "a PDF, which goes in a `document` block",
    rb"\x89PNG|\xff\xd8\xff|GIF8|RIFF....WEBP": "an image, which goes in an `image` block",
    rb"iVBORw0K|/9j/|R0lGOD|UklGR|JVBER|data:": "base64 that was encoded a second time",
    rb"BM": "a BMP image",
    rb"II\*\x00|MM\x00\*": "a TIFF image",
    rb"....ftyp": "HEIC, AVIF or a video",
    rb"PK\x03\x04": "a ZIP archive, such as a Word or Excel file",
    rb"version https://git-lfs": "a Git LFS pointer",
    rb"\s*<": "markup, such as SVG or an error page",
}


def what_it_is(head: bytes) -> str:
    """A sentence to add to a message, if the first bytes tell."""
    names = (name for start, name in _OTHER_FORMATS.items() if re.match(start, head, re.DOTALL))
    return next((f" It looks like {name}." for name in names), "")


def encoding_fault(path: str, data: str) -> Finding | None:
    def respelt(code: str, message: str, title: str, value: str) -> Finding:
        return finding(code, path, message, setting(path, value, title, Changes.NOTHING))

    if prefix := _PREFIX.match(data):
        message = "The data must be bare base64, not a data: URL."
        return respelt("media_invalid", message, "strip the data: prefix", data[prefix.end() :])
    if data.startswith("b'") and data.endswith("'"):
        return respelt("media_invalid", "The data is Python's b'...' form of bytes.", "strip the quotes", data[2:-1])
    bare = data.encode("ascii", "replace").translate(None, _SPACES)
    letters = bare.rstrip(b"=")
    strays, padding = letters.translate(None, _LETTERS), b"=" * (-len(letters) % 4)
    if not letters or strays.translate(None, b"-_") or len(letters) % 4 == 1:
        return finding("media_invalid", path, "The data is empty or not base64.")
    if not strays and len(data) == len(bare) == len(letters) + len(padding):
        return None
    standard = (letters.replace(b"-", b"+").replace(b"_", b"/") + padding).decode()
    if strays:
        return respelt("media_invalid", "The data is in the URL-safe alphabet.", "use standard base64", standard)
    message = "The base64 holds whitespace or is wrongly padded."
    return respelt("media_doubtful", message, "use standard base64", standard)


def _tail(data: str) -> bytes:
    """Whitespace can shift the groups of four, so a caller that misses its mark here decodes the whole."""
    return media.decode(data[max(0, len(data) - _TAIL_CHARS) // 4 * 4 :])


def cut_image(path: str, data: str, image: media.Image) -> Findings:
    if not (image.width and image.height):
        yield finding("media_invalid", path, "The image's header is damaged, or gives it no pixels.")
    elif image.media_type == "image/png" and b"IEND" not in _tail(data):
        yield from _cut_png(path, media.decode(data))
    elif image.media_type == "image/webp":
        (stated,) = struct.unpack_from("<I", media.decode(data[:_TAIL_CHARS]), 4)
        # The stated size leaves out the first 8 bytes, and may count one of padding.
        if media.decoded_size(data) < stated + 7:
            yield finding("media_invalid", path, "The image is shorter than its header says: it was cut off.")
    elif _lacks_its_end(data, image.media_type):
        yield finding("media_doubtful", path, "The image lacks its end marker, so it was probably cut off.")


def _lacks_its_end(data: str, media_type: str) -> bool:
    if media_type == "image/jpeg" and b"\xff\xd9" not in _tail(data):
        # Cameras append data after the end, and a preview near the start has an end of its own.
        raw = media.decode(data)
        return raw.find(b"\xff\xd9", max(raw.find(b"\xff\xda"), 0)) < 0
    return media_type == "image/gif" and b"\x00;" not in _tail(data) and not media.decode(data).endswith(b";")


def _cut_png(path: str, raw: bytes) -> Findings:
    at = 8
    while at + 8 <= len(raw):
        length, kind = struct.unpack_from(">I4s", raw, at)
        if kind == b"IEND":
            return
        if kind == b"IDAT" and at + 8 + length > len(raw):
            yield finding("media_invalid", path, "The image ends in the middle of its pixels: it was cut off.")
            return
        if not kind.isalpha():
            break
        at += length + 12
    yield finding("media_doubtful", path, "The image lacks its end marker, so it was probably cut off.")


def cut_pdf(path: str, data: str) -> Findings:
    if b"%%EOF" in _tail(data) or b"%%EOF" in (raw := media.decode(data)):
        return
    if b"/Root" in raw:
        yield finding("media_doubtful", path, "The PDF lacks its end marker, so it was probably cut off.")
    else:
        yield finding("media_invalid", path, "The PDF ends before its trailer: it was cut off.")
