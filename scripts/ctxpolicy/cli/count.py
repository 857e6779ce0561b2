"""`ctxpolicy count`: input tokens and the window ledger."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from ctxpolicy.cli.log_options import add_log_options, log_from, report_problems
from ctxpolicy.cli.options import add_facts_options, facts_from, print_lines
from ctxpolicy.cli.progress import progress_bar
from ctxpolicy.core.display import json_text, table, wrapped
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_count
from ctxpolicy.core.ledger import Ledger
from ctxpolicy.facts import Facts, Model
from ctxpolicy.tokens import TIERS, Anchor, Count, TokenCounter
from ctxpolicy.tokens.text import EXACT_TIER_NEEDS, has_exact_tier

_ANCHORS_KEPT = 64


def add_arguments(parser: ArgumentParser) -> None:
    add_log_options(parser, "FILE", model_filter="--only-model")
    parser.add_argument("--model", dest="recount", metavar="ID", help="count for this model instead")
    parser.add_argument("--tier", choices=TIERS, default="auto", help="auto is exact until the input grows large")
    parser.add_argument("--live", action="store_true", help="ask the API's counting endpoint; needs credentials")
    parser.add_argument("--safety-margin", type=int, default=0, metavar="N", help="tokens to keep free")
    add_facts_options(parser)


def run(args: Namespace) -> int:
    facts = facts_from(args)
    with progress_bar() as progress:
        log = log_from(args, progress)
        rows = [_row(*counted, args.safety_margin) for counted in _counts(log.as_written(), facts, args)]
    if not rows:
        raise CannotRun("the log has no request bodies to count; `ctxpolicy audit` totals its usage")
    if args.format == "json":
        print(json_text({"requests": rows, **log.as_json()}), end="")
    else:
        report_problems(log)
        print_lines(_one(rows[0]) if len(rows) == 1 else _many(rows))
        if args.tier == "auto" and not has_exact_tier():
            print_lines(wrapped(f"For tighter bounds: {EXACT_TIER_NEEDS}."))
    return int(any(row["ledger"]["window"] and row["low"] > row["ledger"]["window"] for row in rows))


def _counts(exchanges: Iterator[Exchange], facts: Facts, args: Namespace) -> Iterator[tuple[Exchange, Model, Count]]:
    counter = TokenCounter(args.tier)
    anchors: dict[tuple[str, str | None], Anchor] = {}
    for exchange in exchanges:
        if exchange.request is None:
            continue
        model = facts.model(args.recount or exchange.model or "", exchange.provider, exchange.day(facts.today))
        key = (model.id, exchange.conversation)
        count = counter.count(exchange.request, model, exchange.betas, anchors.pop(key, None))
        if (recorded := exchange.first_call) and recorded.prompt and model.id == facts.model_of(exchange).id:
            anchors[key] = Anchor(exchange.request, recorded.prompt, exchange.betas)
            if len(anchors) > _ANCHORS_KEPT:
                del anchors[next(iter(anchors))]
            if exchange.usage and not exchange.usage.iterations:
                count = count.corrected(recorded.prompt, recorded.prompt, recorded.prompt, "recorded")
        if args.live:
            from ctxpolicy.live.client import count_live

            count = count_live(exchange, args.recount, facts, count)
        yield exchange, model, count


def _row(exchange: Exchange, model: Model, count: Count, safety_margin: int) -> JsonObject:
    reserve = as_count(exchange.params.get("max_tokens"))
    ledger = Ledger(model.window, count.high or count.tokens, reserve, safety_margin)
    return {"id": exchange.id, "model": model.id, **count.as_json(), "ledger": ledger.as_json()}


def _bounds(row: JsonObject) -> str:
    return f"{row['low']:,} to {row['high']:,}" if row["high"] is not None else f"{row['low']:,} or more"


def _one(row: JsonObject) -> Iterator[str]:
    ledger = row["ledger"]
    yield f"{row['tokens']:,} input tokens on {row['model']} ({_bounds(row)}; {row['tier']} tier)"
    parts = sorted(row["parts"].items(), key=lambda part: -part[1])
    yield "  " + ", ".join(f"{kind.replace('_', ' ')} {tokens:,}" for kind, tokens in parts if tokens)
    if ledger["window"] is None:
        yield "The model's window is not known."
    else:
        outlook = f"leaves {ledger['margin']:,}" if ledger["fits"] else f"is {-ledger['margin']:,} over"
        yield f"With {ledger['reserve']:,} for the reply, {ledger['projected']:,} of {ledger['window']:,} {outlook}."
    for note in row["notes"]:
        yield from wrapped(note)


def _many(rows: list[JsonObject]) -> Iterator[str]:
    cells = [(row["id"], row["tokens"], _bounds(row), row["tier"], row["ledger"]["margin"] or "") for row in rows]
    yield from table(("request", "tokens", "bounds", "tier", "room left"), cells)
    yield f"{sum(row['tokens'] for row in rows):,} input tokens in all."
    for note in dict.fromkeys(note for row in rows for note in row["notes"]):
        yield from wrapped(note)
