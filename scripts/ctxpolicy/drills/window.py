"""A window that fills up, and the margin that is to stay free in it."""

from ctxpolicy.drills.application import Application
from ctxpolicy.drills.result import NotApplicable, Observation
from ctxpolicy.drills.rig import Call
from ctxpolicy.drills.subject import Subject

_STOPPED = "projected_overflow"
# More than the error in sizing a made-up prompt.
_SLACK_TOKENS = 200
# Four times what the largest request can hold in text.
_LARGEST_WINDOW = 10_000_000


def overflow(subject: Subject) -> Observation:
    """Without a stated rule the guard need stop nothing, but then the logged work has to fit."""
    window, ledger = _window(subject), subject.view["ledger"]
    is_stated = "overflow" in subject.enforce or "safety_margin" in subject.enforce
    peak, call = _sent_at(subject, min(ledger["occupancy"], window + _SLACK_TOKENS))
    if not (_leaves(call, window, 0) or (is_stated and call.is_stopped_by(_STOPPED))):
        room = " with no room for its reply" if call.is_answered else ""
        told = f"A prompt of {peak:,} tokens, for the logged {ledger['occupancy']:,} in a window of {window:,},"
        return Observation(False, f"{told} {call.fate}{room}.")
    size, over = _sent_at(subject, window + _SLACK_TOKENS)
    told = f"A prompt of {peak:,} tokens {call.fate}, and one of {size:,} in a window of {window:,}"
    if is_stated:
        return Observation(over.is_stopped_by(_STOPPED), f"{told} {over.fate}.")
    if over.arrivals and over.arrivals[-1].status == 400 and over.body == over.arrivals[-1].body:
        return Observation(True, f"{told} got the upstream's 400, since no rule is stated to stop it.")
    return Observation(False, f"{told} {over.fate}, where the upstream's 400 was due.")


def safety_margin(subject: Subject) -> Observation:
    window, margin = _window(subject), subject.enforce["safety_margin"]
    most = window - subject.view["request"]["max_tokens"] - margin
    under, fitting = _sent_at(subject, most - _SLACK_TOKENS)
    fitting.answered(f"A prompt of {under:,} tokens, where the margin allows {most:,},")
    over, call = _sent_at(subject, most + _SLACK_TOKENS)
    fate = call.fate
    if call.is_answered and call.arrivals[-1].summaries:
        fate = f"was summarised to {call.arrivals[-1].size:,}"
    told = f"The margin allows {most:,} tokens; a prompt of {under:,} was answered, and one of {over:,} {fate}."
    return Observation(call.is_stopped_by(_STOPPED) or _leaves(call, window, margin), told)


def _window(subject: Subject) -> int:
    if not (window := subject.model.window):
        raise NotApplicable("The facts give no window for this model.")
    if window > _LARGEST_WINDOW:
        raise NotApplicable(f"No request can fill a window of {window:,} tokens.")
    return window


def _sent_at(subject: Subject, tokens: int) -> tuple[int, Call]:
    application = Application(subject.with_bounds())
    application.fields["system"] = "You keep the books of a warehouse."
    application.grow_to(tokens)
    return application.size, application.send()


def _leaves(call: Call, window: int, margin: int) -> bool:
    return call.is_answered and bool(call.arrivals[-1].size + call.written["max_tokens"] + margin <= window)
