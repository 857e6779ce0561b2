"""`ctxpolicy migrate`: move requests and source code to another model, API version or platform."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from ctxpolicy.api import open_log
from ctxpolicy.cli.located import UNSAFE_WITHHELD, repair_lines, sarif, tally, text_lines, unwritten_lines
from ctxpolicy.cli.log_options import report_problems
from ctxpolicy.cli.options import add_facts_options, add_fix_options, check_provider, facts_from, print_lines
from ctxpolicy.cli.selection import add_selection_options, selection_from
from ctxpolicy.cli.unchecked import unchecked_in
from ctxpolicy.core.display import counted, json_text, money, wrapped
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.outputs import Outputs
from ctxpolicy.core.own_files import is_migrated_trace
from ctxpolicy.facts import Facts
from ctxpolicy.migrate.migration import Migration, merging_note, sources_and_logs, unknown_note
from ctxpolicy.migrate.target import Options, Target
from ctxpolicy.migrate.traffic import Totals

FORMATS = ("text", "json", "sarif")
_DIFFS_SHOWN = 2


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="requests, logs, source files or source trees")
    parser.add_argument("--to", metavar="MODEL", help="the model to move to")
    parser.add_argument("--provider", metavar="NAME", help="the platform to move to")
    parser.add_argument("--api-version", metavar="VERSION", help="the API version to move to")
    parser.add_argument("--from", dest="only", action="append", metavar="ID", help="move only this model, or pattern")
    parser.add_argument("--out", type=Path, metavar="FILE", help="write the repaired requests here as a trace")
    add_fix_options(parser)
    add_selection_options(parser)
    add_facts_options(parser)


def run(args: Namespace) -> int:
    facts, wanted = facts_from(args), selection_from(args)
    options = Options(_target(args, facts), facts, args.unsafe_fixes, wanted)
    outputs = _outputs(args) if args.write or args.out else None
    sources, logs = sources_and_logs(args.paths, args.facts)
    log = open_log(logs)
    migration = Migration(sources, log, options)
    if outputs:
        migration.write(outputs, in_place=args.write, trace=args.out)
    unchecked = unchecked_in(log, migration.without_bodies, wanted)
    if args.format == "json":
        print(json_text(migration.as_json() | {"unchecked": unchecked._asdict()} | log.as_json()), end="")
    elif args.format == "sarif":
        report_problems(log)
        print(json_text(sarif(migration.found, [*unchecked.notes, *_unmoved_lines(migration, args)])), end="")
    else:
        report_problems(log)
        print_lines([*text_lines(migration.found), *_diffs(migration), *_changes(migration, args.to)])
        print_lines(["", *_totals(migration.totals), _outcome(migration, args), *unchecked.notes])
        print_lines(_next_steps(migration, args))
    return int(migration.has_errors or log.problem_count > 0)


def _outputs(args: Namespace) -> Outputs:
    outputs = Outputs([*args.paths, args.facts])
    if args.out:
        outputs.claim(args.out, "an earlier output of `migrate --out`", is_migrated_trace)
        outputs.refuse_inside_inputs(args.out)
    return outputs


def _target(args: Namespace, facts: Facts) -> Target:
    if not (args.to or args.provider or args.api_version):
        raise CannotRun("say where to move: --to MODEL, --provider NAME or --api-version VERSION")
    if args.to and not facts.model(args.to).known:
        raise CannotRun(
            f"--to {args.to}: the facts do not know it; see `ctxpolicy models`, or describe it with --facts"
        )
    if args.provider:
        check_provider(args.provider, facts)
    return Target(args.to, args.provider, args.api_version, tuple(args.only or ()))


def _diffs(migration: Migration) -> Iterator[str]:
    """Of requests, one example for each set of repairs."""
    examples = {tuple(found.code for found in each.repair.fixed): each for each in reversed(migration.moved)}
    for each in list(examples.values())[:_DIFFS_SHOWN]:
        yield from ("", *repair_lines(each.before, each.repair))
    for lines in migration.source_diffs().values():
        yield from ("", *lines)


def _changes(migration: Migration, new_model: str | None) -> Iterator[str]:
    for name, changes in migration.changes.items():
        if changes:
            yield from ("", f"From {name} to {new_model}:")
        for change in changes:
            yield from wrapped(f"- {change}", 2)


def _totals(totals: Totals) -> Iterator[str]:
    if totals.requests:
        yield (
            f"{counted(totals.requests, 'request')}: {totals.tokens_before:,} input tokens become about "
            f"{totals.tokens_after:,}, and {money(totals.usd_before)} about {money(totals.usd_after)}."
        )
    if totals.unpriced_requests:
        yield f"Not in that cost: {counted(totals.unpriced_requests, 'request')} with no known price."
    if totals.cache_rewrite_usd:
        yield f"Conversations that go on must write their cache again, once: {money(totals.cache_rewrite_usd)}."
    if totals.files:
        yield f"{counted(totals.calls, 'call')} in {counted(totals.files, 'file')}."


def _outcome(migration: Migration, args: Namespace) -> str:
    if not (migration.totals.files or migration.moved):
        if migration.unknown_models:
            return "No request was moved."
        return "The input has no request bodies, so what the move would break is not known."
    if not migration.totals.files and all(each.before.is_rebuilt for each in migration.moved):
        return "The requests are rebuilt from telemetry, so what the move would break is not known."
    counts = f"Found {tally(migration.found)}. After the repairs: {tally(migration.left)}."
    if migration.written:
        return f"{counts} Wrote them."
    if args.write:
        is_explained = migration.refused or migration.held or migration.left
        return f"{counts} No file was rewritten" + ("." if is_explained else ": none needs a change.")
    return f"{counts} Add --write to make them." if migration.request_rewrites or migration.source_rewrites else counts


def _unmoved_lines(migration: Migration, args: Namespace) -> Iterator[str]:
    if args.write:
        yield from unwritten_lines(migration.refused)
    yield from map(unknown_note, migration.unknown_models)
    for file, codes in migration.held.items():
        yield f"{file} is left as it is: moved, it would still draw {', '.join(codes)}."
    if migration.merged_models:
        yield merging_note(migration.merged_models)


def _next_steps(migration: Migration, args: Namespace) -> Iterator[str]:
    yield from _unmoved_lines(migration, args)
    if not args.unsafe_fixes and any(each.finding.fix and not each.finding.fix.safe for each in migration.left):
        yield UNSAFE_WITHHELD
    if args.out:
        yield f"Wrote {counted(len(migration.moved), 'request')} to {args.out}, without credentials."
