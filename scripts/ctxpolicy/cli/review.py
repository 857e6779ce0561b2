"""`ctxpolicy review`: a producer agent drafts the policy, and a verifier agent checks it."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from re import fullmatch

from ctxpolicy.analysis.report.folder import ReportFolder
from ctxpolicy.cli.log_options import LOG_OPTIONS, add_log_options, print_notes
from ctxpolicy.cli.options import add_facts_options, facts_from, print_lines, refuse_ignored
from ctxpolicy.cli.policy_options import POLICY_OPTIONS, add_policy_options, folder_from, folder_notes, plan_from
from ctxpolicy.core.display import counted, json_text, money, wrapped
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.exchange import SDK_CLIENTS
from ctxpolicy.review.caller import CallOptions
from ctxpolicy.review.evidence import Evidence, earlier_requirements, evidence_of, is_evidence, read_evidence
from ctxpolicy.review.loop import Outcome
from ctxpolicy.review.runner import Runner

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
    saved = Path(args.paths[0]) if len(args.paths) == 1 and is_evidence(Path(args.paths[0])) else None
    if saved:
        ignored = (*LOG_OPTIONS, *POLICY_OPTIONS, "--excerpts", "--date")
        refuse_ignored(args, ignored, "on saved evidence, which is already drafted; review the log itself")
    folder = folder_from(args, args.replay, evidence=saved)
    models = {"producer": args.producer_model, "verifier": args.verifier_model or args.producer_model}
    runner = Runner(folder, CallOptions(args.via, models, args.max_usd, record=args.record, replay=args.replay))
    evidence = read_evidence(saved) if saved else _drafted(args, folder)
    reviewed = runner.review(evidence.fit_to_send(args.require), args.facts)
    if args.format == "json":
        print(json_text(reviewed.as_json()), end="")
    else:
        wrote = f"Wrote {', '.join(reviewed.written.files)} to {args.out}."
        print_lines([*_lines(reviewed.outcome), wrote, *folder_notes(reviewed.written)])
    return int(reviewed.outcome.decision != "approved")


def _amount(text: str) -> Decimal:
    if not fullmatch(r"\d{1,9}(\.\d+)?", text):
        raise ArgumentTypeError(f"{text!r} is not an amount such as 2.50")
    return Decimal(text)


def _drafted(args: Namespace, folder: ReportFolder) -> Evidence:
    requirements = [] if args.policy else earlier_requirements(folder.path)
    plan = plan_from(args, folder, excerpts=args.excerpts)
    print_notes(plan.reading.notes)
    return evidence_of(plan.report(), requirements, facts_from(args).today)


def _lines(outcome: Outcome) -> Iterator[str]:
    yield from wrapped(f"{outcome.decision}: {outcome.reason}")
    objections = outcome.verifier["objections"] if outcome.verifier else []
    loaded = ", ".join(dict.fromkeys(call["reference"] for call in outcome.calls if call["reference"]))
    cost = f"{counted(len(outcome.calls), 'call')} cost {money(outcome.usd)}. References: {loaded or 'none'}."
    for text in (outcome.summary, *(f"- {each['check']}: {each['text']}" for each in objections), outcome.note, cost):
        if text:
            yield from ("", *wrapped(text))
