"""`ctxpolicy explain`: the cause and the fix of an error of the API, or of one finding."""

import codecs
import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from difflib import get_close_matches

from ctxpolicy.analysis.explaining import ExplainedError, Place, explain
from ctxpolicy.api import open_log
from ctxpolicy.cli.log_options import add_assumptions, report_problems
from ctxpolicy.cli.options import add_facts_options, facts_from, print_lines, refuse_ignored
from ctxpolicy.core.display import counted, json_text, table, wrapped
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.findings import Located, catalogue
from ctxpolicy.core.packet import source_url
from ctxpolicy.wire.api_errors import recognise_error

_LONGEST_INPUT = 16 * 2**20
_LIKE_A_CODE = re.compile(r"[A-Za-z_][\w-]*")
_FOR_A_REQUEST = ("--provider", "--beta", "--api-version", "--assume-model", "--facts", "--date")


def add_arguments(parser: ArgumentParser) -> None:
    what = "the API's error, - for standard input, a finding's code or a cache cause; none lists the codes"
    parser.add_argument("words", nargs="*", metavar="ERROR|CODE", help=what)
    parser.add_argument("--request", metavar="FILE", help="the request that drew the error, or a log that holds it")
    add_assumptions(parser)
    add_facts_options(parser)


def run(args: Namespace) -> int:
    text = " ".join(args.words)
    if args.request is None:
        refuse_ignored(args, _FOR_A_REQUEST, "without --request")
    if not args.words or _is_code(text):
        refuse_ignored(args, ["--request"], "without an error's text")
        return _explain_code(text or None, args)
    if text == args.request == "-":
        raise CannotRun("standard input can hold the error or the request, not both")
    assumed = {"provider": args.provider, "api_version": args.api_version, "assume_model": args.assume_model}
    log = None if args.request is None else open_log([args.request], betas=args.beta, **assumed)
    told = explain(_standard_input() if text == "-" else text, log.as_written() if log else None, facts_from(args))
    if log:
        report_problems(log)
    if args.format == "json":
        print(json_text(told.as_json()), end="")
    else:
        print_lines([*_cause_lines(told), *(_place_lines(told, told.place) if told.place else ())])
    return int(told.code is None)


def _is_code(text: str) -> bool:
    """One word is a code, perhaps mistyped, unless it is an error such as `overloaded_error`."""
    return text in catalogue() or bool(_LIKE_A_CODE.fullmatch(text) and not recognise_error(text).code)


def _standard_input() -> str:
    if sys.stdin is None:
        raise CannotRun("standard input is closed; give the error as an argument")
    data = sys.stdin.buffer.read(_LONGEST_INPUT + 1)
    if len(data) > _LONGEST_INPUT:
        raise CannotRun("standard input is over 16 MB; give one error, or run `ctxpolicy audit` on a log")
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_wide else "utf-8-sig", "replace")


def _cause_lines(told: ExplainedError) -> Iterator[str]:
    place = f" at {told.path}" if told.path else ""
    if told.code is None:
        yield "This message is not known."
        if told.status:
            yield from wrapped(f"Status {told.status}. {told.status_meaning or 'The API documents no such status.'}")
        if told.path:
            yield f"It points to {told.path}."
        if not told.place:
            yield "--request FILE checks the request that drew it."
        return
    yield told.code + (f" (status {told.status})" if told.status else "") + place
    if told.basis == "type":
        yield "Only the error's type is known, not its message, which may say more."
    yield from wrapped(f"Cause: {told.reason}")
    yield from wrapped(f"Fix: {told.remedy}")
    yield from wrapped(told.note or "")
    yield f"Source: {told.url or told.source}"
    if told.other_codes:
        yield from wrapped(f"The text also holds: {', '.join(told.other_codes)}.")


def _place_lines(told: ExplainedError, place: Place) -> Iterator[str]:
    # It brings in the rules, which take longer to load than an answer without a request takes.
    from ctxpolicy.cli.located import text_lines

    yield ""
    yield from text_lines([Located(place.file, place.line, each) for each in place.findings])
    if not place.findings:
        where = f"{place.file}:{place.line}"
        if told.path and place.path == told.path:
            yield f"{where}: the message points to {place.path}; the rules find no such fault there."
        elif told.path:
            yield f"{where}: the request has no {told.path}" + (f", only {place.path}." if place.path else ".")
            yield "A library or a gateway may have changed it on the way."
        else:
            yield f"{where}: the message names no place, and the rules find no such fault."
    if place.other_errors:
        yield f"The request has {counted(len(place.other_errors), 'other error')}:"
        yield from text_lines([Located(place.file, place.line, each) for each in place.other_errors])


def _explain_code(code: str | None, args: Namespace) -> int:
    known = catalogue()
    if code is None:
        if args.format == "json":
            print(json_text({"codes": [entry._asdict() for entry in known.values()]}), end="")
        else:
            rows = [(entry.code, entry.family, entry.severity) for entry in known.values()]
            print_lines(table(("code", "family", "severity"), rows))
        return 0
    entry = known.get(code) or known.get(f"cache_{code}")
    if entry is None:
        close = get_close_matches(code, known, 3, 0.5)
        advice = f"try {', '.join(close)}" if close else "leave it out for a list"
        raise CannotRun(f"no such code: {code}; {advice}")
    url = source_url(entry.source)
    if args.format == "json":
        print(json_text(entry._asdict() | {"url": url}), end="")
    else:
        print_lines([f"{entry.code} ({entry.severity})", *wrapped(entry.reason), *wrapped(f"Fix: {entry.remedy}")])
        print_lines([f"Source: {url or entry.source}"])
    return 0
