"""`ctxpolicy explain`: one finding's reason, source and remedy."""

from argparse import ArgumentParser, Namespace
from difflib import get_close_matches

from ctxpolicy.cli.options import print_lines
from ctxpolicy.core.display import json_text, table, wrapped
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.findings import catalogue
from ctxpolicy.core.packet import source_url


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("code", nargs="?", metavar="CODE", help="a finding's code or a cache cause; none lists all")


def run(args: Namespace) -> int:
    known = catalogue()
    if args.code is None:
        if args.format == "json":
            print(json_text({"codes": [entry._asdict() for entry in known.values()]}), end="")
        else:
            rows = [(entry.code, entry.family, entry.severity) for entry in known.values()]
            print_lines(table(("code", "family", "severity"), rows))
        return 0
    entry = known.get(args.code) or known.get(f"cache_{args.code}")
    if entry is None:
        close = get_close_matches(args.code, known, 3, 0.5)
        advice = f"try {', '.join(close)}" if close else "leave it out for a list"
        raise CannotRun(f"no such code: {args.code}; {advice}")
    url = source_url(entry.source)
    if args.format == "json":
        print(json_text(entry._asdict() | {"url": url}), end="")
    else:
        print_lines([f"{entry.code} ({entry.severity})", *wrapped(entry.reason), *wrapped(f"Fix: {entry.remedy}")])
        print_lines([f"Source: {url or entry.source}"])
    return 0
