"""A plan as things to do. It advises only what the user controls."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal

from ctxpolicy.analysis.audit.remedies import Circumstance
from ctxpolicy.analysis.audit.result import Audit, Group
from ctxpolicy.analysis.audit.summary import WHY_UNKNOWN
from ctxpolicy.analysis.plan import snippets
from ctxpolicy.analysis.plan.lossy import Priced
from ctxpolicy.analysis.plan.reduction import SUMMARY_TOKENS
from ctxpolicy.analysis.plan.result import Action
from ctxpolicy.cache.outcome import Unknown
from ctxpolicy.core.causes import Cause
from ctxpolicy.core.display import counted, money
from ctxpolicy.facts import Model
from ctxpolicy.policy.routes import Repair
from ctxpolicy.policy.shape import Caching, PolicyMarker
from ctxpolicy.reshaping import STEADY_TOOLS
from ctxpolicy.tuning.choice import CONFIRMED_MARGIN, MARGIN, REQUESTS_TO_REPLACE, Choice, Holdout, Keep
from ctxpolicy.tuning.steps import Sender, Step, spot_of

STATED_CACHING = "The policy keeps the caching that you wrote in it. To have it planned again, draft into a new folder."
REDUCTION_NOTE = (
    f"Reduction loses information, and its effect on answers is not measured. A summary is taken as {SUMMARY_TOKENS:,} "
    "tokens. It enters the policy only with --reduce."
)
AS_THE_GUARD_RAN = "A guard chose the markers in this log, so the policy goes on with the same."
IN_PLACE_OF_GUARD = (
    "A guard placed markers in this log, so leaving requests as sent would not repeat it. The policy has the cheapest "
    "markers found. To keep the policy that it ran under, pass that with --policy."
)
AS_SENT_UNKNOWN = "A guard placed markers in this log, so it cannot show what requests cost if left as sent."
RESHAPED_UNKNOWN = (
    "A guard changed the form of prompts in this log, so it cannot show what they cost without that. To keep a "
    "repair, name it with --repair."
)
OTHER_WORKERS = "Several processes share its conversations, so the guard sends no keep-alives and none is planned."
_STEADY_TOOLS = "Send the tools, and the keys of their schemas, in the same order each time."
# For each repair: the misses that it answers, and the change in the application that would make it needless.
_IN_CODE: dict[Repair, tuple[Cause, str]] = {
    "volatile_system": (Cause.SYSTEM_CHANGED, "Move the system prompt's changing lines behind the last marker."),
    "sliding_window": (Cause.MESSAGES_CHANGED, "Drop old turns in steps, since each drop rewrites the whole history."),
}
# An interval wider than this fits a good plan and a poor one alike.
_WIDEST_INTERVAL = 0.5
_UNTESTED = "The log has too few conversations to test the plan on unseen ones, so its saving may not carry over."
_WHY_KEPT = {
    Keep.NOTHING_CHEAPER: f"No other markers would save {CONFIRMED_MARGIN:.0%}.",
    Keep.NO_MARKER_PAYS: "None of the markers tried would pay on this log, so the policy changes none.",
    Keep.SMALL_SAVING: (
        f"Other markers would save under {MARGIN:.0%} or less than one request costs, too little to trust on this log."
    ),
    Keep.FEW_REQUESTS: (
        f"The application's markers may serve traffic that so short a log does not show. Record {REQUESTS_TO_REPLACE} "
        "successful requests or more, and plan again."
    ),
    Keep.NO_PAUSES: (
        "The application's one-hour markers stay. This log has no pause of over five minutes, so it cannot show what "
        "a shorter lifetime would lose in one."
    ),
    Keep.UNKNOWN_REPEATS: "This log cannot show whether other markers would pay, so the policy changes none.",
    Keep.NOT_GOVERNED: "The guard does not change batches.",
}
_PLACES = {
    "tools": "the last tool",
    "system_block": "system block {index}",
    "system": "the last system block",
    "message_block": "block {index} of the messages",
    "previous_turn": "the block before the last assistant turn",
    "last_block": "the block {index} before the last",
    "automatic": "the request itself",
}
# Misses that no placement can prevent. The plan answers the others.
_REPAIRS = {
    Cause.TOOLS_CHANGED: "Keep the tools the same",
    Cause.SYSTEM_CHANGED: "Keep the system prompt the same",
    Cause.MESSAGES_CHANGED: "Only append to the messages",
    Cause.PARAMS_CHANGED: "Hold the request's settings",
    Cause.MODEL_CHANGED: "Stay on one model in a conversation",
}
# Those that come of what a client's user does. The client alone decides what happens to earlier messages.
_HABITS = {
    Cause.TOOLS_CHANGED: "Change tools and MCP servers between sessions",
    Cause.SYSTEM_CHANGED: "Change the system prompt between sessions",
    Cause.PARAMS_CHANGED: "Choose the settings when a session starts",
    Cause.MODEL_CHANGED: "Choose the model when a session starts",
}
_HABITS_BY_SETTING: dict[Circumstance | None, str] = {
    Circumstance.THINKING: "Turn thinking on or off when a session starts",
    Circumstance.EFFORT: "Choose the effort when a session starts",
    Circumstance.AFTER_EFFORT: "Choose the effort when a session starts",
    Circumstance.SPEED: "Choose the speed when a session starts",
    Circumstance.AFTER_SPEED: "Choose the speed when a session starts",
    Circumstance.LIFETIME: "Choose the cache lifetime when a session starts",
}
# Where the kind of change asks for something else than its cause alone would.
_REPAIRS_BY_CHANGE: dict[Circumstance | None, str] = {
    Circumstance.KEY_ORDER: "Write JSON keys in one order",
    Circumstance.WHITESPACE: "Keep the whitespace the same",
    Circumstance.PASSAGES: "Move retrieved text out of the system prompt",
    Circumstance.THINKING_DROPPED: "Send thinking blocks back",
    Circumstance.UNSPLIT_BLOCK: "Put what repeats in a block of its own (the saving is before its first write)",
}


def as_usd(amount: float) -> Decimal:
    return Decimal(f"{amount:.6f}")


def caching_text(caching: Caching) -> str:
    if caching["mode"] != "managed":
        return "Send no cache markers." if caching["mode"] == "off" else "Markers stay as they are sent."
    sentences = [f"Put `cache_control` on {'; '.join(map(_marker_text, caching['breakpoints']))}."]
    if renewal := caching["keep_alive"]:
        most = max(rule["max_count"] for rule in renewal["rules"])
        sentences.append(
            f"In a pause, repeat the last request with `max_tokens: 0` every {renewal['interval_seconds']:,} seconds, "
            f"{'once at most' if most == 1 else f'up to {most} times'}, by the policy's rules."
        )
    if caching["prewarm"]:
        sentences.append("Before a fan-out, send one request with `max_tokens: 0` and wait for it.")
    return " ".join(sentences)


def choice_notes(choice: Choice, sender: Sender, repairs: Sequence[Action]) -> Iterator[str]:
    if sender == "client":
        yield "The client places its own markers, so the policy leaves them alone."
    elif choice.keep is Keep.NO_MARKER_PAYS and repairs:
        yield "Caching cannot pay until the misses are repaired. Repair them, keep the markers, and plan again."
    elif choice.keep:
        yield _WHY_KEPT[choice.keep]
    else:
        yield _holdout_note(choice.holdout) if choice.holdout else _UNTESTED


def on_no_route_note(requests: int) -> str:
    return f"The policy has no route for {counted(requests, 'request')}, and such requests go out as written."


def cannot_plan_note(requests: int, has_prompt_setting: bool) -> str:
    return (
        f"No plan can be made from this log. It has no prompts, and no two of its {counted(requests, 'request')} are "
        f"known to belong to one conversation, so it cannot show what repeats."
        f"{_what_to_log('no_history', has_prompt_setting)}"
    )


def _what_to_log(unknown: Unknown, has_prompt_setting: bool) -> str:
    """Telemetry has no room for our fields. Another note names the setting that gives it prompts."""
    return "" if has_prompt_setting else f" {WHY_UNKNOWN[unknown][1]}"


def unknown_repeats_notes(steps: Sequence[Step], departs: bool, has_prompt_setting: bool) -> Iterator[str]:
    if guessed := sum(step.is_guessed for step in steps):
        yield (
            f"For {counted(guessed, 'request')} the log has only token counts. Assumed figures take a prompt that "
            f"grew to repeat the one before it; the policy counts only on recorded reads."
            f"{_what_to_log('history_unclear', has_prompt_setting)}"
        )
    if alone := sum(step.is_alone for step in steps):
        why, remedy = WHY_UNKNOWN["no_history"][0], _what_to_log("no_history", has_prompt_setting)
        yield f"Assumed figures leave {counted(alone, 'request')} with {why} at the recorded cost.{remedy}"
    if departs and (guessed or alone):
        yield "The policy is priced as if nothing repeats that the log cannot show, so it may cost less."


def repriced_note(model: str, paid: Decimal, is_simulated: bool) -> str:
    before = "As recorded, input cost" if is_simulated else "You paid"
    return f"Every figure and saving is repriced as if the requests had gone to {model}. {before} {money(paid)}."


def on_route(action: Action, route: str | None) -> Action:
    return action._replace(title=f"{action.title}, on {route}", route=route) if route else action


def ranked(actions: Sequence[Action]) -> list[Action]:
    """Those that the user can take first, then by saving."""
    worthwhile = [action for action in actions if action.usd > 0]
    return sorted(worthwhile, key=lambda action: (action.hypothetical, action.lossy, -action.usd))


def repairs(audit: Audit, scale: Decimal, recorded: Decimal, answered: Mapping[str, float]) -> Iterator[Action]:
    """`scale` turns the audit's money into the plan's, which differs where the plan reprices the log.

    `answered` is what the plan saves by each change to the prompts' form. A loss that is mostly met so is not repeated.
    """
    causes = {STEADY_TOOLS: Cause.TOOLS_CHANGED} | {name: cause for name, (cause, _) in _IN_CODE.items()}
    saved: dict[Cause | None, float] = {causes[name]: usd for name, usd in answered.items()}
    actions: dict[tuple[str, str], Action] = {}
    for group in audit.findings:
        usd = (group.usd or 0) * scale
        if usd > 2 * saved.get(group.cause, 0) and (title := _repair_title(group, audit.client)):
            place = f" At {group.path}." if group.path else ""
            # Findings with one remedy, such as a model switched there and back, are one thing to do.
            key = (title, group.remedy)
            first = actions.get(key) or Action(title, f"{group.message}{place} {group.remedy}", Decimal())
            actions[key] = first._replace(usd=min(first.usd + usd, recorded))
    yield from actions.values()


def unknown_cause_notes(audit: Audit, scale: Decimal) -> Iterator[str]:
    if usd := sum(group.usd or 0 for group in audit.findings if group.cause is Cause.PREFIX_CHANGED) * scale:
        yield f"No saving is claimed for {money(usd)} of misses, since the log does not show what changed before them."


def _repair_title(group: Group, client: str | None) -> str | None:
    if client:
        return _HABITS_BY_SETTING.get(group.circumstance, _HABITS.get(group.cause)) if group.cause else None
    if title := _REPAIRS_BY_CHANGE.get(group.circumstance):
        return title
    if group.cause is Cause.MESSAGES_CHANGED and group.circumstance is Circumstance.UNMARKED_START:
        # A marker on the shared start is a placement, which the plan prices itself.
        return None
    return _REPAIRS.get(group.cause) if group.cause else None


def cache_as_planned(caching: Caching | None, steady_tools: bool, saving: float) -> Action:
    """`caching` is None where the markers stay as they are sent."""
    sentences = [*([_STEADY_TOOLS] if steady_tools else ()), *([caching_text(caching)] if caching else ())]
    code = snippets.for_caching(caching, steady_tools)
    title = "Cache as planned" if caching else _REPAIRS[Cause.TOOLS_CHANGED]
    if caching and caching["mode"] == "off":
        title, sentences = "Take the markers off", [*sentences, "Too little of what they write is ever read."]
    if code != snippets.GUARD:
        alone = ", with no other markers" if caching else ""
        sentences.append(f"The guard does this under the policy, or your own code can{alone}.")
    return Action(title, " ".join(sentences), as_usd(saving), code=code)


def repair_in_code(name: Repair, moves_markers: bool, saving: float, is_in_policy: bool) -> Action:
    cause, change = _IN_CODE[name]
    guard = f"The policy has the repair {name}" if is_in_policy else f"The guard can do it, with --repair {name}"
    markers = " The saving counts on markers to suit, so plan again afterwards." if moves_markers else ""
    detail = f"{change}{markers} {guard}."
    return Action(_REPAIRS[cause], detail, as_usd(saving), code=snippets.REPAIRS[name])


def give_up_stated(caching: Caching, saving: float) -> Action:
    return Action("Cache as planned, in place of what you stated", caching_text(caching), as_usd(saving))


def cache_by_hand(
    caching: Caching, paid: float, expected: float, sender: Sender, settings: Sequence[Action]
) -> list[Action]:
    """Cheaper markers that the policy does not place. They must beat what Claude Code's settings can do."""
    if expected >= (1 - MARGIN) * (paid - float(sum(action.usd for action in settings))):
        return []
    if sender == "client":
        detail = "The client places its own markers. In your own agent: "
        return [Action("Cache as planned", detail + caching_text(caching), as_usd(paid - expected), hypothetical=True)]
    title = "If all traffic is like this log: change the markers in your code"
    code = snippets.for_caching(caching)
    return [Action(title, caching_text(caching), as_usd(paid - expected), code="" if code == snippets.GUARD else code)]


