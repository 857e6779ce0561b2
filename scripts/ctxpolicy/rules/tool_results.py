"""Results that are narrower than most: those for a toolset's member, and those for a call made by code."""

import re
from collections.abc import Iterator

from ctxpolicy.core.findings import finding
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig, is_integer
from ctxpolicy.request.blocks import Block, inner_blocks
from ctxpolicy.rules.subject import UNRESOLVED, Findings, Subject

MAX_TABS = 100
MAX_STATE_CHANGES = 200
MAX_FIELD_CHARACTERS = 4096
_HELD = {"computer": ("text", "image"), "browser": ("text", "image", "browser_state")}
_TAB_MEMBERS = ("new_tab", "switch_tab", "close_tab", "list_tabs")
_LINE_BREAKING = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def _calls_before(subject: Subject, index: int) -> dict[str, JsonObject]:
    blocks = subject.blocks_of(index - 1) if index > 0 else []
    return {as_text(block.value.get("id")): block.value for block in blocks if block.type == "tool_use"}


def to_code(subject: Subject) -> Findings:
    last = len(subject.messages) - 1
    calls = _calls_before(subject, last).items()
    waiting = {name for name, call in calls if as_text(dig(call, "caller", "type")).startswith("code_execution")}
    for block in subject.blocks_of(last) if waiting and subject.role(last) == "user" else ():
        if block.type != "tool_result":
            message = "While code waits for a result, the message can hold only results."
            yield finding("tool_result_invalid", block.path, message)
        elif as_text(block.value.get("tool_use_id")) in waiting:
            for each in inner_blocks(block):
                if each.type != "text":
                    yield finding("tool_result_invalid", each.path, "A result for code can hold only text.")


def to_members(subject: Subject) -> Findings:
    for block in subject.new_blocks:
        if block.type != "tool_result" or block.value.get("toolset_name") is UNRESOLVED:
            continue
        toolset, inner = as_text(block.value.get("toolset_name")), inner_blocks(block)
        states = [each for each in inner if each.type == "browser_state"]
        for each in inner:
            if toolset in _HELD and each.type and each.type not in _HELD[toolset]:
                message = f"A result for the {toolset} toolset can hold only {', '.join(_HELD[toolset])}."
                yield finding("tool_result_invalid", each.path, message)
        if states and not toolset:
            yield finding("browser_state_invalid", states[0].path, "Only a browser member's result can hold this.")
        if len(states) > 1:
            yield finding("browser_state_invalid", states[1].path, "A result can hold only one state.")
        for state in states:
            yield from (finding("browser_state_invalid", state.path, fault) for fault in _state_faults(state.value))
        if toolset == "browser" and not block.value.get("is_error"):
            yield from _tab_result(subject, block, inner)


def _tab_result(subject: Subject, result: Block, inner: list[Block]) -> Findings:
    call = _calls_before(subject, result.message_index).get(as_text(result.value.get("tool_use_id")))
    content = result.value.get("content")
    if (member := dig(call, "name")) not in _TAB_MEMBERS or UNRESOLVED in (content, *as_list(content)):
        return
    if [each.type for each in inner] != ["browser_state"]:
        message = f"The result of `{member}` must be one `browser_state` block and nothing else."
        yield finding("browser_state_invalid", result.path, message)
    elif member == "new_tab" and (lists := _lists(inner[0].value)):
        tabs, changes = lists
        if _opened(changes) != [as_text(tab.get("tab_id")) for tab in tabs if tab.get("active")] or not tabs:
            yield finding("browser_state_invalid", inner[0].path, "`new_tab` must report the active tab as opened.")


def _lists(state: JsonObject) -> tuple[list[JsonObject], list[JsonObject]] | None:
    """The tabs and the changes; None if source code leaves part of them to run time."""
    stated = state.get("tabs"), state.get("state_changes")
    entries = [*as_list(stated[0]), *as_list(stated[1])]
    if UNRESOLVED in (*stated, *entries, *(value for entry in entries for value in as_object(entry).values())):
        return None
    return list(map(as_object, as_list(stated[0]))), list(map(as_object, as_list(stated[1])))


def _opened(changes: list[JsonObject]) -> list[str]:
    return [as_text(change.get("tab_id")) for change in changes if change.get("type") == "tab_opened"]


def _state_faults(state: JsonObject) -> Iterator[str]:
    tabs, changes = _lists(state) or ([], [])
    ids = [as_text(tab.get("tab_id")) for tab in tabs]
    downloads = [as_text(change["download_id"]) for change in changes if "download_id" in change]
    texts = [value for entry in tabs + changes for value in entry.values() if isinstance(value, str)]
    sizes = [size for change in changes if is_integer(size := change.get("size_bytes"))]
    faults = {
        "Exactly one tab must be active.": tabs and sum(tab.get("active") is True for tab in tabs) != 1,
        "Each tab needs an id of its own.": len(set(ids) - {""}) < len(ids),
        "Each download needs an id of its own, and has one change.": len(set(downloads) - {""}) < len(downloads),
        "`state_changes` cannot be empty. Leave it out.": state.get("state_changes") == [],
        "An opened tab must be among `tabs`.": set(_opened(changes)) - set(ids),
        f"At most {MAX_TABS} tabs can be listed.": len(tabs) > MAX_TABS,
        f"At most {MAX_STATE_CHANGES} changes can be listed.": len(changes) > MAX_STATE_CHANGES,
        f"No field may pass {MAX_FIELD_CHARACTERS:,} characters.": any(len(t) > MAX_FIELD_CHARACTERS for t in texts),
        "No field may hold a line break or a control character.": any(map(_LINE_BREAKING.search, texts)),
        "`size_bytes` cannot be negative.": any(size < 0 for size in sizes),
    }
    return filter(faults.get, faults)


RULES = (to_code, to_members)
