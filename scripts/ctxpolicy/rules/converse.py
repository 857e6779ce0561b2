"""What only a Converse body can get wrong. These rules read the original, so their paths need no mapping."""

import re
from collections.abc import Iterator

from ctxpolicy.core.findings import Finding, finding
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig, pointer
from ctxpolicy.request.blocks import role_at
from ctxpolicy.rules.subject import quoted
from ctxpolicy.wire.converse_blocks import CACHE_POINT, is_cache_point, kind_of
from ctxpolicy.wire.converse_request import ADDITIONAL

_MAX_NAME = 64
_MAX_DOCUMENTS = 5
# The reference leaves out underscores, but common clients send them.
_DOCUMENT_NAME = re.compile(r"[\w\s()\[\]-]{1,200}")
_DOUBLE_SPACE = re.compile(r"\s\s")

# Fields of the Messages API that people carry over, with where Converse wants each.
_CARRIED_OVER = {
    "cache_control": "add a `cachePoint` block after what is to be cached",
    "max_tokens": "use `inferenceConfig.maxTokens`",
    "temperature": "put it in `inferenceConfig`",
    "tools": "use `toolConfig.tools`",
    "tool_choice": "use `toolConfig.toolChoice`",
    "thinking": "put it in `additionalModelRequestFields`",
    "type": "a block's one key names its kind",
}


def check(body: JsonObject) -> list[Finding]:
    return [found for rule in RULES for found in rule(body)]


def carried_over(body: JsonObject) -> Iterator[Finding]:
    """The translation leaves these out. boto3 refuses them, but no source says that Bedrock itself does."""
    for path, holder in (("", body), *_blocks(body)):
        for name in filter(_CARRIED_OVER.__contains__, as_object(holder)):
            message = f"{quoted(name)} is no field of Converse here; {_CARRIED_OVER[name]}."
            yield finding("field_not_allowed", path + pointer(name), message, severity="warning")


def plain_strings(body: JsonObject) -> Iterator[Finding]:
    for path, items in _lists(body):
        if isinstance(items, str):
            yield finding("field_wrong_type", path, "Converse takes a list of blocks here, not a string.")


def stored_prompt(body: JsonObject) -> Iterator[Finding]:
    if body.get("promptVariables"):
        yield finding("coverage_gap", "/promptVariables", "The prompt is kept in Bedrock, so it was not checked.")


def cache_points(body: JsonObject) -> Iterator[Finding]:
    """One that follows reasoning or empty text is found on the translation, as a marker on that block."""
    for path, listed in _lists(body):
        items = as_list(listed)
        for at, item in enumerate(items):
            if is_cache_point(item):
                yield from _cache_point(f"{path}/{at}", item[CACHE_POINT], items[at - 1] if at else None)
    for path, item in _result_parts(body):
        if is_cache_point(item):
            message = "A tool result holds no `cachePoint`; put it after the result."
            yield finding("cache_point_misplaced", path, message, severity="warning")


def _cache_point(path: str, point: object, before: object) -> Iterator[Finding]:
    if dig(point, "type") != "default":
        yield finding("converse_invalid", f"{path}/{CACHE_POINT}", "A `cachePoint` needs the `type` `default`.")
    if before is None:
        yield finding("cache_point_misplaced", path, "A `cachePoint` needs a block before it in the same list.")
    elif is_cache_point(before):
        # Reports differ on whether Bedrock merges the two, but not once each has a lifetime.
        is_certain = dig(point, "ttl") and dig(before, CACHE_POINT, "ttl")
        message = "Two `cachePoint` blocks are adjacent."
        yield finding("cache_point_misplaced", path, message, severity=None if is_certain else "warning")
    elif dig(before, "document", "source", "bytes") and dig(before, "document", "format") not in ("pdf", None):
        yield finding("cache_point_misplaced", path, "A `cachePoint` cannot follow a document other than a PDF.")


def tool_config(body: JsonObject) -> Iterator[Finding]:
    tools = dig(body, "toolConfig", "tools")
    if tools == []:
        yield finding("converse_invalid", "/toolConfig/tools", "`toolConfig` needs at least one tool.")
    elif not tools and any(dig(item, "toolUse") or dig(item, "toolResult") for _, item in _blocks(body)):
        is_elsewhere = dig(body, ADDITIONAL, "tools") or body.get("promptVariables")
        message = "A history with `toolUse` or `toolResult` blocks needs `toolConfig`."
        yield finding("converse_invalid", "/toolConfig", message, severity="warning" if is_elsewhere else None)
    for at, tool in enumerate(as_list(tools)):
        path = f"/toolConfig/tools/{at}/toolSpec"
        if len(as_text(dig(tool, "toolSpec", "name"))) > _MAX_NAME:
            yield finding("tool_name_invalid", f"{path}/name", f"Converse takes at most {_MAX_NAME} characters.")
        if dig(tool, "toolSpec", "description") == "":
            yield finding("converse_invalid", f"{path}/description", "A description can be left out, but not empty.")


