"""A server tool's blocks, where the platform cannot take them back, become text that says what they held."""

import json
from collections.abc import Iterator

from ctxpolicy.core.exchange import SERVER_CALLS
from ctxpolicy.core.findings import Changes, Edit, Finding, Fix
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig, pointer_steps
from ctxpolicy.request.blocks import Block
from ctxpolicy.rules.repairs.site import Repairs, Site, marker_of, text_block

# A block's own fields that say nothing to the model.
_NOT_TOLD = ("type", "id", "tool_use_id", "cache_control", "caller")


def not_replayable(site: Site, found: Finding) -> Fix | None:
    block = as_object(site.at(found.path.removesuffix("/id")))
    if not _is_servers(as_text(block.get("type"))):
        return None
    if _is_imitated(block) or found.path.endswith("/id"):
        return site.once(_as_text, int(pointer_steps(found.path)[1]))
    return site.once(_as_text, None)


def _is_servers(kind: str) -> bool:
    return kind in SERVER_CALLS or kind.endswith("_tool_result")


def _is_imitated(block: JsonObject) -> bool:
    return any(dig(result, "encrypted_content") == "" for result in as_list(block.get("content")))


def _as_text(site: Site, message: int | None) -> Fix | None:
    """Those of one message, or of all. Tool search stays, since its results load tools."""
    blocks = site.blocks if message is None else site.subject.blocks_of(message)
    try:
        edits = tuple(edit for block in blocks if block.layer == "messages" for edit in _edits(block))
    except (TypeError, RecursionError):
        # Source code holds values that are only known at run time.
        return None
    return Fix("give the server tool's calls and results as text", edits, Changes.PROMPT) if edits else None


def _edits(block: Block) -> Iterator[Edit]:
    value = block.value
    if _is_servers(block.type) and not (as_text(value.get("name")) or block.type).startswith("tool_search"):
        label = "Tool call" if block.type in SERVER_CALLS else "Tool result"
        marker = marker_of(value)
        told = json.dumps(
            {key: _readable(each) for key, each in value.items() if key not in _NOT_TOLD}, ensure_ascii=False
        )
        yield Edit("replace", block.path, text_block(f"{label}: {told}") | marker)
    elif any(dig(each, "type") == "web_search_result_location" for each in as_list(value.get("citations"))):
        yield Edit("remove", f"{block.path}/citations")


def _readable(value: object) -> object:
    if isinstance(value, list):
        return list(map(_readable, value))
    if isinstance(value, dict) and value.get("type") == "base64":
        return "(binary data)"
    if isinstance(value, dict):
        return {key: _readable(each) for key, each in value.items() if not key.startswith("encrypted_")}
    return value


REPAIRS: Repairs = (("history_not_replayable", not_replayable),)
