"""`ctxpolicy lint`: will the API reject this request."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from ctxpolicy import rules
from ctxpolicy.cli.located import sarif, tally, text_lines
from ctxpolicy.cli.log_options import add_log_options, log_from, report_problems
from ctxpolicy.cli.options import add_facts_options, add_fix_options, facts_from, print_lines
from ctxpolicy.cli.progress import progress_bar
from ctxpolicy.cli.selection import add_selection_options, selection_from
from ctxpolicy.display import counted, json_text
from ctxpolicy.errors import CannotRun
from ctxpolicy.exchange import DEFAULT_API_VERSION, Exchange
from ctxpolicy.findings import Located
from ctxpolicy.jsonvalue import JsonObject
from ctxpolicy.readers import Log
from ctxpolicy.rewriting import exchange_diff, is_rewritable, rewrites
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


def run(args: Namespace) -> int:
    facts, wanted, fixing = facts_from(args), selection_from(args), args.fix or args.write or args.unsafe_fixes
    rows: list[JsonObject] = []
    found: list[Located] = []
    repairs: list[tuple[Exchange, Repair]] = []
    version_assumed = False
    with progress_bar() as progress:
        log = log_from(args, progress)
        for exchange in (each for each in log if each.request is not None):
            findings = list(filter(wanted, rules.check(exchange, facts)))
            version_assumed |= exchange.status is None and exchange.api_version == DEFAULT_API_VERSION
            row: JsonObject = {"id": exchange.id, "file": exchange.file, "line": exchange.line}
            if fixing and findings and (mended := repair(exchange, facts, args.unsafe_fixes, wanted)).fixed:
                repairs.append((exchange, mended))
                row["repaired"] = {"request": mended.exchange.request, "betas": mended.exchange.betas}
                if args.write and is_rewritable(exchange, log.files):
                    # A beta that the file does not hold is still the user's to send.
                    findings = mended.remaining + [f for f in mended.fixed if f.code == "beta_missing" and args.beta]
            rows.append(row | {"findings": [each.as_json() for each in findings]})
            found += [Located(exchange.file, exchange.line, each) for each in findings]
    if not rows:
        raise CannotRun("\n".join(["the input has no request bodies to check", *log.notes()]))
    written = _write(repairs, log) if args.write else []
    if args.format == "text":
        report_problems(log)
        print_lines([*text_lines(found), *_repair_lines(repairs), f"{counted(len(rows), 'request')}: {tally(found)}."])
        print_lines([_VERSION_NOTE] * (version_assumed and not args.api_version))
        print_lines(_next_step(found, args, bool(repairs), written))
    elif args.format == "sarif":
        report_problems(log)
        print(json_text(sarif(found)), end="")
    else:
        print(json_text({"requests": rows, "written": written, **log.as_json()}), end="")
    return int(any(located.finding.severity == "error" for located in found) or log.problem_count > 0)


def _write(repairs: list[tuple[Exchange, Repair]], log: Log) -> list[str]:
    pairs = [(before, mended.exchange) for before, mended in repairs if is_rewritable(before, log.files)]
    changed = list(rewrites(pairs))
    for rewrite in changed:
        rewrite.write()
    return [str(rewrite.path) for rewrite in changed]


def _repair_lines(repairs: list[tuple[Exchange, Repair]]) -> Iterator[str]:
    for before, mended in repairs:
        titles = dict.fromkeys(found.fix.title for found in mended.fixed if found.fix)
        yield from ("", f"Repair: {'; '.join(titles)}", *exchange_diff(before, mended.exchange), "")


def _next_step(found: list[Located], args: Namespace, has_repairs: bool, written: list[str]) -> Iterator[str]:
    fixes = [located.finding.fix for located in found if located.finding.fix]
    if written:
        yield f"Wrote {', '.join(written)}."
    elif has_repairs:
        yield "Nothing was written: " + ("recordings and headers are left alone." if args.write else "add --write.")
    elif any(fix.safe for fix in fixes):
        yield "--fix shows the repairs."
    if not args.unsafe_fixes and any(not fix.safe for fix in fixes):
        yield "--unsafe-fixes adds repairs that change what the model sees."