def tool_blocks(body: JsonObject) -> Iterator[Finding]:
    for path, item in _blocks(body):
        for kind, key in (("toolUse", "toolUseId"), ("toolUse", "name"), ("toolResult", "toolUseId")):
            if len(as_text(dig(item, kind, key))) > _MAX_NAME:
                message = f"Converse takes at most {_MAX_NAME} characters."
                yield finding("converse_invalid", f"{path}/{kind}/{key}", message)
    for path, item in _result_parts(body):
        if not isinstance(dig(item, "json"), dict | None):
            yield finding("converse_invalid", f"{path}/json", "A `json` result must be an object.")


def split_results(body: JsonObject) -> Iterator[Finding]:
    """The Messages API joins adjacent user messages before it pairs calls with results. Converse does not."""
    messages = as_list(body.get("messages"))
    for index in range(1, len(messages)):
        has_result = any(dig(item, "toolResult") for item in as_list(dig(messages[index], "content")))
        if has_result and role_at(messages, index - 1) == "user":
            message = "All results of a turn must be in the one message that follows the calls."
            yield finding("converse_invalid", f"/messages/{index}", message)


def blank_texts(body: JsonObject) -> Iterator[Finding]:
    """Whitespace beside a reply's other blocks, which the Messages API takes. Reports on Converse differ."""
    for index, message in enumerate(as_list(body.get("messages"))):
        items = as_list(dig(message, "content"))
        if dig(message, "role") != "assistant" or sum(not is_cache_point(item) for item in items) < 2:
            continue
        for at, item in enumerate(items):
            if as_text(dig(item, "text")).isspace():
                path = f"/messages/{index}/content/{at}/text"
                yield finding("content_empty", path, "Converse may refuse text that is blank.", severity="warning")


def documents(body: JsonObject) -> Iterator[Finding]:
    names = set()
    for path, item in (*_blocks(body), *_result_parts(body)):
        if dig(item, "document") is None:
            continue
        name, place = as_text(dig(item, "document", "name")), f"{path}/document/name"
        if not _DOCUMENT_NAME.fullmatch(name) or _DOUBLE_SPACE.search(name):
            message = "A document's name is 1 to 200 letters, digits, hyphens, brackets or single spaces, with no dot."
            yield finding("converse_invalid", place, message)
        elif name in names:
            yield finding("converse_invalid", place, "Another document of the request has this name.")
        names.add(name)


def attachments(body: JsonObject) -> Iterator[Finding]:
    for index, message in enumerate(as_list(body.get("messages"))):
        kinds = [kind_of(as_object(item)) for item in as_list(dig(message, "content"))]
        path = f"/messages/{index}/content"
        if "document" in kinds and dig(message, "role") == "assistant":
            yield finding("converse_invalid", path, "Only a user message can hold a document.")
        elif "document" in kinds and "text" not in kinds:
            yield finding("converse_invalid", path, "A message with a document needs a `text` block too.")
        if kinds.count("document") > _MAX_DOCUMENTS:
            yield finding("converse_invalid", path, f"A message holds at most {_MAX_DOCUMENTS} documents.")


def reply_length(body: JsonObject) -> Iterator[Finding]:
    if dig(body, "inferenceConfig", "maxTokens") == 0:
        yield finding("value_out_of_range", "/inferenceConfig/maxTokens", "Converse needs `maxTokens` of at least 1.")


def _blocks(body: JsonObject) -> Iterator[tuple[str, object]]:
    for path, items in _lists(body):
        yield from ((f"{path}/{at}", item) for at, item in enumerate(as_list(items)))


def _result_parts(body: JsonObject) -> Iterator[tuple[str, object]]:
    for path, item in _blocks(body):
        for at, part in enumerate(as_list(dig(item, "toolResult", "content"))):
            yield f"{path}/toolResult/content/{at}", part


def _lists(body: JsonObject) -> Iterator[tuple[str, object]]:
    """Every place for a list that may hold a `cachePoint`, in the order of the prompt."""
    yield "/toolConfig/tools", dig(body, "toolConfig", "tools")
    yield "/system", body.get("system")
    for index, message in enumerate(as_list(body.get("messages"))):
        yield f"/messages/{index}/content", dig(message, "content")


RULES = (
    *(carried_over, plain_strings, stored_prompt, cache_points, tool_config, tool_blocks),
    *(split_results, blank_texts, documents, attachments, reply_length),
)
