"""`ctxpolicy review`: a producer agent drafts the policy, and a verifier agent checks it."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from re import fullmatch

from ctxpolicy.analysis.report.folder import ReportFolder
from ctxpolicy.cli.log_options import LOG_OPTIONS, add_log_options, log_from, print_notes
from ctxpolicy.cli.options import add_facts_options, facts_from, print_lines, refuse_ignored
from ctxpolicy.cli.policy_options import POLICY_OPTIONS, add_policy_options, folder_from, folder_notes, plan_from
from ctxpolicy.core.display import counted, json_text, money, plain, wrapped
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.exchange import SDK_CLIENTS
from ctxpolicy.review.evidence import Evidence, earlier_requirements, evidence_of, is_evidence, read_evidence
from ctxpolicy.review.handover import Handover, brief, prepare
from ctxpolicy.review.outcome import Outcome, Reviewed
from ctxpolicy.review.tools import SourceTree

DEFAULT_MODEL = "claude-opus-5-5"
_DRAFTING = (*LOG_OPTIONS, *POLICY_OPTIONS, "--excerpts", "--date")


def add_arguments(parser: ArgumentParser) -> None:
    add_log_options(parser)
    add = parser.add_argument_group("review; LOG may also be a saved evidence.json").add_argument
    add("--require", action="append", metavar="TEXT", help="a requirement in plain words; repeatable")
    add("--source", type=Path, metavar="DIR", help="the application's source; what the agents read is sent to the API")
    add("--excerpts", action="store_true", help="send the prompt text around each change to the model")
    add("--producer-model", default=DEFAULT_MODEL, metavar="ID", help="default %(default)s")
    add("--verifier-model", metavar="ID", help="default the producer's")
    add("--via", choices=SDK_CLIENTS, default="anthropic", help="the platform to call")
    add("--max-usd", type=_amount, default=Decimal(3), metavar="USD", help="the most to spend; default 3")
    tapes = parser.add_mutually_exclusive_group()
    tapes.add_argument("--record", type=Path, metavar="FILE", help="save the calls to a cassette")
    tapes.add_argument("--replay", type=Path, metavar="FILE", help="answer from a cassette, with no key or network")
    tapes.add_argument("--prepare", action="store_true", help="no API: write the evidence, print a producer's brief")
    tapes.add_argument("--check", action="store_true", help="no API: LOG is a prepared DIR; check its answer.json")
    tapes.add_argument("--verdict", type=Path, metavar="FILE", help="no API: LOG is a checked DIR; record this verdict")
    add_facts_options(parser)
    add_policy_options(parser)


def run(args: Namespace) -> int:
    if args.check or args.verdict:
        return _hand_over(args)
    if not args.out:
        raise CannotRun("review needs --out DIR for the policy, the report and the evidence")
    saved = Path(args.paths[0]) if len(args.paths) == 1 and is_evidence(Path(args.paths[0])) else None
    if saved:
        refuse_ignored(args, _DRAFTING, "on saved evidence, which is already drafted; review the log itself")
    folder, source = folder_from(args, args.replay, evidence=saved), _source(args)
    if args.prepare:
        evidence = _evidence(args, folder, saved)
        _show(args, prepare(folder, evidence, args.facts), brief=brief(evidence, source))
        return 0
    reviewed = _with_agents(args, folder, saved, source)
    _show(args, reviewed)
    return int(reviewed.outcome.decision != "approved")


def _with_agents(args: Namespace, folder: ReportFolder, saved: Path | None, source: SourceTree | None) -> Reviewed:
    # Only this path needs the SDK, which is slow to import.
    from ctxpolicy.review.caller import CallOptions
    from ctxpolicy.review.loop import Material
    from ctxpolicy.review.runner import Runner

    models = {"producer": args.producer_model, "verifier": args.verifier_model or args.producer_model}
    runner = Runner(folder, CallOptions(args.via, models, args.max_usd, record=args.record, replay=args.replay))
    if source:
        folder.claim_patch()
        if not args.replay:
            print_notes(
                [f"The names of the files in {args.source}, and the source that the agents read, go to the API."]
            )
    material = Material(None if saved else log_from(args), source, args.excerpts)
    return runner.review(_evidence(args, folder, saved), args.facts, material)


def _hand_over(args: Namespace) -> int:
    if len(args.paths) > 1:
        raise CannotRun("--check and --verdict take one folder")
    ignored = (*_DRAFTING, "--require", "--out", *(["--source"] if args.verdict else []))
    refuse_ignored(args, ignored, "here; `review LOG --out DIR --prepare` takes it")
    folder = Handover(Path(args.paths[0]), args.facts)
    if args.verdict:
        _show(args, reviewed := folder.record_verdict(args.verdict))
        return int(reviewed.outcome.decision != "approved")
    reviewed, faults = folder.check(_source(args))
    _show(args, reviewed, faults="\n".join(f"- {plain(fault)}" for fault in faults))
    return int(bool(faults))


def _source(args: Namespace) -> SourceTree | None:
    """A log or a report inside the tree is no source, and would carry prompt text to the API."""
    others = [*args.paths, args.out, args.record, args.replay]
    return SourceTree(args.source, without=filter(None, others)) if args.source else None


def _show(args: Namespace, reviewed: Reviewed, **further: str) -> None:
    if args.format == "json":
        print(json_text(reviewed.as_json() | further), end="")
        return
    wrote = f"Wrote {', '.join(reviewed.written.files)} to {reviewed.written.directory}."
    texts = (line for text in further.values() for line in text.splitlines())
    print_lines([*_lines(reviewed.outcome), *texts, wrote, *folder_notes(reviewed.written)])


def _amount(text: str) -> Decimal:
    if not fullmatch(r"\d{1,9}(\.\d+)?", text):
        raise ArgumentTypeError(f"{text!r} is not an amount such as 2.50")
    return Decimal(text)


def _evidence(args: Namespace, folder: ReportFolder, saved: Path | None) -> Evidence:
    if saved:
        return read_evidence(saved).fit_to_send(args.require or [])
    requirements = [] if args.policy else earlier_requirements(folder.path)
    plan = plan_from(args, folder, excerpts=args.excerpts)
    print_notes(plan.reading.notes)
    return evidence_of(plan.report(), requirements, facts_from(args).today).fit_to_send(args.require or [])


def _lines(outcome: Outcome) -> Iterator[str]:
    yield from wrapped(f"{outcome.decision}: {outcome.reason}")
    objections = outcome.verifier["objections"] if outcome.verifier else []
    outcomes = Counter(drill["outcome"].replace("_", " ") for drill in outcome.drills)
    paragraphs = (
        outcome.summary,
        *(
            f"- {row['requirement'].rstrip('.')}. Setting: {row['setting']}; {row['enforced_by']}."
            for row in outcome.met
        ),
        *(f"- {each['check']}: {each['text']}" for each in objections),
        outcome.drills and f"Drills: {', '.join(f'{number} {name}' for name, number in outcomes.items())}.",
        outcome.patch and "fix.patch is a proposal: it has not been applied or run.",
        outcome.unparsed and f"The syntax of {', '.join(outcome.unparsed)} was not checked.",
        outcome.note,
        outcome.calls and f"{counted(len(outcome.calls), 'call')} cost {money(outcome.usd)}.",
    )
    for text in filter(None, paragraphs):
        yield from ("", *wrapped(str(text)))
