"""Tool calls and their results, across turns. Adjacent messages of one role are one turn."""

import re
from collections.abc import Iterator
from itertools import groupby

from ctxpolicy.core.exchange import SERVER_CALLS
from ctxpolicy.core.findings import Changes, Edit, Fix, finding
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_text, dig
from ctxpolicy.request.blocks import Block
from ctxpolicy.rules.fixes import removing, setting
from ctxpolicy.rules.subject import Findings, Subject, quoted

_ID = re.compile(r"[a-zA-Z0-9_-]+")
_NOT_IN_ID = re.compile(r"[^a-zA-Z0-9_-]")
_NO_RESULT = "The call was interrupted and has no result."


def _turns(subject: Subject) -> Iterator[tuple[str, list[Block], int]]:
    """Each turn's role, blocks and last message, from the assistant turn that the new messages answer."""
    start = min(subject.judged_messages, len(subject.messages) - 1)
    while start > 0 and (subject.role(start) != "assistant" or subject.role(start - 1) == "assistant"):
        start -= 1
    # Where a system message may stand is a rule of its own.
    spoken = (index for index in range(max(start, 0), len(subject.messages)) if subject.role(index) != "system")
    for role, run in groupby(spoken, subject.role):
        indexes = list(run)
        yield role, [block for index in indexes for block in subject.blocks_of(index)], indexes[-1]


def _id(block: Block) -> str:
    return as_text(block.value.get("id" if block.type.endswith("tool_use") else "tool_use_id"))


def _earlier_ids(subject: Subject, kind: str, **fields: str) -> set[str]:
    """Walks the whole history, for the rare result that answers a call further back."""
    blocks = (block for block in subject.all_nested_blocks if block.type.endswith(kind))
    return {_id(block) for block in blocks if fields.items() <= block.value.items()}


def identifiers(subject: Subject) -> Findings:
    calls: dict[str, int] = {}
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
    is_first, running, calls_end = True, None, 0
    for role, blocks, last in _turns(subject):
        if role == "assistant":
            calls, calls_end = {_id(block): block for block in blocks if block.type == "tool_use"}, last
        elif not (is_first and subject.continues_thread):
            results = [block for block in blocks if block.type == "tool_result" and _id(block)]
            if running is None and any(_id(result) not in calls or "status" in result.value for result in results):
                running = _earlier_ids(subject, "tool_result", status="running")
            yield from _answers(subject, calls, results, running or set())
            yield from _unanswered(subject, calls, results, calls_end)
            yield from _results_first(calls, blocks)
            calls = {}
        is_first = False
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
    if missing := [call for name, call in calls.items() if name and name not in answered]:
        closing = [_error_result(call) for call in missing]
        edit = Edit("add", f"/messages/{calls_end + 1}", {"role": "user", "content": closing})
        edits = tuple(Edit("add", results[0].path, result) for result in closing) if results else (edit,)
        ids = ", ".join(quoted(_id(call)) for call in missing[:3])
        is_last = calls_end == len(subject.messages) - 1
        if not (is_last and subject.exchange.endpoint == "count_tokens"):
            message = f"The next message has no result for {ids}."
            fix = Fix("close the call with an error", edits, Changes.PROMPT)
            yield finding("tool_call_unanswered", missing[0].path, message, fix)


def _error_result(call: Block) -> JsonObject:
    toolset = {key: call.value[key] for key in ("toolset_name",) if key in call.value}
    return {"type": "tool_result", "tool_use_id": _id(call), "content": _NO_RESULT, "is_error": True, **toolset}


def _results_first(calls: dict[str, Block], blocks: list[Block]) -> Findings:
    other = next((place for place, block in enumerate(blocks) if block.type != "tool_result"), len(blocks))
    if late := next((b for b in blocks[other:] if b.type == "tool_result" and _id(b) in calls), None):
        own = [block.value for block in blocks if block.message_index == late.message_index]
        ordered = sorted(own, key=lambda block: block.get("type") != "tool_result")
        fix = (
            setting(late.path.rpartition("/")[0], ordered, "put the results first", Changes.PROMPT)
            if ordered != own
            else None
        )
        yield finding("tool_result_not_first", late.path, "Tool results must come before any other content.", fix)


def server_calls(subject: Subject) -> Findings:
    waiting: dict[str, Block] = {}
    known: set[str] | None = None
    for role, blocks, _ in _turns(subject):
        for block in blocks:
            if block.type in SERVER_CALLS:
                waiting[_id(block)] = block
            elif block.type.endswith("_tool_result") and not waiting.pop(_id(block), None):
                known = _earlier_ids(subject, "_tool_use") if known is None else known
                if _id(block) not in known and not subject.continues_thread:
                    message = f"No server tool call {quoted(_id(block))} comes before this result."
                    yield finding(
                        "server_result_orphaned", block.path, message, removing(block.path, Changes.PROMPT, "remove it")
                    )
        if role == "user" and waiting and any(block.type != "tool_result" for block in blocks):
            message = "The turn was ended while this server tool call had no result."
            yield from (finding("server_call_unanswered", call.path, message) for call in waiting.values())
            waiting = {}


def pending_code(subject: Subject) -> Findings:
    last_reply = next((n for n in reversed(range(len(subject.messages))) if subject.role(n) == "assistant"), None)
    if last_reply is None or subject.get("container") or subject.continues_thread:
        return
    for block in as_list(dig(subject.messages[last_reply], "content")):
        if dig(block, "type") == "tool_use" and as_text(dig(block, "caller", "type")).startswith("code_execution"):
            yield finding(
                "field_missing", "/container", "Code is waiting for a tool result, so its container is required."
            )


RULES = (identifiers, client_calls, server_calls, pending_code)
