"""Calls that go on running after their first result, and the wait tool.

A call is async once a result of it is `running`. It binds every later request, even after the call has ended.
"""

from ctxpolicy.core.findings import Changes, finding
from ctxpolicy.core.jsonvalue import as_list, as_text, dig, is_integer
from ctxpolicy.request.blocks import Block, find_blocks, inner_blocks
from ctxpolicy.rules.fixes import removing
from ctxpolicy.rules.subject import Findings, Subject, certainty, quoted
from ctxpolicy.rules.tools import defined_names

_MAX_WAIT_SECONDS = 86_400
_NOT_ON_WAIT_TOOL = ("strict", "defer_loading", "allowed_callers", "eager_input_streaming")


def _wait_tools(subject: Subject) -> list[Block]:
    return [tool for tool in subject.tools if tool.type.startswith("wait_")]


def _running_results(subject: Subject) -> list[Block]:
    blocks = subject.uncommon_blocks
    return [block for block in blocks if block.type == "tool_result" and block.value.get("status") == "running"]


def _call_id(block: Block) -> str:
    return as_text(block.value.get("id" if block.type == "tool_use" else "tool_use_id"))


def wait_tool(subject: Subject) -> Findings:
    for tool in _wait_tools(subject):
        seconds, path = tool.value.get("max_wait_seconds"), f"{tool.path}/max_wait_seconds"
        if is_integer(seconds) and not 1 <= seconds <= _MAX_WAIT_SECONDS:
            yield finding("value_out_of_range", path, f"It must be from 1 to {_MAX_WAIT_SECONDS:,}.")
        for name in filter(tool.value.__contains__, _NOT_ON_WAIT_TOOL):
            path = f"{tool.path}/{name}"
            fix = removing(path, Changes.TOOL_USE)
            yield finding("tool_setting_invalid", path, f"The wait tool takes no `{name}`.", fix)


def other_models(subject: Subject) -> Findings:
    """A fallback or an advisor reads the same history, so it needs async tools too."""
    listed = enumerate(as_list(subject.get("fallbacks")))
    readers = [("fallback_invalid", f"/fallbacks/{index}", entry) for index, entry in listed]
    readers += [("tool_setting_invalid", tool.path, tool.value) for tool in subject.tools if "model" in tool.value]
    if not (readers and (_wait_tools(subject) or _running_results(subject))):
        return
    for code, path, entry in readers:
        model = subject.facts.model(as_text(dig(entry, "model")))
        if model.get("async_tools") is False:
            message = f"The request uses async tools, which {model.id} lacks."
            yield finding(code, f"{path}/model", message, severity=certainty(model, "async_tools"))


def compaction(subject: Subject) -> Findings:
    if subject.get("compaction") and subject.exchange.endpoint != "count_tokens" and _running_results(subject):
        message = "A history with an async call cannot be summarised on demand, even after the call has ended."
        yield finding("compaction_conflict", "/compaction", message)


def statuses(subject: Subject) -> Findings:
    for block in subject.new_blocks:
        if block.type != "tool_result" or not (status := block.value.get("status")):
            continue
        if subject.exchange.endpoint == "batch":
            yield finding("batch_unsupported", f"{block.path}/status", "A batch takes no `status` on a tool result.")
        is_all_text = all(inner.type == "text" for inner in inner_blocks(block))
        if status == "failed" and not (block.value.get("content") and is_all_text):
            yield finding("tool_result_invalid", block.path, "A failed result needs content, and only text.")


def calls(subject: Subject) -> Findings:
    if not (ids := set(map(_call_id, _running_results(subject)))):
        return
    blocks = find_blocks(subject.request, lambda value: as_text(value.get("id") or value.get("tool_use_id")) in ids)
    defined = defined_names(subject)
    waits = {as_text(tool.value.get("name")) for tool in _wait_tools(subject)}
    ended: set[str] = set()
    for block in blocks:
        if block.type == "tool_use":
            ended.discard(_call_id(block))
            name = as_text(block.value.get("name"))
            if name in waits:
                yield finding("async_call_invalid", block.path, "The answer to a wait call cannot be `running`.")
            elif defined is not None and name not in defined:
                yield finding("tool_missing", block.path, f"{quoted(name)} had an async call, so it must stay defined.")
        elif block.type == "tool_result":
            if _call_id(block) in ended:
                yield finding("async_call_invalid", block.path, "The call has already had its final result.")
            if any(inner.type == "tool_reference" for inner in inner_blocks(block)):
                yield finding("async_call_invalid", block.path, "An async call's result cannot hold tool references.")
            if block.value.get("status") != "running":
                ended.add(_call_id(block))


RULES = (wait_tool, other_models, compaction, statuses, calls)
