"""What several commands share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from datetime import date
from pathlib import Path

from ctxpolicy.display import plain
from ctxpolicy.errors import CannotRun
from ctxpolicy.facts import Facts, load_facts


def add_facts_options(parser: ArgumentParser) -> None:
    parser.add_argument("--facts", type=Path, metavar="FILE", help="your own facts, laid over the shipped ones")
    parser.add_argument(
        "--date", type=date.fromisoformat, metavar="YYYY-MM-DD", help="the day to judge undated input at; default today"
    )


def add_fix_options(parser: ArgumentParser) -> None:
    parser.add_argument("--write", action="store_true", help="write the repairs to the files")
    parser.add_argument("--unsafe-fixes", action="store_true", help="also make repairs that change what the model sees")


def check_provider(name: str, facts: Facts) -> None:
    if name not in facts.providers:
        raise CannotRun(f"--provider {name}: the platforms are {', '.join(facts.providers)}")


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        print(plain(line))


def facts_from(args: Namespace) -> Facts:
    return load_facts(args.facts, args.date)
