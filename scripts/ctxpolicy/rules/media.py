"""Images and PDFs, judged by their bytes."""

from datetime import date

from ctxpolicy.core.findings import Changes, Severity, finding
from ctxpolicy.core.jsonvalue import dig
from ctxpolicy.request.blocks import Block
from ctxpolicy.rules import media_damage
from ctxpolicy.rules.fixes import setting
from ctxpolicy.rules.subject import Findings, Subject, certainty
from ctxpolicy.tokens import media
from ctxpolicy.tokens.content import is_shrunk
from ctxpolicy.tokens.frames import profile_of

MAX_EDGE = 8000
MANY_IMAGES = 20
MAX_EDGE_OF_MANY = 3000
# The vision page gave the lower limit up to the first day, and gives the higher by the second.
_FORMER_EDGE_OF_MANY = 2000
_FORMER_EDGE_LAST_SEEN, _EDGE_FIRST_SEEN = date(2026, 8, 22), date(2026, 11, 12)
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
        url = dig(block.value, "source", "url")
        if isinstance(url, str) and not url.lstrip().lower().startswith("https://"):
            yield finding("media_invalid", f"{block.path}/source/url", "Only an https URL can be fetched.")
        elif data is None:
            continue
        elif (misspelt := media_damage.encoding_fault(path, data)) and misspelt.severity == "error":
            yield misspelt
        else:
            damage = list(_image(subject, block, data) if block.type == "image" else _pdf(path, data))
            # A file that was cut short has lost its padding too, which is the same fault.
            yield from damage or filter(None, [misspelt])


def _pdf(path: str, data: str) -> Findings:
    head = media.decode(data[:_HEAD_CHECKED])
    if b"%PDF" not in head:
        yield finding("media_invalid", path, f"The data is not a PDF.{media_damage.what_it_is(head)}")
    elif media.pdf_is_encrypted(data):
        yield finding("pdf_encrypted", path, "The PDF is encrypted.")
    else:
        yield from media_damage.cut_pdf(path, data)


def _image(subject: Subject, block: Block, data: str) -> Findings:
    image, source = media.inspect_image(data), f"{block.path}/source"
    limit = subject.platform.get("max_image_bytes")
    if limit and len(data) > limit:
        yield finding("media_too_large", source, f"{len(data):,} bytes as base64; the limit here is {limit:,}.")
    if image is None:
        hint = media_damage.what_it_is(media.decode(data[:_HEAD_CHECKED]))
        yield finding("media_invalid", f"{source}/data", f"The data is not a JPEG, PNG, GIF or WebP image.{hint}")
        return
    yield from media_damage.cut_image(f"{source}/data", data, image)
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
    counts_documents = subject.platform.get("partner_operated")
    if len(images) + (len(documents) if counts_documents else 0) > MANY_IMAGES:
        yield from _among_many(subject, images, "images and documents" if counts_documents else "images")


def _among_many(subject: Subject, images: list[Block], counted: str) -> Findings:
    limit = _FORMER_EDGE_OF_MANY if subject.day < _EDGE_FIRST_SEEN else MAX_EDGE_OF_MANY
    for block in images:
        image = media.inspect_image(_data(block) or "")
        if image and (edge := max(image.width, image.height)) > limit:
            is_sure = edge > MAX_EDGE_OF_MANY or subject.day <= _FORMER_EDGE_LAST_SEEN
            message = f"With over {MANY_IMAGES} {counted}, no side may pass {limit} pixels."
            yield finding("media_too_large", f"{block.path}/source", message, severity=None if is_sure else "warning")


RULES = (files, amount)