def cache_if_repeated(caching: Caching, assumed: float, usd: float) -> list[Action]:
    """Markers whose gain rests on a guess. `usd` is the cost without them."""
    if assumed >= (1 - MARGIN) * usd:
        return []
    detail = (
        f"{caching_text(caching)} This assumes that each prompt begins with the whole of the one before it, which "
        "token counts cannot show. If its start changes, as with a timestamp, these markers can raise the bill."
    )
    return [Action("If each prompt repeats the last: change the markers", detail, as_usd(usd - assumed))]


def drop_markers(paid: float, uncached: float, repairs: Sequence[Action]) -> list[Action]:
    saving = as_usd(paid - uncached)
    if uncached >= (1 - CONFIRMED_MARGIN) * paid or sum(action.usd for action in repairs) > saving:
        return []
    detail = "Too little of what these requests write is read. Keep the markers on any calls whose prompts repeat."
    return [Action("If all traffic is like this log: send no markers", detail, saving)]


def lose_context(reduced: Priced, lossless_usd: float, sender: Sender, is_adopted: bool) -> list[Action]:
    if not is_adopted and reduced.usd >= (1 - MARGIN) * lossless_usd:
        return []
    how = "Run /compact at about that size." if sender == "client" and reduced.option.compaction else ""
    detail = f"The model would see {reduced.context_kept:.0%} of the context. {how}".strip()
    saving, hypothetical = as_usd(lossless_usd - reduced.usd), sender == "client" and not how
    return [Action(f"If context may be lost: {reduced.option.name}", detail, saving, hypothetical, lossy=True)]


