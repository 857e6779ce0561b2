"""`ctxpolicy count`: input tokens and the window ledger."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial

from ctxpolicy.cli.log_options import add_log_options, log_from, report_problems
from ctxpolicy.cli.options import add_facts_options, facts_from, print_lines
from ctxpolicy.cli.progress import progress_bar
from ctxpolicy.core.display import json_text, table, wrapped
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.tokens import TIERS, Count
from ctxpolicy.tokens.logs import CountedRequest, LogCounter
from ctxpolicy.tokens.text import EXACT_TIER_NEEDS, has_exact_tier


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
    if not requests:
        raise CannotRun("the log has no request bodies to count; `ctxpolicy audit` totals its usage")
    if args.format == "json":
        print(json_text({"requests": [request.as_json() for request in requests], **log.as_json()}), end="")
    else:
        report_problems(log)
        print_lines(_details(requests[0]) if len(requests) == 1 else _overview(requests))
        for note in dict.fromkeys(note for request in requests for note in request.count.notes):
            print_lines(wrapped(note))
        if args.tier == "auto" and not has_exact_tier():
            print_lines(wrapped(f"For tighter bounds: {EXACT_TIER_NEEDS}."))
    return int(any(request.is_too_long for request in requests))


def _bounds(count: Count) -> str:
    return f"{count.low:,} or more" if count.high is None else f"{count.low:,} to {count.high:,}"


def _details(request: CountedRequest) -> Iterator[str]:
    count, ledger = request.count, request.ledger
    yield f"{count.tokens:,} input tokens on {request.model} ({_bounds(count)}; {count.tier} tier)"
    parts = sorted(count.parts.items(), key=lambda part: -part[1])
    yield "  " + ", ".join(f"{kind.replace('_', ' ')} {tokens:,}" for kind, tokens in parts if tokens)
    if ledger.margin is None:
        yield "The model's window is not known."
    else:
        outlook = f"leaves {ledger.margin:,}" if ledger.fits else f"is {-ledger.margin:,} over"
        yield f"With {ledger.reserve:,} for the reply, {ledger.projected:,} of {ledger.window:,} {outlook}."


def _overview(requests: list[CountedRequest]) -> Iterator[str]:
    rows = [
        (each.id, each.count.tokens, _bounds(each.count), each.count.tier, each.ledger.margin or "")
        for each in requests
    ]
    yield from table(("request", "tokens", "bounds", "tier", "room left"), rows)
    yield f"{sum(each.count.tokens for each in requests):,} input tokens in all."
