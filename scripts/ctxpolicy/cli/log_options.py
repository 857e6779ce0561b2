"""The options of every command that reads logs, and how each reports what it could not read."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from ctxpolicy.core.display import plain
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.exchange import SDK_CLIENTS
from ctxpolicy.readers import Defaults, Filters, Log
from ctxpolicy.readers.source import STDIN
from ctxpolicy.readers.times import DAY_SECONDS, is_day_only, parse_time
from ctxpolicy.wire.bodies import beta_names
from ctxpolicy.wire.reading import Progress

LOG_OPTIONS = (
    *("--since", "--until", "--model", "--conversation"),
    *("--provider", "--beta", "--api-version", "--assume-model"),
)


def add_log_options(parser: ArgumentParser, metavar: str = "LOG", model_filter: str = "--model") -> None:
    parser.add_argument("paths", nargs="+", metavar=metavar, help="files, folders or .gz files; - for standard input")
    only = parser.add_argument_group("read only").add_argument
    only("--since", type=_start, metavar="TIME", help="from this day or ISO 8601 time; UTC unless it names a zone")
    only("--until", type=_end, metavar="TIME", help="through this day, or up to this time")
    only(
        model_filter,
        dest="model",
        action="append",
        metavar="ID",
        help="this model, or a pattern such as '*opus*'; repeatable",
    )
    only("--conversation", action="append", metavar="ID", help="this conversation, or a pattern; repeatable")
    assume = parser.add_argument_group("assume, where the input does not record it").add_argument
    assume("--provider", metavar="NAME", help=f"one of {', '.join(SDK_CLIENTS)}")
    assume("--beta", action="append", metavar="NAME", help="a beta header that is sent; repeatable; '' for none")
    assume("--api-version", metavar="VERSION", help="the anthropic-version header; default 2023-06-01")
    assume("--assume-model", metavar="ID", help="the model, for Bedrock and Vertex bodies, which name none")


def log_from(args: Namespace, progress: Progress | None = None) -> Log:
    if args.since is not None and args.until is not None and args.since >= args.until:
        raise CannotRun("--since must be earlier than --until")
    filters = Filters(args.since, args.until, tuple(args.model or ()), tuple(args.conversation or ()))
    betas = None if args.beta is None else beta_names(args.beta)
    return open_log(args.paths, filters, Defaults(args.provider, betas, args.api_version, args.assume_model), progress)


def open_log(
    paths: list[str], filters: Filters | None = None, defaults: Defaults | None = None, progress: Progress | None = None
) -> Log:
    if STDIN in paths and sys.stdin is None:
        raise CannotRun("standard input is closed; name a file in place of -")
    return Log(paths, filters, defaults, progress)


def report_problems(log: Log) -> None:
    """For text output. JSON output carries the same in the fields of `log.as_json()`."""
    for note in log.notes():
        print("ctxpolicy:", plain(note), file=sys.stderr)


def _start(text: str) -> float:
    time = parse_time(text)
    if time is None:
        raise ArgumentTypeError(f"{text!r} is not a day or time such as 2026-05-01 or 2026-05-01T12:00:00Z")
    return time


def _end(text: str) -> float:
    return _start(text) + (DAY_SECONDS if is_day_only(text) else 0)
