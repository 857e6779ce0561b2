"""Tool calls and their results, across turns. Adjacent messages of one role are one turn."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from ctxpolicy.core.exchange import SERVER_CALLS
from ctxpolicy.core.findings import Changes, Edit, Fix, finding
from ctxpolicy.core.jsonvalue import JsonObject, as_text
from ctxpolicy.request.blocks import Block, blocks_around
from ctxpolicy.rules.fixes import removing, setting
from ctxpolicy.rules.subject import Findings, Subject, quoted

_ID = re.compile(r"[a-zA-Z0-9_-]+")
_NOT_IN_ID = re.compile(r"[^a-zA-Z0-9_-]")
_NO_RESULT = "The call was interrupted and has no result."


class _Turn(NamedTuple):
    role: str
    blocks: list[Block]
    last_message: int


def _turns(subject: Subject, start: int = 0) -> Iterator[_Turn]:
    # Where a system message may stand is a rule of its own.
    spoken = (index for index in range(start, len(subject.messages)) if subject.role(index) != "system")
    for role, run in groupby(spoken, subject.role):
        indexes = list(run)
        yield _Turn(role, [block for index in indexes for block in subject.blocks_of(index)], indexes[-1])


def _start_of_reply(subject: Subject, index: int) -> int:
    """Where the assistant turn at or before this message begins, or 0 if there is none."""
    while index > 0 and subject.role(index) != "assistant":
        index -= 1
    while subject.role(index - 1) in ("assistant", "system"):
        index -= 1
    return index


def _id(block: Block) -> str:
    return as_text(block.value.get("id" if block.type.endswith("tool_use") else "tool_use_id"))


def _judged_calls(subject: Subject) -> dict[str, int]:
    """The message index of judged calls, among them each whose id a new call has too."""
    new_ids = {_id(block) for block in subject.new_blocks if block.type == "tool_use"}
    if not (new_ids and subject.judged.messages):
        return {}
    history = {"messages": subject.messages[: subject.judged.messages]}
    namesakes = blocks_around(history, lambda value: "id" in value and as_text(value["id"]) in new_ids)
    return {_id(block): block.message_index for block in namesakes if block.type == "tool_use"}


def identifiers(subject: Subject) -> Findings:
    calls = _judged_calls(subject)
    for block in subject.new_blocks:
        if block.type not in ("tool_use", "tool_result"):
            continue
        key = "id" if block.type == "tool_use" else "tool_use_id"
        name, path = block.value.get(key), f"{block.path}/{key}"
        if not isinstance(name, str):
            continue
        if not _ID.fullmatch(name):
            # Spelling each character out keeps different ids apart.
            clean = _NOT_IN_ID.sub(lambda found: f"_{ord(found[0]):x}", name)
            fix = setting(path, clean, "respell the id", Changes.PROMPT) if clean else None
            yield finding("tool_id_invalid", path, "An id takes only letters, digits, underscores and hyphens.", fix)
        elif block.type == "tool_use" and name.startswith("srvtoolu_"):
            yield finding("tool_id_invalid", path, "This is a server tool's call, so its type is `server_tool_use`.")
        elif block.type == "tool_use" and name in calls:
            # Recorded requests that used an id again in a later turn were accepted.
            is_same_turn = calls[name] == block.message_index
            message = f"Two calls have the id {quoted(name)}."
            yield finding("tool_id_invalid", path, message, severity=None if is_same_turn else "warning")
        if block.type == "tool_use":
            calls[name] = block.message_index


def client_calls(subject: Subject) -> Findings:
    calls: dict[str, Block] = {}
    calls_end = 0
    still_running = [block for block in subject.uncommon_blocks if block.value.get("status") == "running"]
    for number, turn in enumerate(_turns(subject, _start_of_reply(subject, subject.judged.messages))):
        if turn.role == "assistant":
            calls = {_id(block): block for block in turn.blocks if block.type == "tool_use"}
            calls_end = turn.last_message
        elif number > 0 or not subject.continues_thread:
            results = [block for block in turn.blocks if block.type == "tool_result" and _id(block)]
            running = {_id(block) for block in still_running if block.message_index <= turn.last_message}
            yield from _answers(subject, calls, results, running)
            yield from _unanswered(subject, calls, results, calls_end)
            yield from _results_first(calls, turn.blocks)
            calls = {}
    yield from _unanswered(subject, calls, [], calls_end)


def _answers(subject: Subject, calls: dict[str, Block], results: list[Block], running: set[str]) -> Findings:
    answered = set()
    for result in results:
        name = _id(result)
        drop = removing(result.path, Changes.PROMPT, "remove the result")
        if name in running or (subject.continues_thread and name not in calls):
            continue
        if name not in calls:
            yield finding("tool_result_orphaned", result.path, f"The turn before has no call {quoted(name)}.", drop)
        elif name in answered:
            yield finding("tool_result_orphaned", result.path, f"{quoted(name)} already has a result.", drop)
        elif calls[name].value.get("toolset_name") != result.value.get("toolset_name"):
            yield finding("tool_result_invalid", result.path, "A result must repeat its call's `toolset_name`.")
        answered.add(name)
    is_running = any(result.value.get("status") == "running" for result in results)
    if is_running and not (subject.continues_thread or any(tool.type.startswith("wait_") for tool in subject.tools)):
        yield finding("tool_missing", results[0].path, "A result that is still running needs the wait tool.")


def _unanswered(subject: Subject, calls: dict[str, Block], results: list[Block], calls_end: int) -> Findings:
    answered = set(map(_id, results))
    missing = [call for name, call in calls.items() if name and name not in answered]
    if not missing or (calls_end == len(subject.messages) - 1 and subject.exchange.endpoint == "count_tokens"):
        return
    closing = [_error_result(call) for call in missing]
    if results:
        edits = tuple(Edit("add", results[0].path, result) for result in closing)
    else:
        edits = (Edit("add", f"/messages/{calls_end + 1}", {"role": "user", "content": closing}),)
    ids = ", ".join(quoted(_id(call)) for call in missing[:3])
    fix = Fix("close the call with an error", edits, Changes.PROMPT)
    yield finding("tool_call_unanswered", missing[0].path, f"The next message has no result for {ids}.", fix)


def _error_result(call: Block) -> JsonObject:
    toolset = {"toolset_name": call.value["toolset_name"]} if "toolset_name" in call.value else {}
    return {"type": "tool_result", "tool_use_id": _id(call), "content": _NO_RESULT, "is_error": True, **toolset}


def _results_first(calls: dict[str, Block], blocks: list[Block]) -> Findings:
    other = next((place for place, block in enumerate(blocks) if block.type != "tool_result"), len(blocks))
    if late := next((each for each in blocks[other:] if each.type == "tool_result" and _id(each) in calls), None):
        own = [block.value for block in blocks if block.message_index == late.message_index]
        ordered = sorted(own, key=lambda block: block.get("type") != "tool_result")
        reorder = setting(late.path.rpartition("/")[0], ordered, "put the results first", Changes.PROMPT)
        fix = reorder if ordered != own else None
        yield finding("tool_result_not_first", late.path, "Tool results must come before any other content.", fix)


def server_calls(subject: Subject) -> Findings:
    if _are_answered_in_place(subject.uncommon_blocks):
        return
    called = {_id(block) for block in subject.uncommon_blocks if block.type.endswith("_tool_use")}
    waiting: dict[str, Block] = {}
    for turn in _turns(subject):
        for block in turn.blocks:
            if block.type in SERVER_CALLS:
                waiting[_id(block)] = block
            elif block.type.endswith("_tool_result"):
                waiting.pop(_id(block), None)
                if _id(block) not in called and not subject.continues_thread:
                    message = f"No server tool call {quoted(_id(block))} comes before this result."
                    fix = removing(block.path, Changes.PROMPT, "remove it")
                    yield finding("server_result_orphaned", block.path, message, fix)
        if turn.role == "user" and waiting and any(block.type != "tool_result" for block in turn.blocks):
            message = "The turn was ended while this server tool call had no result."
            yield from (finding("server_call_unanswered", call.path, message) for call in waiting.values())
            waiting = {}


def _are_answered_in_place(blocks: list[Block]) -> bool:
    """Each server call has its result later in the same message, as is usual. Then no turn needs to be walked."""
    waiting = set()
    for block in blocks:
        call = (block.message_index, _id(block))
        if block.type in SERVER_CALLS:
            waiting.add(call)
        elif call in waiting and block.type.endswith("_tool_result"):
            waiting.remove(call)
        elif block.type.endswith("_tool_result"):
            return False
    return not waiting


RULES = (identifiers, client_calls, server_calls)
