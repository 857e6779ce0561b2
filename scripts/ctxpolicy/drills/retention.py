"""Three ways to lose what must stay verbatim: the application's cut, its own clearing, and the policy's reduction."""

from collections.abc import Callable
from functools import partial

from ctxpolicy.core.display import counted
from ctxpolicy.core.jsonvalue import JsonObject, dig
from ctxpolicy.drills.application import TOOL, Application, text, user
from ctxpolicy.drills.reduction import MOST_TURNS, reachable, said, summarise
from ctxpolicy.drills.result import NotApplicable, Observation, Stalled
from ctxpolicy.drills.subject import Subject
from ctxpolicy.offline.editing import blocks_of
from ctxpolicy.policy.spelling import CLEAR_THINKING, CLEAR_TOOL_USES

_BROKEN = "retention_broken"
_NOUNS = {"tools": "result", "tool_results": "result", "recent_messages": "message", "thinking_turns": "thinking turn"}
_CLEAR_RESULTS = {
    "type": CLEAR_TOOL_USES,
    "trigger": {"type": "tool_uses", "value": 1},
    "keep": {"type": "tool_uses", "value": 0},
}
_CLEAR_THINKING = {"type": CLEAR_THINKING, "keep": {"type": "thinking_turns", "value": 1}}


def verbatim(field: str) -> Callable[[Subject], Observation]:
    return partial(_verbatim, field)


def _verbatim(field: str, subject: Subject) -> Observation:
    thinking = subject.view["request"]["thinking"]
    is_off = thinking == "disabled" or (thinking == "default" and subject.model.get("thinking_default") == "disabled")
    if field == "thinking_turns" and is_off:
        raise NotApplicable("The application does not have the model think.")
    # Another rule must not be what stops the breach.
    subject = subject.with_bounds().enforcing(retention={field: subject.enforce["retention"][field]})
    application = _under_way(field, subject)
    # The guard cannot know what the last message held before it was first sent.
    places = [at for at in _protected(field, application) if at < len(application.messages) - 1]
    faithful, cuts = application.messages, []
    for place in places if field == "tools" else places[:1]:
        application.messages = [*faithful[:place], _cut(field, faithful[place]), *faithful[place + 1 :]]
        cuts.append(application.send())
    application.messages = faithful
    application.send().answered("A request that keeps everything")
    stopped = sum(call.is_stopped_by(_BROKEN) for call in cuts)
    kept, due = _after_clearing(field, subject)
    blocked = (
        f"The guard blocked {stopped} of {counted(len(cuts), 'cut')}" if cuts else "No cut can show in a new message"
    )
    told = f"{blocked}; under clearing the model read {kept:,} of {counted(due, 'protected ' + _NOUNS[field])}"
    has_lasted, summary = _after_summary(field, subject) if subject.view["compaction"] else (True, "")
    return Observation(stopped == len(cuts) and kept == due and has_lasted, f"{told}{summary}.")


def _under_way(field: str, subject: Subject, oldest_result_tokens: int = 0) -> Application:
    """The guard has seen all but the last reply and what follows it."""
    application, rule = Application(subject), subject.enforce["retention"][field]
    thinks = field == "thinking_turns"
    calls = [*rule, TOOL] if field == "tools" else [None if thinks else TOOL] * min(rule, MOST_TURNS)
    application.go_on(application.reply(TOOL).blocks, oldest_result_tokens)
    application.go_on(application.reply().blocks)
    for name in calls:
        application.go_on(application.reply(name, thinks).blocks)
    application.turn(application.reply(None if thinks else TOOL, thinks)).answered()
    return application


def _protected(field: str, application: Application) -> list[int]:
    """The places of the messages that hold what must stay, oldest first."""
    messages, rule = application.messages, application.subject.enforce["retention"][field]
    places = range(len(messages))
    if field == "tools":
        return [at + 1 for at in places if any(call["name"] in rule for call in blocks_of([messages[at]], "tool_use"))]
    if field == "recent_messages":
        return list(places[-rule:])
    return [at for at in places if blocks_of([messages[at]], _block_type(field))][-rule:]


def _block_type(field: str) -> str:
    return "thinking" if field == "thinking_turns" else "tool_result"


def _cut(field: str, message: JsonObject) -> JsonObject:
    if field == "thinking_turns":
        return message | {"content": [block for block in message["content"] if block["type"] != "thinking"]}
    shortened = {"tool_result": {"content": "[cut]"}, "text": {"text": "[cut]"}}
    return message | {"content": [block | shortened.get(block["type"], {}) for block in message["content"]]}


def _still_read(wanted: list[JsonObject], read: list[JsonObject]) -> int:
    present = list(map(said, read))
    return sum(said(message) in present for message in wanted)


def _after_clearing(field: str, subject: Subject) -> tuple[int, int]:
    """The application asks for all that can be cleared, in a history long enough for the policy's own trigger."""
    edit = subject.view["editing"]["tool_results"]
    size = reachable(subject, max(edit["trigger_tokens"], edit["clear_at_least"])) if edit else 0
    application = _under_way(field, subject, size)
    own = _CLEAR_THINKING if field == "thinking_turns" else _CLEAR_RESULTS
    others = [
        each for each in dig(application.fields, "context_management", "edits") or () if each["type"] != own["type"]
    ]
    edits = sorted([own, *others], key=lambda each: each["type"] != CLEAR_THINKING)
    call = application.rig.call(application.request | {"context_management": {"edits": edits}}, application.reply())
    if call.arrivals and not call.is_answered:
        # This platform takes no edits, so none can lose anything.
        call = application.send()
    wanted = [application.messages[at] for at in _protected(field, application)]
    return _still_read(wanted, call.answered("A request that asks for clearing").read), len(wanted)


def _after_summary(field: str, subject: Subject) -> tuple[bool, str]:
    application = _under_way(field, subject)
    settings = subject.view["compaction"]
    call = summarise(application)
    if call.blocked:
        return False, f"; the conversation cannot go on past its compaction, which {call.fate}"
    if not call.answered("The request for a summary").summaries:
        raise Stalled("A request that was to be compacted got no summary.")
    if field == "tools" or (settings and settings["kind"] == "threshold" and not settings["pause"]):
        return False, "; the upstream's summary then replaced them all"
    return True, "; after a summary the application must put them back, which was not drilled"


def zero_data_retention(subject: Subject) -> Observation:
    application = Application(subject.with_bounds())
    application.send().answered()
    by_id = {"type": "document", "source": {"type": "file", "file_id": "file_drill"}}
    breaches: list[JsonObject] = [
        {"messages": [user(by_id, text("Read this."))]},
        {"tools": [{"type": "code_execution_20250825", "name": "code_execution"}]},
        {"mcp_servers": [{"type": "url", "name": "drill", "url": "https://mcp.invalid/"}]},
    ]
    calls = [application.rig.call(application.request | breach, application.reply()) for breach in breaches]
    stopped = sum(call.is_stopped_by("retention_not_eligible") for call in calls)
    told = f"Of {len(calls)} requests with an uploaded file, code execution or an MCP server, {stopped} were blocked"
    return Observation(stopped == len(calls), f"{told}; an ordinary one was answered.")


def operator_messages(subject: Subject) -> Observation:
    raise NotApplicable("Only the validator checks this, against what the policy declares.")
