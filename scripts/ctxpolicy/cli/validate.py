"""`ctxpolicy validate`: judge a context policy."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ctxpolicy.cli.options import add_facts_options, facts_from
from ctxpolicy.core.display import counted, json_text, plain
from ctxpolicy.core.findings import catalogue
from ctxpolicy.policy.document import opened
from ctxpolicy.policy.migration import migrated
from ctxpolicy.policy.stated import standing_assumptions
from ctxpolicy.policy.validator import Verdict, read_policy, validate

_FINDINGS_SHOWN = 20


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("policy", type=Path, metavar="POLICY", help="a policy.json, as `audit --out` writes it")
    add_facts_options(parser)


def run(args: Namespace) -> int:
    facts = facts_from(args)
    document = read_policy(args.policy)
    verdict = validate(document, facts)
    if args.format == "json":
        print(json_text({"date": facts.today.isoformat(), **verdict.as_json()}), end="")
    else:
        print(f"{plain(args.policy)}: {verdict.summary}", *map(plain, _details(verdict)), sep="\n")
        views = () if verdict.errors else opened(migrated(document)).views.values()
        if assumptions := sum(len(standing_assumptions(view)) for view in views):
            print(f"\nIt rests on {counted(assumptions, 'assumption')}, listed in the file.")
    return 0 if verdict.decision == "approved" else 1


def _details(verdict: Verdict) -> list[str]:
    lines, explained = [], set()
    for found in verdict.findings[:_FINDINGS_SHOWN]:
        lines += ["", f"{found.severity} {found.code} at {found.path or 'the top level'}", f"  {found.message}"]
        if found.code not in explained:
            explained.add(found.code)
            lines.append(f"  Remedy: {catalogue()[found.code].remedy}")
    if (hidden := len(verdict.findings) - _FINDINGS_SHOWN) > 0:
        lines += ["", f"... and {hidden:,} more; --format json lists them all"]
    return lines
