"""`ctxpolicy lint`: will the API reject this request."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ctxpolicy import rules
from ctxpolicy.cli.located import UNSAFE_WITHHELD, repair_lines, sarif, tally, text_lines, unwritten_lines
from ctxpolicy.cli.log_options import add_log_options, log_from, report_problems
from ctxpolicy.cli.options import add_facts_options, add_fix_options, facts_from, print_lines
from ctxpolicy.cli.progress import progress_bar
from ctxpolicy.cli.selection import add_selection_options, selection_from
from ctxpolicy.cli.unchecked import unchecked_in
from ctxpolicy.core.display import counted, json_text
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.exchange import DEFAULT_API_VERSION, Exchange
from ctxpolicy.core.findings import Finding, Located
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.outputs import Outputs
from ctxpolicy.rewriting.request_files import RequestFiles
from ctxpolicy.rewriting.splices import rewrites
from ctxpolicy.rules.repair import Repair, repair

FORMATS = ("text", "json", "sarif")
_VERSION_NOTE = (
    f"Judged under API version {DEFAULT_API_VERSION}. SDK 2.x sends a stricter one: --api-version 2026-10-21."
)


def add_arguments(parser: ArgumentParser) -> None:
    add_log_options(parser, "FILE")
    parser.add_argument("--fix", action="store_true", help="show the repairs as a diff")
    add_fix_options(parser)
    add_selection_options(parser)
    add_facts_options(parser)


class _Checked(NamedTuple):
    """`repair` is None where none was asked for or made. The exchange is kept only with one, to spare memory."""

    id: str
    file: str
    line: int
    findings: list[Finding]
    repair: tuple[Exchange, Repair] | None

    def as_json(self) -> JsonObject:
        repaired = {"repaired": self.repair[1].as_json()} if self.repair else {}
        findings = [each.as_json() for each in self.findings]
        return {"id": self.id, "file": self.file, "line": self.line, **repaired, "findings": findings}


def run(args: Namespace) -> int:
    facts, wanted, fixing = facts_from(args), selection_from(args), args.fix or args.write or args.unsafe_fixes
    outputs = Outputs(args.paths) if args.write else None
    checked: list[_Checked] = []
    version_assumed = False
    with progress_bar() as progress:
        log = log_from(args, progress)
        request_files = RequestFiles(log)
        for exchange in (each for each in request_files.exchanges() if each.request is not None):
            findings = list(filter(wanted, rules.check(exchange, facts)))
            version_assumed |= exchange.status is None and exchange.api_version == DEFAULT_API_VERSION
            mended = repair(exchange, facts, args.unsafe_fixes, wanted) if fixing and findings else None
            made = (exchange, mended) if mended and mended.fixed else None
            checked.append(_Checked(exchange.id, exchange.file, exchange.line, findings, made))
    if not checked:
        raise CannotRun("\n".join(["the input has no request bodies to check", *log.notes()]))
    repairs = [each.repair for each in checked if each.repair]
    refused = request_files.refusals(before.file for before, _ in repairs)
    writable = [(before, mended.exchange) for before, mended in repairs if before.file not in refused]
    written = _write(writable, outputs) if outputs else []
    checked = [_once_written(each, bool(args.beta)) if each.file in written else each for each in checked]
    found = [Located(each.file, each.line, one) for each in checked for one in each.findings]
    unchecked = unchecked_in(log, request_files.without_bodies, wanted)
    if args.format == "text":
        report_problems(log)
        print_lines([*text_lines(found), *_repair_lines(repairs)])
        print_lines([f"{counted(len(checked), 'request')}: {tally(found)}.", *unchecked.notes])
        if version_assumed and not args.api_version:
            print_lines([_VERSION_NOTE])
        print_lines([*unwritten_lines(refused), *_next_step(found, args, bool(writable), written, bool(refused))])
    elif args.format == "sarif":
        report_problems(log)
        print(json_text(sarif(found, [*unchecked.notes, *unwritten_lines(refused)])), end="")
    else:
        result = {"requests": [each.as_json() for each in checked], "written": written, "not_written": refused}
        print(json_text(result | {"unchecked": unchecked._asdict()} | log.as_json()), end="")
    return int(any(located.finding.severity == "error" for located in found) or log.problem_count > 0)


def _write(pairs: list[tuple[Exchange, Exchange]], outputs: Outputs) -> list[str]:
    outputs.refuse_changed({Path(before.file) for before, _ in pairs})
    changed = {rewrite.path: rewrite.content() for rewrite in rewrites(pairs)}
    outputs.write({}, in_place=changed)
    return list(dict.fromkeys(before.file for before, _ in pairs if Path(before.file) in changed))


def _once_written(checked: _Checked, betas_are_assumed: bool) -> _Checked:
    if checked.repair is None:
        return checked
    _, mended = checked.repair
    # A beta that the file does not hold is still the user's to send.
    unsent = [found for found in mended.fixed if found.code == "beta_missing" and betas_are_assumed]
    return checked._replace(findings=mended.remaining + unsent)


def _repair_lines(repairs: list[tuple[Exchange, Repair]]) -> Iterator[str]:
    for before, mended in repairs:
        yield from ("", *repair_lines(before, mended), "")


def _next_step(
    found: list[Located], args: Namespace, can_write: bool, written: list[str], was_refused: bool
) -> Iterator[str]:
    fixes = [located.finding.fix for located in found if located.finding.fix]
    if written:
        yield f"Wrote {', '.join(written)}."
    elif can_write:
        yield "Nothing was written: " + ("the repairs are to headers." if args.write else "add --write.")
    elif was_refused:
        yield "Nothing was written."
    elif args.write:
        yield "Nothing was written: there is no repair to make."
    elif any(fix.safe for fix in fixes):
        yield "--fix shows the repairs."
    if not args.unsafe_fixes and any(not fix.safe for fix in fixes):
        yield UNSAFE_WITHHELD
