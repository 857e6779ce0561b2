"""`ctxpolicy migrate`: move requests and source code to another model, API version or platform."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from ctxpolicy.cli.located import sarif, tally, text_lines
from ctxpolicy.cli.log_options import report_problems
from ctxpolicy.cli.options import add_facts_options, add_fix_options, check_provider, facts_from, print_lines
from ctxpolicy.cli.selection import add_selection_options, selection_from
from ctxpolicy.display import counted, json_text, money, wrapped
from ctxpolicy.errors import CannotRun
from ctxpolicy.facts import Facts
from ctxpolicy.files import write_atomic
from ctxpolicy.findings import Located
from ctxpolicy.jsonvalue import JsonObject
from ctxpolicy.migrate.target import Target, differences
from ctxpolicy.migrate.traffic import Moved, Traffic, as_sent_today
from ctxpolicy.readers import Log, trace_line
from ctxpolicy.rewriting import Rewrite, diff_lines, exchange_diff, is_rewritable, rewrites

FORMATS = ("text", "json", "sarif")
_DIFFS_SHOWN = 2
_LOG_SUFFIXES = (".jsonl", ".ndjson", ".gz", ".har", ".json")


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
    target = _target(args, facts)
    files, logs = _sorted(args.paths)
    traffic, log = Traffic(target, facts, args.unsafe_fixes, wanted), Log(logs)
    moved = list(traffic.move(iter(log))) if logs else []
    found = [Located(each.before.file, each.before.line, one) for each in moved for one in each.repair.found]
    pairs = [(each.before, each.repair.exchange) for each in moved if is_rewritable(each.before, log.files)]
    changed, models, calls = list(rewrites(pairs)), traffic.models, 0
    left = [Located(each.before.file, each.before.line, one) for each in moved for one in each.repair.remaining]
    if files:
        from ctxpolicy.migrate.tree import Tree

        tree = Tree(files, target, facts, args.unsafe_fixes, wanted)
        found, left, changed = found + tree.findings, left + tree.open, changed + tree.rewrites
        models, calls = models | tree.models, tree.calls
    for rewrite in changed if args.write else ():
        rewrite.write()
    if args.out:
        write_atomic(args.out, "".join(map(trace_line, as_sent_today(moved, facts.today))))
    known = sorted({facts.model(name).id for name in models if name})
    result = {
        "changes": {name: list(differences(facts.model(name), facts.model(args.to or name))) for name in known},
        "totals": traffic.totals() | {"calls": calls, "files": len(files)},
        "written": [str(rewrite.path) for rewrite in changed] * args.write,
    }
    if args.format == "json":
        print(json_text(result | _details(moved, found, left, changed) | log.as_json()), end="")
    elif args.format == "sarif":
        print(json_text(sarif(found)), end="")
    else:
        report_problems(log)
        print_lines([*text_lines(found), *_diffs(moved, changed, set(map(str, files))), *_summary(result, args.to)])
        how = "Wrote them." if result["written"] else "Add --write to make them." if changed else ""
        print_lines([f"Found {tally(found)}. After the repairs: {tally(left)}. {how}".strip()])
    return int(any(each.finding.severity == "error" for each in (left if result["written"] else found)))


def _target(args: Namespace, facts: Facts) -> Target:
    if not (args.to or args.provider or args.api_version):
        raise CannotRun("say where to move: --to MODEL, --provider NAME or --api-version VERSION")
    if args.to and not facts.model(args.to).known:
        raise CannotRun(
            f"--to {args.to}: the facts do not know it; see `ctxpolicy models`, or describe it with --facts"
        )
    if args.provider:
        check_provider(args.provider, facts)
    if args.out and args.out.resolve() in (Path(name).resolve() for name in args.paths):
        raise CannotRun(f"--out {args.out}: this is also an input; name another file")
    return Target(args.to, args.provider, args.api_version, tuple(args.only or ()))


def _sorted(names: list[str]) -> tuple[list[Path], list[str]]:
    """The parsers are needed for source only, so requests can be moved where nothing is installed."""
    try:
        from ctxpolicy.migrate.tree import sort_paths
    except ModuleNotFoundError:
        if all(name.endswith(_LOG_SUFFIXES) for name in names):
            return [], names
        raise
    return sort_paths(names)


def _details(moved: list[Moved], found: list[Located], left: list[Located], changed: list[Rewrite]) -> JsonObject:
    unrepaired = {(each.file, each.line, each.finding.code, each.finding.path) for each in left}
    return {
        "findings": [
            {
                "file": file,
                "line": line,
                **one.as_json(),
                "repaired": (file, line, one.code, one.path) not in unrepaired,
            }
            for file, line, one in found
        ],
        "requests": [
            {
                "id": each.before.id,
                "tokens": dict(zip(("before", "after"), each.tokens, strict=True)),
                "repaired": {"request": each.repair.exchange.request, "betas": each.repair.exchange.betas},
            }
            for each in moved
        ],
        "diffs": {str(each.path): diff_lines(str(each.path), each.before, each.after) for each in changed},
    }


def _diffs(moved: list[Moved], changed: list[Rewrite], sources: set[str]) -> Iterator[str]:
    by_repairs = {tuple(found.code for found in each.repair.fixed): each for each in reversed(moved)}
    for each in list(by_repairs.values())[:_DIFFS_SHOWN]:
        yield from ("", *exchange_diff(each.before, each.repair.exchange))
    for rewrite in (each for each in changed if str(each.path) in sources):
        yield from ("", *diff_lines(str(rewrite.path), rewrite.before, rewrite.after))


def _summary(result: JsonObject, to: str | None) -> Iterator[str]:
    totals = result["totals"]
    for name, changes in result["changes"].items():
        if changes:
            yield from (
                "",
                f"From {name} to {to}:",
                *(line for change in changes for line in wrapped(f"- {change}", 2)),
            )
    yield ""
    if totals["requests"]:
        tokens, usd = totals["input_tokens"], totals["usd"]
        yield (
            f"{counted(totals['requests'], 'request')}: {tokens['before']:,} input tokens become about "
            f"{tokens['after']:,}, and {money(usd['before'])} about {money(usd['after'])}."
        )
    if totals["unpriced_requests"]:
        yield f"Not in that cost: {counted(totals['unpriced_requests'], 'request')} with no known price."
    if totals["cache_rewrite_usd"]:
        yield f"Conversations that go on must write their cache again, once: {money(totals['cache_rewrite_usd'])}."
    if totals["files"]:
        yield f"{counted(totals['calls'], 'SDK call')} in {counted(totals['files'], 'file')}."
