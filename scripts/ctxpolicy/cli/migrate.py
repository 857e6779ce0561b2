"""`ctxpolicy migrate`: move requests and source code to another model, API version or platform."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ctxpolicy.cli.located import UNSAFE_WITHHELD, repair_lines, sarif, tally, text_lines, unwritten_lines
from ctxpolicy.cli.log_options import open_log, report_problems
from ctxpolicy.cli.options import add_facts_options, add_fix_options, check_provider, facts_from, print_lines
from ctxpolicy.cli.selection import add_selection_options, selection_from
from ctxpolicy.cli.unchecked import unchecked_in
from ctxpolicy.core.display import counted, json_text, money, wrapped
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.findings import Located
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.outputs import Outputs
from ctxpolicy.core.own_files import is_migrated_trace, is_report_file
from ctxpolicy.facts import Facts
from ctxpolicy.migrate.target import Target, differences
from ctxpolicy.migrate.traffic import Moved, Traffic, held_files, trace_text
from ctxpolicy.rewriting.request_files import RequestFiles
from ctxpolicy.rewriting.splices import Rewrite, exchange_diff, rewrites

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


@dataclass
class _Migration:
    """`found` is what the move would draw, and `left` what remains once the files are rewritten.

    `refused` are the files that may never be rewritten, and `held` those that wait for a repair.
    """

    moved: list[Moved]
    models: set[str]
    unknown_models: list[str]
    refused: dict[str, str]
    found: list[Located] = field(default_factory=list)
    left: list[Located] = field(default_factory=list)
    request_files: set[str] = field(default_factory=set)
    request_rewrites: list[Rewrite] = field(default_factory=list)
    source_rewrites: list[Rewrite] = field(default_factory=list)
    held: dict[str, list[str]] = field(default_factory=dict)
    merged: list[str] = field(default_factory=list)
    calls: int = 0


def run(args: Namespace) -> int:
    facts, wanted = facts_from(args), selection_from(args)
    target = _target(args, facts)
    outputs = _outputs(args) if args.write or args.out else None
    files, logs = _sorted(args.paths, args.facts)
    traffic, log = Traffic(target, facts, args.unsafe_fixes, wanted), open_log(logs)
    request_files = RequestFiles(log)
    moved = list(traffic.move(request_files.exchanges())) if logs else []
    refused = request_files.refusals(log.files)
    migration = _Migration(moved, traffic.models, sorted(traffic.unknown_models), refused)
    _move_requests(migration, target, facts)
    if files:
        from ctxpolicy.migrate.tree import Tree

        tree = Tree(files, target, facts, args.unsafe_fixes, wanted, traffic.models)
        migration.found += tree.findings
        migration.left += tree.open
        migration.models |= tree.models
        migration.source_rewrites, migration.calls = tree.rewrites, tree.calls
    elif args.only and not (migration.models or migration.unknown_models):
        raise CannotRun(f"--from {', '.join(args.only)}: no request is for such a model")
    written = _write(migration, outputs, args, facts) if outputs else []
    unchecked = unchecked_in(log, request_files.without_bodies, wanted)
    known = sorted({facts.model(name).id for name in migration.models if name})
    result = {
        "changes": {name: list(differences(facts.model(name), facts.model(args.to or name))) for name in known},
        "totals": traffic.totals() | {"calls": migration.calls, "files": len(files)},
        "written": written,
    }
    if args.format == "json":
        print(json_text(result | _details(migration) | {"unchecked": unchecked._asdict()} | log.as_json()), end="")
    elif args.format == "sarif":
        report_problems(log)
        print(json_text(sarif(migration.found, [*unchecked.notes, *_unmoved_lines(migration, args)])), end="")
    else:
        report_problems(log)
        print_lines([*text_lines(migration.found), *_diffs(migration), *_summary(result, args.to)])
        print_lines([_outcome(migration, written, args, was_checked=bool(files or moved)), *unchecked.notes])
        print_lines(_next_steps(migration, args))
    in_refused = [each for each in migration.found if each.file in refused]
    standing = migration.left + in_refused if written else migration.found
    has_errors = any(each.finding.severity == "error" for each in standing)
    return int(has_errors or bool(migration.held) or log.problem_count > 0)


def _outputs(args: Namespace) -> Outputs:
    outputs = Outputs([*args.paths, args.facts])
    if args.out:
        outputs.claim(args.out, "an earlier output of `migrate --out`", is_migrated_trace)
        outputs.refuse_inside_inputs(args.out)
    return outputs


def _move_requests(migration: _Migration, target: Target, facts: Facts) -> None:
    unsent = [each for each in migration.moved if each.before.file not in migration.refused]
    migration.request_files = {each.before.file for each in unsent}
    migration.held = held_files(unsent, facts)
    for before, mended, _ in migration.moved:
        migration.found += [Located(before.file, before.line, one) for one in mended.found]
        left = mended.found if before.file in migration.held else mended.remaining
        migration.left += [Located(before.file, before.line, one) for one in left]
    pairs = ((each.before, each.repair.exchange) for each in unsent if each.before.file not in migration.held)
    migration.request_rewrites = list(rewrites(pairs))
    models = {facts.model_of(each.before).id for each in unsent}
    if target.model and not target.only and len(models) > 1:
        migration.merged = sorted(models)


def _write(migration: _Migration, outputs: Outputs, args: Namespace, facts: Facts) -> list[str]:
    """Gives the names of the files that were rewritten."""
    if args.out and not migration.moved:
        cause = "no request was moved" if migration.unknown_models else "the input has no request bodies"
        refusal = f"--out {args.out}: {cause}, so there is nothing to write there"
        raise CannotRun(". ".join([refusal, *map(_unknown_note, migration.unknown_models[:1])]))
    if args.write and migration.merged:
        raise CannotRun(_merging_note(migration.merged))
    if args.write:
        outputs.refuse_changed(map(Path, migration.request_files))
    changed = migration.request_rewrites + migration.source_rewrites if args.write else []
    copies = {args.out: trace_text(migration.moved, facts.today)} if args.out else {}
    outputs.write(copies, in_place={rewrite.path: rewrite.content() for rewrite in changed})
    return [str(rewrite.path) for rewrite in changed]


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


def _sorted(names: list[str], own_facts: Path | None) -> tuple[list[Path], list[str]]:
    """The parsers are needed for source only, so requests can be moved where nothing is installed."""
    try:
        from ctxpolicy.migrate.tree import sort_paths
    except ModuleNotFoundError:
        if all(name.endswith(_LOG_SUFFIXES) for name in names):
            return [], names
        raise
    files: list[Path] = []
    logs: list[str] = []
    for name in names:
        found, _ = sort_paths([name])
        # Reports and facts name models too, and are no settings of the application.
        own = [path for path in found if not (is_report_file(path) or (own_facts and path.samefile(own_facts)))]
        if own:
            files += own
        else:
            logs.append(name)
    return list(dict.fromkeys(files)), logs


def _details(migration: _Migration) -> JsonObject:
    unrepaired = {(each.file, each.line, each.finding.code, each.finding.path) for each in migration.left}
    diffs: dict[str, list[str]] = {str(each.path): [] for each in migration.request_rewrites}
    for before, mended, _ in migration.moved:
        # The file's own lines would show whole requests, credentials and all.
        if (name := str(Path(before.file))) in diffs:
            diffs[name] += exchange_diff(before, mended.exchange)
    return {
        "findings": [
            {
                "file": file,
                "line": line,
                **one.as_json(),
                "repaired": (file, line, one.code, one.path) not in unrepaired,
            }
            for file, line, one in migration.found
        ],
        "requests": [
            {
                "id": each.before.id,
                "tokens": dict(zip(("before", "after"), each.tokens, strict=True)),
                "repaired": each.repair.as_json(),
            }
            for each in migration.moved
        ],
        "diffs": diffs | {str(each.path): _source_diff(each) for each in migration.source_rewrites},
        "not_moved": migration.held,
        "not_written": migration.refused,
        "unknown_models": migration.unknown_models,
        "merged_models": migration.merged,
    }


def _source_diff(rewrite: Rewrite) -> list[str]:
    from ctxpolicy.migrate.shown import source_diff

    return source_diff(rewrite)


def _diffs(migration: _Migration) -> Iterator[str]:
    by_repairs = {tuple(found.code for found in each.repair.fixed): each for each in reversed(migration.moved)}
    for each in list(by_repairs.values())[:_DIFFS_SHOWN]:
        yield from ("", *repair_lines(each.before, each.repair))
    for rewrite in migration.source_rewrites:
        yield from ("", *_source_diff(rewrite))


def _outcome(migration: _Migration, written: list[str], args: Namespace, was_checked: bool) -> str:
    if not was_checked and migration.unknown_models:
        return "No request was moved."
    if not was_checked:
        return "The input has no request bodies, so what the move would break is not known."
    counts = f"Found {tally(migration.found)}. After the repairs: {tally(migration.left)}."
    if written:
        return f"{counts} Wrote them."
    if args.write:
        is_explained = migration.refused or migration.held or migration.left
        return f"{counts} No file was rewritten" + ("." if is_explained else ": none needs a change.")
    return f"{counts} Add --write to make them." if migration.request_rewrites or migration.source_rewrites else counts


def _unmoved_lines(migration: _Migration, args: Namespace) -> Iterator[str]:
    if args.write:
        yield from unwritten_lines(migration.refused)
    yield from map(_unknown_note, migration.unknown_models)
    for file, codes in migration.held.items():
        yield f"{file} is left as it is: moved, it would still draw {', '.join(codes)}."
    if migration.merged:
        yield _merging_note(migration.merged)


def _unknown_note(model: str) -> str:
    return f"Requests for {model:.80} are not moved: the facts do not know it. To move them, name it with --from."


def _merging_note(models: list[str]) -> str:
    return f"The requests are for {', '.join(models)}. Say which to move with --from ID, or --from '*' for all."


def _next_steps(migration: _Migration, args: Namespace) -> Iterator[str]:
    yield from _unmoved_lines(migration, args)
    if not args.unsafe_fixes and any(each.finding.fix and not each.finding.fix.safe for each in migration.left):
        yield UNSAFE_WITHHELD
    if args.out:
        yield f"Wrote {counted(len(migration.moved), 'request')} to {args.out}, without credentials."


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
