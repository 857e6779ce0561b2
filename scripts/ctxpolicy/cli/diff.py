"""`ctxpolicy diff`: where two requests stop sharing a prefix."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from ctxpolicy.api import open_log
from ctxpolicy.cache.simulator import Simulator
from ctxpolicy.cli.log_options import report_problems
from ctxpolicy.cli.options import add_facts_options, facts_from, print_lines
from ctxpolicy.core.display import json_text, wrapped
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import catalogue
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.prompt.changes import Change, cacheable_parts, changes
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.wire.converse_terms import own_path, own_words

_REBUILT = "A request is rebuilt from telemetry, so a change in what the log left out cannot be seen."


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("earlier", metavar="A", help="the earlier request: a file, or FILE:LINE or FILE#N in a log")
    parser.add_argument("later", metavar="B", help="the later request")
    add_facts_options(parser)


def run(args: Namespace) -> int:
    simulator = Simulator(facts_from(args))
    (earlier, old), (later, new) = _request(args.earlier, simulator), _request(args.later, simulator)
    is_rebuilt, converse = earlier.is_rebuilt or later.is_rebuilt, later.converse
    found = changes(old, new, simulator.digests.texts)
    parts = cacheable_parts(old, new, found)
    found = [
        each._replace(path=own_path(each.path, converse), detail=own_words(each.detail, converse)) for each in found
    ]
    shared = new.sizes[parts - 1] if parts else 0
    if args.format == "json":
        listed = list(map(_as_json, found))
        document: JsonObject = {"shared_tokens": shared, "tokens": [old.total, new.total], "changes": listed}
        print(json_text(document | ({"notes": [_REBUILT]} if is_rebuilt else {})), end="")
    else:
        same = f"Nothing differs that the {'log shows' if is_rebuilt else 'cache sees'}: one is a prefix of the other."
        verdict = f"They part at {found[0].path}." if found else same
        print_lines([verdict, f"Shared: about {shared:,} of {new.total:,} tokens."])
        print_lines(line for change in found for line in _lines(change, converse))
        print_lines(["", _REBUILT] if is_rebuilt else [])
    return 0


def _request(name: str, simulator: Simulator) -> tuple[Exchange, Prompt]:
    file, _, line = name.rpartition(":")
    wanted = int(line) if file and line.isdecimal() else None
    path, _, place = name.rpartition("#")
    # Several calls may share a line, as spans do, so one can also be named by its place in the file.
    number = int(place) if path and place.isdecimal() and not Path(name).exists() else None
    log = open_log([path if number else name if wanted is None else file])
    matching = (each for each in log.as_written() if each.params and wanted in (None, each.line))
    exchange = next(islice(matching, (number or 1) - 1, None), None)
    is_one_of_many = not number and next(matching, None)
    report_problems(log)
    if is_one_of_many:
        ways = f"{name}:LINE or {name}#N" if wanted is None else f"{file}#N, the Nth in the file"
        raise CannotRun(f"{name}: holds several requests; name one as {ways}")
    prompt = simulator.prompt(replace(exchange, workspace=None)) if exchange else None
    if exchange is None or prompt is None:
        raise CannotRun(f"{name}: no whole request here to compare")
    return exchange, prompt


def _as_json(change: Change) -> JsonObject:
    before, after = change.quotes
    fields = {key: value for key, value in change._asdict().items() if key not in ("at", "texts")}
    return fields | {"before": before, "after": after}


def _lines(change: Change, converse: JsonObject | None) -> Iterator[str]:
    character = "" if change.offset is None else f", character {change.offset:,}"
    yield from ("", f"{change.cause} at {change.path}{character}", f"  {change.detail}")
    if change.offset is not None:
        before, after = change.quotes
        yield from (f"  - {before}", f"  + {after}")
    yield from wrapped(f"Fix: {own_words(catalogue()[change.cause.code].remedy, converse)}", 2)
