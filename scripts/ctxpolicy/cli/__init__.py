"""The `ctxpolicy` command. Only the chosen command's module is imported, so each starts as fast as it can."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, TextIO

from ctxpolicy import __version__
from ctxpolicy.core.credentials import masked
from ctxpolicy.core.display import plain
from ctxpolicy.core.errors import CannotRun

COMMANDS = {
    "audit": "cost, cache misses with their causes, window use and continuity",
    "diff": "where and how two requests stop sharing a prefix",
    "lint": "will the API reject this request",
    "count": "input tokens and the window ledger",
    "plan": "the cheapest cache and reduction policy for this traffic",
    "proxy": "record or optimize any client's calls, behind a base URL",
    "run": "run a program through the proxy, and audit its calls",
    "migrate": "move requests and source code to another model, API version or platform",
    "validate": "judge a context policy",
    "drill": "put a policy through failures and breaches, against the simulated API",
    "review": "have a producer agent draft a policy and a verifier agent check it",
    "inspect": "use one of the producer's tools on a log or a source tree",
    "models": "the facts on each model",
    "explain": "the cause and the fix of an API error or of a finding",
}
COULD_NOT_RUN = 2
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    # A log's objects live long and form no cycles, so frequent collections would only walk them again and again.
    gc.set_threshold(200_000)
    return exit_status_of(lambda: _run(list(sys.argv[1:] if argv is None else argv)))


def exit_status_of(command: Callable[[], int]) -> int:
    """Runs a command, and turns whatever keeps it from running or printing into one line on standard error."""
    _prepare_streams()
    if sys.stdout is None:
        return _refuse("standard output is closed; to discard it, send it to /dev/null")
    try:
        try:
            return command()
        finally:
            sys.stdout.flush()
    except CannotRun as error:
        return _refuse(str(error))
    except ModuleNotFoundError as error:
        how = "with CTXPOLICY_EXTRA=cloud" if (error.name or "").startswith(("boto", "google")) else "without --bare"
        return _refuse(f"this needs the package {error.name}, which is not installed; run scripts/run.sh {how}")
    except BrokenPipeError:
        _discard(sys.stdout)
        return COULD_NOT_RUN
    except OSError as error:
        _discard(sys.stdout)
        return _refuse(f"{error.filename or 'input or output failed'}: {error.strerror or error}")
    except KeyboardInterrupt:
        return INTERRUPTED


def _prepare_streams() -> None:
    if sys.stderr is None:
        # Otherwise `print` would send the notes to standard output, into the middle of the JSON.
        sys.stderr = io.StringIO()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _discard(stream: TextIO) -> None:
    """Python flushes a stream again on exit. If that fails too, it prints a second error and changes the exit code."""
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class _Parser(argparse.ArgumentParser):
    def _print_message(self, message: str, file: Any = None) -> None:
        """The base class hides a failure to write, and repeats a mistyped argument that may be a key."""
        (file or sys.stderr).write(masked(message))


def _run(argv: list[str]) -> int:
    parser = _Parser(
        prog="ctxpolicy",
        description="Audit, plan and enforce the context policy of agents on the Claude Messages API.",
        epilog="Exit codes: 0 nothing blocks, 1 errors found or not approved, 2 could not run.",
    )
    parser.add_argument("--version", action="version", version=f"ctxpolicy {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, job in COMMANDS.items():
        command = commands.add_parser(name, help=job, description=job[0].upper() + job[1:] + ".")
        if argv[:1] == [name]:
            module = import_module(f"ctxpolicy.cli.{name}")
            command.add_argument("--format", choices=getattr(module, "FORMATS", ("text", "json")), default="text")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    status: int = args.run(args)
    return status


def _refuse(message: str) -> int:
    with suppress(OSError):
        print("ctxpolicy:", "\n".join(map(plain, message.split("\n"))), file=sys.stderr)
    _discard(sys.stderr)
    return COULD_NOT_RUN
