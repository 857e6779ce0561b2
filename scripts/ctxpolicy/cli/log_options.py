"""The options of every command that reads logs, and how each reports what it could not read."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ctxpolicy.api import LogOptions, open_log, period_edge
from ctxpolicy.core.display import plain
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.exchange import SDK_CLIENTS
from ctxpolicy.wire.reading import Progress

if TYPE_CHECKING:
    from ctxpolicy.readers import Log

LOG_OPTIONS = (
    *("--since", "--until", "--model", "--conversation"),
    *("--provider", "--beta", "--api-version", "--assume-model"),
)


def add_log_options(
    parser: ArgumentParser, metavar: str = "LOG", model_filter: str = "--model", required: bool = True
) -> None:
    paths_help = "files, folders or .gz files; - for standard input"
    parser.add_argument("paths", nargs="+" if required else "*", metavar=metavar, help=paths_help)
    add_log_filters(parser, model_filter)


def add_log_filters(parser: ArgumentParser, model_filter: str = "--model") -> None:
    only = parser.add_argument_group("read only").add_argument
    only("--since", type=_time, metavar="TIME", help="from this day or ISO 8601 time; UTC unless it names a zone")
    only("--until", type=_time, metavar="TIME", help="through this day, or up to this time")
    model_help = "this model, or a pattern such as '*opus*'; repeatable"
    only(model_filter, dest="model", action="append", metavar="ID", help=model_help)
    only("--conversation", action="append", metavar="ID", help="this conversation, or a pattern; repeatable")
    add_assumptions(parser)


def add_assumptions(parser: ArgumentParser) -> None:
    assume = parser.add_argument_group("assume, where the input does not record it").add_argument
    assume("--provider", metavar="NAME", help=f"one of {', '.join(SDK_CLIENTS)}")
    assume("--beta", action="append", metavar="NAME", help="a beta header that is sent; repeatable; '' for none")
    assume("--api-version", metavar="VERSION", help="the anthropic-version header; default 2023-06-01")
    assume("--assume-model", metavar="ID", help="the model, for Bedrock and Vertex bodies, which name none")


def log_keywords(args: Namespace, progress: Progress | None = None) -> LogOptions:
    return LogOptions(
        since=args.since,
        until=args.until,
        models=args.model,
        conversations=args.conversation,
        provider=args.provider,
        betas=args.beta,
        api_version=args.api_version,
        assume_model=args.assume_model,
        progress=progress,
    )


def log_from(args: Namespace, progress: Progress | None = None) -> "Log":
    return open_log(args.paths, **log_keywords(args, progress))


def report_problems(log: "Log") -> None:
    print_notes(log.notes())


def print_notes(notes: Iterable[str]) -> None:
    """For text output. JSON output carries the same in `problems`, `skipped` and `warnings`."""
    for note in notes:
        print("ctxpolicy:", plain(note), file=sys.stderr)


def _time(text: str) -> str:
    try:
        period_edge(text)
    except CannotRun as error:
        raise ArgumentTypeError(str(error)) from None
    return text
