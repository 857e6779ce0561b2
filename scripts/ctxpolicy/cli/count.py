"""`ctxpolicy count`: input tokens and the window ledger."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial
from math import inf

from ctxpolicy.cli.log_options import add_log_options, log_from, report_problems
from ctxpolicy.cli.options import add_facts_options, facts_from, print_lines
from ctxpolicy.cli.progress import progress_bar
from ctxpolicy.core.coverage import RECORD_BODIES
from ctxpolicy.core.display import counted, json_text, table, wrapped
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.tokens import TIERS, Count
from ctxpolicy.tokens.logs import CountedRequest, LogCounter
from ctxpolicy.tokens.text import EXACT_TIER_NEEDS, has_exact_tier

_ROWS_SHOWN = 40


def add_arguments(parser: ArgumentParser) -> None:
    add_log_options(parser, "FILE", model_filter="--only-model")
    parser.add_argument("--model", dest="recount", metavar="ID", help="count for this model instead")
    parser.add_argument("--tier", choices=TIERS, default="auto", help="auto is exact until the input grows large")
    parser.add_argument("--live", action="store_true", help="ask the API's counting endpoint; needs credentials")
    parser.add_argument("--safety-margin", type=int, default=0, metavar="N", help="tokens to keep free")
    add_facts_options(parser)


def run(args: Namespace) -> int:
    facts, ask_api = facts_from(args), None
    if args.live:
        from ctxpolicy.live.client import count_live

        ask_api = partial(count_live, model=args.recount, facts=facts)
    with progress_bar() as progress:
        log = log_from(args, progress)
        counter = LogCounter(facts, args.tier, args.recount, args.safety_margin)
        requests = list(counter.count_all(log.as_written(), ask_api))
    gaps = list(_gaps(requests, counter.uncounted, args))
    if not requests:
        raise CannotRun("\n".join(["the log has no request that can be counted", *gaps]))
    if args.format == "json":
        document = {"requests": [request.as_json() for request in requests], **({"gaps": gaps} if gaps else {})}
        print(json_text(document | log.as_json()), end="")
    else:
        report_problems(log)
        print_lines(_details(requests[0]) if len(requests) == 1 else _overview(requests))
        for note in dict.fromkeys(note for request in requests for note in request.count.notes):
            print_lines(wrapped(note))
        for gap in gaps:
            print_lines(wrapped(f"Gap: {gap}"))
        if args.tier == "auto" and any(each.has_prompt for each in requests) and not has_exact_tier():
            print_lines(wrapped(f"For tighter bounds: {EXACT_TIER_NEEDS}."))
    return int(any(request.is_too_long for request in requests))


def _gaps(requests: list[CountedRequest], uncounted: int, args: Namespace) -> Iterator[str]:
    if from_usage := [each for each in requests if not each.has_prompt]:
        number = counted(len(from_usage), "request")
        yield f"For {number} without a body, the count is the log's usage. `audit --by source` estimates its parts."
    if unreserved := sum(not each.has_max_tokens for each in from_usage):
        yield f"The log has no max_tokens for {counted(unreserved, 'request')}, so the room left includes the reply's."
    if uncounted:
        usage = "usage on that model" if args.recount else "usage of one model call"
        yield f"Not counted: {counted(uncounted, 'request')} with neither a body nor {usage}. {RECORD_BODIES}"


def _bounds(count: Count) -> str:
    if count.high is None and not count.low:
        return "no bounds"
    return f"{count.low:,} or more" if count.high is None else f"{count.low:,} to {count.high:,}"


def _details(request: CountedRequest) -> Iterator[str]:
    count, ledger = request.count, request.ledger
    yield f"{count.tokens:,} input tokens on {request.model} ({_bounds(count)}; {count.tier} tier)"
    parts = sorted(count.parts.items(), key=lambda part: -part[1])
    if parts:
        yield "  " + ", ".join(f"{kind.replace('_', ' ')} {tokens:,}" for kind, tokens in parts if tokens)
    if ledger.margin is None:
        yield "The model's window is not known."
    else:
        outlook = f"leaves {ledger.margin:,}" if ledger.fits else f"is {-ledger.margin:,} over"
        reply = f"With {ledger.reserve:,} for the reply" if request.has_max_tokens else "Before the reply"
        yield f"{reply}, {ledger.projected:,} of {ledger.window:,} {outlook}."


def _room_left(request: CountedRequest) -> float:
    return inf if request.ledger.margin is None else request.ledger.margin


def _overview(requests: list[CountedRequest]) -> Iterator[str]:
    shown = requests
    if len(requests) > _ROWS_SHOWN:
        shown = sorted(requests, key=_room_left)[:_ROWS_SHOWN]
        yield f"The {_ROWS_SHOWN} fullest of {len(requests):,} requests; --format json lists them all."
    rows = [
        (each.id, each.count.tokens, _bounds(each.count), each.count.tier, each.ledger.margin or "") for each in shown
    ]
    yield from table(("request", "tokens", "bounds", "tier", "room left"), rows)
    yield f"{sum(each.count.tokens for each in requests):,} input tokens in all."
