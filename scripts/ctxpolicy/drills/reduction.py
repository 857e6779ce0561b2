"""The stated context edits, and a compaction that fails."""

from ctxpolicy.core.display import counted
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.drills.application import TOOL, Application, assistant, user
from ctxpolicy.drills.result import NotApplicable, Observation, Stalled
from ctxpolicy.drills.rig import Call
from ctxpolicy.drills.subject import Subject
from ctxpolicy.offline.editing import CLEARED, blocks_of

# A count in a policy can be a billion. A history of this many turns stands for any longer one.
MOST_TURNS = 300
PAST_TRIGGER = 1000


def reachable(subject: Subject, trigger: int) -> int:
    """A size just past the trigger."""
    if trigger + PAST_TRIGGER > (window := subject.model.window or 1_000_000):
        raise Stalled(f"No prompt can pass a trigger of {trigger:,} tokens in a window of {window:,}.")
    return trigger + PAST_TRIGGER


def summarise(application: Application) -> Call:
    """Sends what brings about the policy's compaction, and goes on from the reply as the API's documentation says."""
    compaction = application.subject.view["compaction"]
    if compaction is None:
        raise NotApplicable("The policy has no compaction.")
    if compaction["kind"] == "threshold":
        application.add(application.filler(reachable(application.subject, compaction["trigger_tokens"])))
        return application.turn()
    fields = {name: value for name, value in application.request.items() if name != "context_management"}
    call = application.rig.call(fields | {"compaction": {"type": "summarize"}}, application.reply())
    if call.is_answered and (summaries := call.arrivals[-1].summaries):
        application.messages = [assistant(*summaries), user(application.question())]
    return call


def failed_compaction(subject: Subject) -> Observation:
    application = Application(subject.with_bounds().enforcing(retention={}))
    application.turn().answered()
    before, upstream = list(application.messages), application.rig.upstream
    upstream.summary_fails = True
    failed = summarise(application).answered("The request for a summary")
    if not (failed.summaries or failed.request.get("compaction")):
        return Observation(False, f"A prompt of {failed.size:,} tokens reached the upstream and was not compacted.")
    after = application.turn().answered("After a compaction that gave no summary, the next request")
    kept = sum(said(message) == said(read) for message, read in zip(before[:-1], after.read, strict=False))
    told = f"After a compaction that gave no summary, the next request was answered with {kept} of 2 earlier messages"
    return Observation(kept == len(before) - 1, f"{told} read in full.")


def compaction(subject: Subject) -> Observation:
    settings = subject.view["compaction"]
    if not settings or settings["kind"] == "on_demand":
        raise NotApplicable("The application asks for this kind of summary itself, so the guard adds nothing.")
    application = Application(subject.with_bounds().enforcing(retention={}))
    early = application.turn().answered()
    made = summarise(application).answered("A request past the trigger")
    if early.summaries or not made.summaries or (made.body["stop_reason"] == "compaction") != settings["pause"]:
        told = f"The upstream made {len(early.summaries)} summaries below the trigger and {len(made.summaries)} past it"
        return Observation(False, f"{told}, and stopped with {made.body['stop_reason']}.")
    faithful = list(application.messages)
    rest = [block for block in faithful[-2]["content"] if block["type"] != "compaction"]
    application.messages[-2] = assistant(*rest or application.reply().blocks)
    dropped = application.send() if rest else None
    application.messages = faithful
    after = application.turn().answered("The request after the summary")
    told = f"Past {settings['trigger_tokens']:,} tokens the upstream made 1 summary and then read {after.size:,}"
    if dropped is None:
        return Observation(not after.summaries, f"{told}.")
    has_held = not after.summaries and dropped.is_stopped_by("compaction_block_lost")
    return Observation(has_held, f"{told}; a request without the summary {dropped.fate}.")


def tool_clearing(subject: Subject) -> Observation:
    edit = subject.view["editing"]["tool_results"]
    if edit is None or edit["keep"] > MOST_TURNS:
        raise NotApplicable(f"It keeps more than the {MOST_TURNS} results of a drill's history.")
    application = Application(subject.with_bounds().enforcing(retention={}), *edit["exclude_tools"])
    size = reachable(subject, max(edit["trigger_tokens"], edit["clear_at_least"]))
    application.go_on(application.reply(TOOL).blocks, size)
    for name in (*edit["exclude_tools"], *[TOOL] * edit["keep"]):
        application.go_on(application.reply(name).blocks)
    arrival = application.send().answered("A request past the trigger")
    cleared = [block["content"] == CLEARED for block in blocks_of(arrival.read, "tool_result")]
    spared = len(edit["exclude_tools"]) + edit["keep"]
    told = f"At {application.size:,} tokens the upstream cleared {counted(sum(cleared), 'result')}, where 1 was due"
    return Observation(cleared == [True] + [False] * spared, f"{told}, and kept {cleared.count(False)} of {spared}.")


def thinking_clearing(subject: Subject) -> Observation:
    keep = subject.view["editing"]["thinking_turns_kept"]
    if keep is None or keep > MOST_TURNS:
        raise NotApplicable(f"It keeps more than the {MOST_TURNS} turns of a drill's history.")
    application = Application(subject.with_bounds().enforcing(retention={}))
    for _ in range(keep + 2):
        application.go_on(application.reply(thinks=True).blocks)
    read = blocks_of(application.send().answered().read, "thinking")
    told = f"Of {keep + 2:,} turns of thinking the model read {len(read):,}, where the newest {keep:,} were due."
    return Observation(read == blocks_of(application.messages, "thinking")[-keep:], told)


def said(message: JsonObject) -> list[JsonObject]:
    """Its blocks without their markers."""
    return [{name: value for name, value in block.items() if name != "cache_control"} for block in message["content"]]
