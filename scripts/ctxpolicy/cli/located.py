"""Findings with a file and a line, as text and as SARIF."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from urllib.parse import quote

from ctxpolicy import __version__
from ctxpolicy.core.display import counted, wrapped
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import SEVERITY_ORDER, Finding, Located, catalogue
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.packet import source_url
from ctxpolicy.rewriting.splices import exchange_diff
from ctxpolicy.rules.repair import Repair
from ctxpolicy.wire.converse_terms import converse_words

SHOWN_OF_A_CODE = 10
UNSAFE_WITHHELD = "The repairs marked unsafe are withheld; --unsafe-fixes adds them."
_LEVELS = {"error": "error", "warning": "warning", "gap": "note"}


def text_lines(found: Sequence[Located]) -> Iterator[str]:
    seen: Counter[str] = Counter()
    for file, line, each in sorted(found, key=lambda located: SEVERITY_ORDER.index(located.finding.severity)):
        seen[each.code] += 1
        if seen[each.code] <= SHOWN_OF_A_CODE:
            yield f"{file}:{line}: {each.severity} {each.code}" + (f" at {each.path}" if each.path else "")
            yield from wrapped(each.message, 2)
            if each.fix:
                yield from wrapped(f"Repair: {each.fix.text}", 2)
        if seen[each.code] == 1:
            yield from wrapped(f"Fix: {_remedy(each)}", 2)
    for code, number in seen.items():
        if number > SHOWN_OF_A_CODE:
            yield f"... and {number - SHOWN_OF_A_CODE:,} more {code}; --format json lists them all"


def _remedy(found: Finding) -> str:
    remedy = catalogue()[found.code].remedy
    return converse_words(remedy) if found.in_converse else remedy


def repair_lines(before: Exchange, mended: Repair) -> Iterator[str]:
    for fix in mended.applied:
        yield from wrapped(f"Repair: {fix.text}")
    yield from exchange_diff(before, mended.exchange)


def unwritten_lines(reasons: Mapping[str, str]) -> Iterator[str]:
    for file, reason in list(reasons.items())[:SHOWN_OF_A_CODE]:
        yield f"{file} is not rewritten: {reason}."
    if len(reasons) > SHOWN_OF_A_CODE:
        yield f"... and {len(reasons) - SHOWN_OF_A_CODE:,} more are not rewritten; --format json lists them all"


def tally(found: Sequence[Located]) -> str:
    counts = Counter(located.finding.severity for located in found)
    return ", ".join(counted(counts[severity], severity) for severity in SEVERITY_ORDER)


def sarif(found: Sequence[Located], notes: Sequence[str] = ()) -> JsonObject:
    rules = [_sarif_rule(code) for code in sorted({located.finding.code for located in found})]
    driver = {"name": "ctxpolicy", "version": __version__, "rules": rules}
    run: JsonObject = {"tool": {"driver": driver}, "results": list(map(_sarif_result, found))}
    if notes:
        told = [{"level": "warning", "message": {"text": note}} for note in notes]
        run["invocations"] = [{"executionSuccessful": True, "toolExecutionNotifications": told}]
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _sarif_rule(code: str) -> JsonObject:
    entry = catalogue()[code]
    link = {"helpUri": url} if (url := source_url(entry.source)) else {}
    return {"id": code, "shortDescription": {"text": entry.reason}, "help": {"text": entry.remedy}, **link}


def _sarif_result(located: Located) -> JsonObject:
    found, uri = located.finding, quote(PurePath(located.file).as_posix(), errors="replace")
    place = {"artifactLocation": {"uri": uri}, "region": {"startLine": max(located.line, 1)}}
    return {
        "ruleId": found.code,
        "level": _LEVELS[found.severity],
        "message": {"text": f"{found.path}: {found.message}" if found.path else found.message},
        **({"properties": {"fix": found.fix.as_json()}} if found.fix else {}),
        "locations": [{"physicalLocation": place}],
    }
