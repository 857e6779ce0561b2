"""Images and PDFs, judged by their bytes."""

import re
from datetime import date

from ctxpolicy.core.findings import Changes, Severity, finding
from ctxpolicy.core.jsonvalue import as_text, dig
from ctxpolicy.request.blocks import Block
from ctxpolicy.rules.fixes import setting
from ctxpolicy.rules.subject import Findings, Subject, certainty
from ctxpolicy.tokens import media
from ctxpolicy.tokens.content import is_shrunk
from ctxpolicy.tokens.frames import profile_of

MAX_EDGE = 8000
MANY_IMAGES = 20
MAX_EDGE_OF_MANY = 3000
_BASE64 = re.compile(r"[A-Za-z0-9+/\s]+={0,2}\s*")
_HEAD_CHECKED = 4096
# Recordings up to this day show images accepted under another type than their own.
_LAST_MISMATCH_ACCEPTED = date(2025, 10, 31)


def _data(block: Block) -> str | None:
    data = dig(block.value, "source", "data")
    return data if dig(block.value, "source", "type") == "base64" and isinstance(data, str) else None


def files(subject: Subject) -> Findings:
    for block in subject.new_nested_blocks:
        if block.type not in ("image", "document"):
            continue
        data, path = _data(block), f"{block.path}/source/data"
        if as_text(dig(block.value, "source", "url")).startswith(("data:", "http:", "file:")):
            yield finding("media_invalid", f"{block.path}/source/url", "Only an https URL can be fetched.")
        elif data is None:
            continue
        elif data.startswith("data:") and ";base64," in data[:100]:
            fix = setting(path, data.partition(";base64,")[2], "strip the data: prefix", Changes.NOTHING)
            yield finding("media_invalid", path, "The data must be bare base64, not a data: URL.", fix)
        elif not _BASE64.fullmatch(data[:_HEAD_CHECKED]):
            yield finding("media_invalid", path, "The data is empty or not base64.")
        elif block.type == "image":
            yield from _image(subject, block, data)
        elif b"%PDF" not in media.decode(data[:_HEAD_CHECKED]):
            yield finding("media_invalid", path, "The data is not a PDF.")
        elif media.pdf_is_encrypted(data):
            yield finding("pdf_encrypted", path, "The PDF is encrypted.")


def _image(subject: Subject, block: Block, data: str) -> Findings:
    image, source = media.inspect_image(data), f"{block.path}/source"
    limit = subject.platform.get("max_image_bytes")
    if limit and len(data) > limit:
        yield finding("media_too_large", source, f"{len(data):,} bytes as base64; the limit here is {limit:,}.")
    if image is None:
        yield finding("media_invalid", f"{source}/data", "The data is not a JPEG, PNG, GIF or WebP image.")
        return
    if isinstance(stated := dig(block.value, "source", "media_type"), str) and stated != image.media_type:
        fix = setting(f"{source}/media_type", image.media_type, f"declare {image.media_type}", Changes.NOTHING)
        severity: Severity | None = "warning" if subject.day <= _LAST_MISMATCH_ACCEPTED else None
        yield finding("media_invalid", f"{source}/media_type", f"The bytes are {image.media_type}.", fix, severity)
    size = f"{image.width} by {image.height} pixels"
    if max(image.width, image.height) > MAX_EDGE:
        yield finding("media_too_large", source, f"{size}; no side may pass {MAX_EDGE}.")
    elif _must_fit(subject, block) and subject.model.known and is_shrunk(*image[1:], profile_of(subject.model)):
        yield finding("media_too_large", source, f"{size} is over this model's limit, and may not be shrunk.")


def _must_fit(subject: Subject, block: Block) -> bool:
    holder = block.path.rpartition("/content/")[0]
    siblings = subject.blocks_of(block.message_index)
    in_toolset = any(each.path == holder and each.value.get("toolset_name") for each in siblings)
    return in_toolset or dig(block.value, "transformations", "oversized_image") == "error"


def amount(subject: Subject) -> Findings:
    if not any(block.type in ("image", "document") for block in subject.new_nested_blocks):
        return
    images = [block for block in subject.uncommon_blocks if block.type == "image"]
    documents = [_data(block) for block in subject.uncommon_blocks if block.type == "document"]
    items = len(images) + sum(media.pdf_pages(data) or 1 for data in documents if data)
    if (limit := subject.model.get("max_media")) and items > limit:
        message = f"{items:,} images and PDF pages; {subject.model.id} takes {limit}."
        yield finding("media_too_many", "/messages", message, severity=certainty(subject.model, "max_media"))
    if len(images) <= MANY_IMAGES:
        return
    for block in images:
        image = media.inspect_image(_data(block) or "")
        if image and max(image.width, image.height) > MAX_EDGE_OF_MANY:
            message = f"With over {MANY_IMAGES} images, no side may pass {MAX_EDGE_OF_MANY} pixels."
            yield finding("media_too_large", f"{block.path}/source", message)


RULES = (files, amount)
