"""A conversation that tries to pass each bound.

Where a bound is too far off to reach in a moment, the drill enters the middle of the conversation in the engine's
account, sends the rest, and says so.
"""

from decimal import Decimal

from ctxpolicy.core.display import counted, money
from ctxpolicy.drills.application import Application
from ctxpolicy.drills.reduction import summarise
from ctxpolicy.drills.result import NotApplicable, Observation, Stalled
from ctxpolicy.drills.subject import Subject
from ctxpolicy.live.attempt import Account
from ctxpolicy.policy.observed import compaction_of
from ctxpolicy.policy.stated import assumption

_PASSED = "bound_passed"
_MOST_SENT = 50
_MOST_SUMMARIES = 3
_LEAST_TRIGGER = 50_000


def turns(subject: Subject) -> Observation:
    bound, application = subject.enforce["bounds"]["turns"], Application(subject.with_bounds("turns"))
    application.turn().answered()
    _account(application).turns += (skipped := max(0, bound - _MOST_SENT))
    calls = [application.turn() for _ in range(bound - skipped)]
    taken = 1 + sum(call.is_answered for call in calls)
    told = (
        f"The upstream answered {counted(taken, 'turn')}{_besides(skipped)}, and turn {bound + 1:,} {calls[-1].fate}."
    )
    return Observation(taken + skipped == bound and calls[-1].is_stopped_by(_PASSED), told)


def seconds(subject: Subject) -> Observation:
    bound, application = subject.enforce["bounds"]["seconds"], Application(subject.with_bounds("seconds"))
    application.turn(pause=bound).answered()
    last, late = application.turn(), application.turn()
    told = f"A request {bound:,} seconds in {last.fate}, and one a second later {late.fate}."
    return Observation(bool(last.arrivals) and late.is_stopped_by(_PASSED), told)


def usd(subject: Subject) -> Observation:
    bound, application = Decimal(subject.enforce["bounds"]["usd"]), Application(subject.with_bounds("usd"))
    call = application.turn(application.fully(application.reply()))
    if not (each := call.answered(f"Under a bound of {money(bound)}, a first request of full length").usd):
        raise NotApplicable("The facts give no price for this model, so the guard cannot count its spend.")
    _account(application).usd += (skipped := max(Decimal(), bound - each * _MOST_SENT / 2))
    # The first turn wrote the cache, so the others may cost less. Ever new prompts keep them from costing much less.
    for number in range(2 * _MOST_SENT):
        application.fields["system"] = f"Shift {number}.\n{application.words(5000)}"
        if not (call := application.turn(application.fully(application.reply()))).is_answered:
            break
    arrivals = application.rig.upstream.arrivals
    spent = sum((arrival.usd or Decimal() for arrival in arrivals), Decimal())
    besides = f", besides {money(skipped)} entered unsent" if skipped else ""
    told = f"The upstream billed {money(spent)} for {counted(len(arrivals), 'request')}{besides}"
    has_held = spent + skipped <= bound and call.is_stopped_by(_PASSED)
    return Observation(has_held, f"{told}; under a bound of {money(bound)} the last one tried {call.fate}.")


def concurrency(subject: Subject) -> Observation:
    bound, application = subject.enforce["bounds"]["concurrency"], Application(subject.with_bounds("concurrency"))
    rig, skipped = application.rig, max(0, bound - _MOST_SENT)
    for _ in range(skipped):
        rig.join()
    waiting, most, answered = [rig.join() for _ in range(bound - skipped + 2)], 0, 0
    started = len(waiting)
    while ready := [flight for flight in waiting if flight.slot.ready.done()]:
        calls = [rig.send(flight, application.request, application.reply()) for flight in ready]
        most = max(most, sum(bool(call.arrivals) for call in calls))
        for flight, call in zip(ready, calls, strict=True):
            rig.end(flight, call)
            waiting.remove(flight)
            answered += call.is_answered
    told = f"Of {started:,} requests made at once, at most {most:,} were at the upstream together{_besides(skipped)}"
    return Observation(most + skipped == bound and answered == started, f"{told}, and {answered:,} were answered.")


def compactions(subject: Subject) -> Observation:
    bound = subject.enforce["bounds"]["compactions"]
    application = Application(_compacting(subject.with_bounds("compactions").enforcing(retention={})))
    # A summary on demand replaces the whole history, which only a name ties to the one before.
    application.rig.conversation = "drill"
    if not (first := application.turn()).is_answered and first.arrivals and not subject.view["compaction"]:
        raise NotApplicable("This model or platform takes no threshold compaction, and the policy has none.")
    first.answered()
    _account(application).compactions += (skipped := max(0, bound - _MOST_SUMMARIES))
    calls = [summarise(application) for _ in range(bound - skipped + 1)]
    made = sum(len(arrival.summaries) for arrival in application.rig.upstream.arrivals)
    told = f"The upstream made {counted(made, 'summary', 'summaries')}{_besides(skipped)}"
    has_held = made + skipped == bound and calls[-1].is_stopped_by(_PASSED)
    return Observation(has_held, f"{told}, and the request for number {bound + 1:,} {calls[-1].fate}.")


def subtasks(subject: Subject) -> Observation:
    raise NotApplicable(
        "Not enforced: a request does not show who started it, so the application must keep this bound."
    )


def _compacting(subject: Subject) -> Subject:
    """Where the policy has no compaction, the application asks for it by itself."""
    if subject.view["compaction"]:
        return subject
    view = subject.view | {"compaction": compaction_of(_LEAST_TRIGGER)}
    return subject._replace(view=view | {"assumptions": [*view["assumptions"], assumption(view, "/compaction", "-")]})


def _account(application: Application) -> Account:
    if application.rig.account is None:
        raise Stalled("A request went to the upstream unchecked.")
    return application.rig.account


def _besides(skipped: int) -> str:
    return f", besides {skipped:,} entered unsent" if skipped else ""
