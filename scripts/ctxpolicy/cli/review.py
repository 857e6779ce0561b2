"""`ctxpolicy review`: a producer agent drafts the policy, and a verifier agent checks it."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from datetime import date
from decimal import Decimal
from pathlib import Path
from re import fullmatch
from typing import Any

from ctxpolicy.analysis import analyse
from ctxpolicy.audit import Options
from ctxpolicy.cli.log_options import add_log_options, log_from, report_problems
from ctxpolicy.cli.options import add_facts_options, facts_from, print_lines
from ctxpolicy.cli.policy_options import add_policy_options, goals_from
from ctxpolicy.cli.progress import progress_bar
from ctxpolicy.display import counted, json_text, money, wrapped
from ctxpolicy.errors import CannotRun
from ctxpolicy.exchange import SDK_CLIENTS
from ctxpolicy.facts import load_facts
from ctxpolicy.files import write_atomic
from ctxpolicy.jsonvalue import JsonObject
from ctxpolicy.live import NoCredentials, make_client
from ctxpolicy.report import write_report
from ctxpolicy.review import cassette
from ctxpolicy.review.caller import RETRIES, Caller
from ctxpolicy.review.evidence import Evidence, evidence_of, is_evidence, read_evidence
from ctxpolicy.review.loop import Review

DEFAULT_MODEL = "claude-opus-5-5"


def add_arguments(parser: ArgumentParser) -> None:
    add_log_options(parser)
    add = parser.add_argument_group("review; LOG may also be a saved evidence.json").add_argument
    add("--require", action="append", default=[], metavar="TEXT", help="a requirement in plain words; repeatable")
    add("--excerpts", action="store_true", help="send the prompt text around each change to the model")
    add("--producer-model", default=DEFAULT_MODEL, metavar="ID", help="default %(default)s")
    add("--verifier-model", metavar="ID", help="default the producer's")
    add("--via", choices=SDK_CLIENTS, default="anthropic", help="the platform to call")
    add("--max-usd", type=_amount, default=Decimal(3), metavar="USD", help="the most to spend; default 3")
    tapes = parser.add_mutually_exclusive_group()
    tapes.add_argument("--record", type=Path, metavar="FILE", help="save the calls to a cassette")
    tapes.add_argument("--replay", type=Path, metavar="FILE", help="answer from a cassette, with no key or network")
    add_facts_options(parser)
    add_policy_options(parser)


def run(args: Namespace) -> int:
    if not args.out:
        raise CannotRun("review needs --out DIR for the policy, the report and the evidence")
    client, evidence = _client(args), _evidence(args)
    facts = load_facts(args.facts, date.fromisoformat(evidence.date))
    models = {"producer": args.producer_model, "verifier": args.verifier_model or args.producer_model}
    caller = Caller(client, args.via, models, facts, args.max_usd, RETRIES if args.replay else 0)
    write_atomic(args.out / "evidence.json", evidence.as_text())
    with _tape(args):
        report = Review(evidence, facts, caller).run()
    review = report.review or {}
    written = write_report(args.out, report)
    write_atomic(args.out / "review.json", json_text(review))
    if args.format == "json":
        print(json_text(review | {"validator": report.verdict}), end="")
    else:
        print_lines(
            [*_lines(review), f"Wrote {', '.join(written.files)}, evidence.json and review.json to {args.out}."]
        )
    return int(review["decision"] != "approved")


def _amount(text: str) -> Decimal:
    if not fullmatch(r"\d{1,9}(\.\d+)?", text):
        raise ArgumentTypeError(f"{text!r} is not an amount such as 2.50")
    return Decimal(text)


def _client(args: Namespace) -> Any:
    if args.replay:
        options = cassette.REPLAY_OPTIONS.get(args.via, {"api_key": "replay"})
        via = args.via if args.via in cassette.REPLAY_OPTIONS else "anthropic"
        return make_client(
            via, base_url=cassette.REPLAY_URL, max_retries=0, middleware=[cassette.refuse_misses], **options
        )
    try:
        return make_client(args.via, max_retries=RETRIES)
    except NoCredentials as error:
        raise CannotRun(
            f"{error}. `audit --out DIR` needs no key, and `review --replay FILE` plays a recording"
        ) from error


def _tape(args: Namespace) -> AbstractContextManager[None]:
    if args.replay:
        return cassette.replaying(args.replay)
    return cassette.recording(args.record) if args.record else nullcontext()


def _evidence(args: Namespace) -> Evidence:
    if len(args.paths) == 1 and is_evidence(args.paths[0]):
        saved = read_evidence(Path(args.paths[0]))
        return saved._replace(requirements=list(dict.fromkeys(saved.requirements + args.require)))
    facts, goals = facts_from(args), goals_from(args)
    with progress_bar() as progress:
        log = log_from(args, progress)
        analysis = analyse(log, facts, goals, Options(excerpts=args.excerpts))
    report_problems(log)
    return evidence_of(analysis.report(facts, goals), args.require, facts.today)


def _lines(review: JsonObject) -> Iterator[str]:
    yield from wrapped(f"{review['decision']}: {review['reason']}")
    objections = (f"- {each['check']}: {each['text']}" for each in (review["verifier"] or {}).get("objections", ()))
    for text in filter(None, (review["summary"], *objections, review["note"])):
        yield from ("", *wrapped(text))
    loaded = ", ".join(dict.fromkeys(call["reference"] for call in review["calls"] if call["reference"]))
    yield from (
        "",
        *wrapped(
            f"{counted(len(review['calls']), 'call')} cost {money(review['usd'])}. References: {loaded or 'none'}."
        ),
    )
