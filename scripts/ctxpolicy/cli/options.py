"""Options that several commands share."""

from argparse import ArgumentParser, Namespace
from datetime import date
from pathlib import Path

from ctxpolicy.facts import Facts, load_facts


def add_facts_options(parser: ArgumentParser) -> None:
    parser.add_argument("--facts", type=Path, metavar="FILE", help="your own facts, laid over the shipped ones")
    parser.add_argument(
        "--date", type=date.fromisoformat, metavar="YYYY-MM-DD", help="the day to judge undated input at; default today"
    )


def facts_from(args: Namespace) -> Facts:
    return load_facts(args.facts, args.date)
