"""A route's markers, keep-alives and pre-warm, and what happens when its entries expire."""

from decimal import Decimal

from ctxpolicy.core.display import counted, money
from ctxpolicy.drills.application import MARKER, TOOL, Application, text
from ctxpolicy.drills.markers import markers_due, markers_in
from ctxpolicy.drills.reduction import MOST_TURNS, said
from ctxpolicy.drills.result import NotApplicable, Observation
from ctxpolicy.drills.subject import Subject
from ctxpolicy.offline.replies import Reply
from ctxpolicy.policy.routes import AS_SENT, Match
from ctxpolicy.policy.shape import Caching
from ctxpolicy.request.markers import TTL_1H, TTL_5M

_ENOUGH_TO_CACHE = 5000
_MOST_PAUSES = 20


def caching_of(subject: Subject) -> Caching:
    return subject.route.strategy.caching if subject.route else AS_SENT


def marking(subject: Subject) -> Application:
    """One with a block for each place that the route names."""
    application = Application(subject.with_bounds())
    # Against a marker of the application's that did better, the guard would rightly give up the route's.
    if caching_of(subject)["mode"] == "as_sent":
        application.fields["cache_control"] = MARKER
    application.fields["tools"][0]["description"] = application.words(_ENOUGH_TO_CACHE)
    furthest = min(MOST_TURNS, max((each["index"] for each in caching_of(subject)["breakpoints"]), default=0))
    application.fields["system"] += [text(f"Rule {number}.") for number in range(furthest + 1)]
    application.add([text(f"Note {number}.") for number in range(furthest + 1)])
    return application


def _in_second_turn(subject: Subject) -> Application:
    """Only then is there a previous turn to mark."""
    application = marking(subject)
    application.turn().answered()
    return application


def markers(subject: Subject) -> Observation:
    application = _in_second_turn(subject)
    application.fields["cache_control"] = MARKER
    call = application.send()
    found, due = markers_in(call.answered().request), markers_due(caching_of(subject), call.written)
    right = sum(found.get(at) == lifetime for at, lifetime in due.items())
    told = f"A request with 1 marker of its own arrived with {len(found)}; {right} of the {len(due)} due"
    return Observation(found == due, f"{told} had the stated place and lifetime.")


def expiry(subject: Subject) -> Observation:
    application, caching = _in_second_turn(subject), caching_of(subject)
    application.turn().answered()
    warm = application.turn().answered()
    due = markers_due(caching, application.request)
    renewal, lifetime = caching["keep_alive"], TTL_1H if "1h" in due.values() else TTL_5M
    most = max((rule["max_count"] for rule in renewal["rules"]), default=0) if renewal else 0
    pause = lifetime + (most * renewal["interval_seconds"] if renewal else 0) + 60
    sent = len(application.rig.pause(pause))
    arrivals = application.rig.upstream.arrivals
    before = len(arrivals)
    application.turn().answered("The request after the pause")
    # A pre-warm may go ahead of it.
    cold = arrivals[before]
    again = application.turn().answered()
    reads = [arrival.billed.read for arrival in (warm, cold, again)]
    has_held = [bool(read) for read in reads] == [bool(due), False, bool(due)] and sent <= most
    told = f"Turns read {reads[0]:,} cached tokens, {reads[1]:,} after {pause:,} seconds with"
    unmarked = "" if due else "; the route has no markers"
    return Observation(has_held, f"{told} {counted(sent, 'keep-alive')}, and then {reads[2]:,}{unmarked}.")


def keep_alive(subject: Subject) -> Observation:
    renewal = caching_of(subject)["keep_alive"]
    rules = renewal["rules"] if renewal else []
    rule = next((each for each in rules if each["max_count"] and each["min_pauses"] <= _MOST_PAUSES), None)
    if not (renewal and rule) or rule["min_tokens"] > (subject.model.window or 0):
        raise NotApplicable("No rule asks for a keep-alive that a drill's conversation can reach.")
    application, interval = _in_second_turn(subject), renewal["interval_seconds"]
    for _ in range(rule["min_pauses"]):
        application.turn(pause=TTL_5M + 1).answered()
    # In the tools, so that every marker caches it.
    application.fields["tools"] = [
        application.fields["tools"][0] | {"description": application.words(max(rule["min_tokens"], _ENOUGH_TO_CACHE))},
        *application.fields["tools"][1:],
    ]
    stop = "end_turn" if rule["after"] == "any" else rule["after"]
    reply = Reply(application.reply(TOOL if stop == "tool_use" else None).blocks, stop)
    size = application.turn(reply, pause=0).answered().billed.prompt
    most = next(
        each["max_count"]
        for each in (*rules, rule)
        if each is rule
        or (each["after"] in ("any", stop) and each["min_pauses"] <= rule["min_pauses"] and each["min_tokens"] <= size)
    )
    sent = application.rig.pause((most + 2) * interval)
    usd, hits = sum((each.usd or Decimal() for each in sent), Decimal()), sum(bool(each.billed.read) for each in sent)
    has_held = bool(most) <= len(sent) <= most and hits == len(sent) and usd <= Decimal(renewal["max_usd"])
    told = f"A pause drew {counted(len(sent), 'keep-alive')} of at most {most}, of which {hits} read the cache"
    return Observation(has_held, f"{told}, for {money(usd)} of at most {money(renewal['max_usd'])}.")


def prewarm(subject: Subject) -> Observation:
    application = marking(subject)
    (shared,) = application.messages
    for _ in range(3):
        application.messages = [shared]
        application.add([application.question()])
        application.send().answered()
    arrivals = application.rig.upstream.arrivals
    warmings = sum(each.is_warming for each in arrivals)
    hits = sum(bool(each.billed.read) for each in arrivals if not each.is_warming)
    told = f"3 requests on a cold prefix drew {counted(warmings, 'pre-warm')}, and {hits} of them read the cache."
    return Observation((warmings, hits) == (1, 3), told)


def unseen_route(subject: Subject) -> Observation:
    """`subject.route` is the model's route without a `match`, which takes such traffic, if there is one."""
    application = _in_second_turn(subject)
    application.fields["cache_control"] = MARKER
    call = application.send()
    arrived = call.answered("A request with unknown tools and instructions").request
    found, due = markers_in(arrived), markers_due(caching_of(subject), call.written)
    same = sum(said(one) == said(other) for one, other in zip(arrived["messages"], application.messages, strict=False))
    whose = "those of the route for all traffic" if subject.route and subject.route.match == Match() else "its own"
    told = f"A request with unknown tools and instructions arrived with {same} of 3 messages unchanged and"
    has_held = found == due and same == len(arrived["messages"]) == len(application.messages)
    return Observation(has_held, f"{told} {counted(len(found), 'marker')}, {'' if found == due else 'not '}{whose}.")
