"""What several commands share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from datetime import date
from pathlib import Path

from ctxpolicy.core.display import plain
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.facts import Facts, load_facts


def add_facts_options(parser: ArgumentParser) -> None:
    parser.add_argument("--facts", type=Path, metavar="FILE", help="your own facts, laid over the shipped ones")
    parser.add_argument(
        "--date", type=date.fromisoformat, metavar="YYYY-MM-DD", help="the day to judge undated input at; default today"
    )


def add_fix_options(parser: ArgumentParser) -> None:
    parser.add_argument("--write", action="store_true", help="write the repairs to the files")
    parser.add_argument(
        "--unsafe-fixes", action="store_true", help="also make repairs that change the prompt, answer or bill"
    )


def check_provider(name: str, facts: Facts) -> None:
    if name not in facts.providers:
        raise CannotRun(f"--provider {name}: the platforms are {', '.join(facts.providers)}")


def refuse_ignored(args: Namespace, options: Iterable[str], why: str) -> None:
    """An option that has no effect would let the user believe that it had. Each must default to None or False."""
    values = {option: getattr(args, option.removeprefix("--").replace("-", "_")) for option in options}
    if given := [option for option, value in values.items() if value is not None and value is not False]:
        raise CannotRun(f"{', '.join(given)} would be ignored {why}")


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        print(plain(line))


def facts_from(args: Namespace) -> Facts:
    return load_facts(args.facts, args.date)