def make_room(peak: int, model: Model, relief: Priced | None, lossless_usd: float, sender: Sender) -> Action:
    """Advised whether or not it saves anything."""
    sentences, saving = [f"A prompt reached {peak:,} tokens, and the window of {model.id} is {model.window:,}."], 0.0
    if sender == "client":
        sentences.append("Run /compact or /clear earlier.")
    elif relief is None:
        sentences.append("No reduction that this log can price and the --keep options allow would be enough.")
    else:
        saving = lossless_usd - relief.usd
        dearer = f", and input would cost {money(as_usd(-saving))} more" if saving < 0 else ""
        sentences.append(
            f"With {relief.option.name} it fits. The model would see {relief.context_kept:.0%} of the context{dearer}. "
            "The policy reduces nothing unless you pass --reduce."
        )
    return Action("Make room in the window", " ".join(sentences), as_usd(max(0.0, saving)), lossy=True)


def _holdout_note(held: Holdout) -> str:
    if held.high - held.low > _WIDEST_INTERVAL:
        return (
            f"The {held.conversations:,} conversations held back to test the plan differ too much to tell whether its "
            "saving carries over."
        )
    return (
        f"Chosen on the first half of the log and replayed on the other {held.conversations:,} conversations, the "
        f"plan saves {held.saving:.1%} of what they paid (95% interval {held.low:.1%} to {held.high:.1%})."
    )


def _marker_text(marker: PolicyMarker) -> str:
    place = "the last block" if spot_of(marker) == ("last_block", 0) else _PLACES[marker["at"]]
    return f"{place.format(index=marker['index'])} ({marker['ttl']})"
