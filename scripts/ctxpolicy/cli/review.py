"""`ctxpolicy review`: a producer agent drafts the policy, and a verifier agent checks it."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from datetime import date
from decimal import Decimal
from pathlib import Path
from re import fullmatch
from typing import Any

from ctxpolicy.analysis.audit import Options
from ctxpolicy.analysis.report.folder import ReportFolder, policy_digest
from ctxpolicy.analysis.whole import analyse
from ctxpolicy.cli.log_options import LOG_OPTIONS, add_log_options, log_from, report_problems
from ctxpolicy.cli.options import add_facts_options, facts_from, print_lines, refuse_ignored
from ctxpolicy.cli.policy_options import POLICY_OPTIONS, add_policy_options, folder_from, folder_notes, goals_from
from ctxpolicy.cli.progress import progress_bar
from ctxpolicy.core.credentials import masked, without_credentials
from ctxpolicy.core.display import counted, json_text, money, wrapped
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.exchange import SDK_CLIENTS
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.facts import load_facts
from ctxpolicy.live.client import NoCredentials, make_client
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
    saved = Path(args.paths[0]) if len(args.paths) == 1 and is_evidence(args.paths[0]) else None
    if saved:
        ignored = (*LOG_OPTIONS, *POLICY_OPTIONS, "--excerpts", "--date")
        refuse_ignored(args, ignored, "on saved evidence, which is already drafted; review the log itself")
    folder = folder_from(args, args.replay, evidence=saved)
    if args.record:
        folder.outputs.claim(args.record, "a cassette that a review recorded", cassette.is_own)
        folder.outputs.refuse_inside_inputs(args.record)
    client = _client(args)
    evidence = _fit_to_send(read_evidence(saved) if saved else _drafted(args, folder), args.require)
    if not args.replay:
        # A replay costs nothing, so it may first show that it arrives at the stored policy.
        folder.refuse_loss(evidence.policy)
    facts = load_facts(args.facts, date.fromisoformat(evidence.date))
    models = {"producer": args.producer_model, "verifier": args.verifier_model or args.producer_model}
    caller = Caller(client, args.via, models, facts, args.max_usd, RETRIES if args.replay else 0)
    recorded: dict[Path, str] = {}
    with _tape(args, recorded):
        report = Review(evidence, facts, caller).run()
    folder.refuse_loss(evidence.policy, report.policy)
    review = (report.review or {}) | {"policy_sha256": policy_digest(report.policy)}
    written = folder.write(report, {"evidence.json": evidence.as_text(), "review.json": json_text(review)}, recorded)
    if args.format == "json":
        print(json_text(review | {"validator": report.verdict, "written": written._asdict()}), end="")
    else:
        print_lines([*_lines(review), f"Wrote {', '.join(written.files)} to {args.out}.", *folder_notes(written)])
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


def _tape(args: Namespace, recorded: dict[Path, str]) -> AbstractContextManager[None]:
    if args.replay:
        return cassette.replaying(args.replay)
    return cassette.recording(args.record, recorded) if args.record else nullcontext()


def _drafted(args: Namespace, folder: ReportFolder) -> Evidence:
    """The requirements of the folder's last review are choices too, and carry over with its policy."""
    facts, goals, earlier = facts_from(args), goals_from(args, folder), folder.path / "evidence.json"
    requirements = read_evidence(earlier).requirements if is_evidence(str(earlier)) and not args.policy else []
    with progress_bar() as progress:
        log = log_from(args, progress)
        analysis = analyse(log, facts, goals, Options(excerpts=args.excerpts))
    report_problems(log)
    return evidence_of(analysis.report(facts, goals), requirements, facts.today)


def _fit_to_send(evidence: Evidence, required: list[str]) -> Evidence:
    requirements = list(dict.fromkeys(masked(str(each)) for each in evidence.requirements + required))
    return evidence._replace(requirements=requirements, items=without_credentials(evidence.items))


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
