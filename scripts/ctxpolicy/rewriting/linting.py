"""`lint` on a log: check each request, choose the repairs, and write them to the files that may take them."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.exchange import DEFAULT_API_VERSION, UNLISTED, Exchange
from ctxpolicy.core.findings import Finding, Located, catalogue, finding
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.outputs import Outputs
from ctxpolicy.facts import Facts
from ctxpolicy.readers import Log
from ctxpolicy.rewriting.converse import NO_CONVERSE_FORM, as_written, own_findings, own_repair, repair_body
from ctxpolicy.rewriting.request_files import RequestFiles
from ctxpolicy.rewriting.splices import rewrites
from ctxpolicy.rules.checker import RequestChecker
from ctxpolicy.rules.repair import Repair, repair

if TYPE_CHECKING:
    from ctxpolicy.traffic.history import Histories

_REJECTED = (400, 413)


class Repaired(NamedTuple):
    before: Exchange
    repair: Repair


@dataclass
class CheckedRequest:
    """`repaired` is None where no repair was asked for or made. A body is kept only with one, to spare memory."""

    id: str
    file: str
    line: int
    findings: list[Finding]
    repaired: Repaired | None = None
    has_body: bool = True

    def as_json(self) -> JsonObject:
        repaired = {"repaired": self.repaired.repair.as_json()} if self.repaired else {}
        findings = [each.as_json() for each in self.findings]
        return {"id": self.id, "file": self.file, "line": self.line, **repaired, "findings": findings}


@dataclass
class LintResult:
    """`refused` gives the reason for each file that has repairs and may not be rewritten."""

    requests: list[CheckedRequest]
    refused: dict[str, str]
    without_bodies: int
    version_assumed: bool
    # How many of `requests` are rebuilt from telemetry. Only the first in each file has the gap that says so.
    rebuilt: int = 0

    @property
    def findings(self) -> list[Located]:
        return [Located(each.file, each.line, found) for each in self.requests for found in each.findings]

    @property
    def repairs(self) -> list[Repaired]:
        return [each.repaired for each in self.requests if each.repaired]

    @property
    def writable(self) -> list[Repaired]:
        return [each for each in self.repairs if each.before.file not in self.refused]

    def write(self, outputs: Outputs, betas_are_assumed: bool) -> list[str]:
        """Gives the names of the files that changed. Their requests keep only the findings that still stand."""
        files = dict.fromkeys(each.before.file for each in self.writable)
        outputs.refuse_changed(set(map(Path, files)))
        pairs = ((each.before, each.repair.exchange) for each in self.writable)
        changed = {rewrite.path: rewrite.content() for rewrite in rewrites(pairs)}
        outputs.write({}, in_place=changed)
        for request in self.requests:
            if request.repaired and Path(request.file) in changed:
                mended = request.repaired.repair
                # A beta that the file does not hold is still the user's to send.
                unsent = [found for found in mended.fixed if found.code == "beta_missing" and betas_are_assumed]
                request.findings = mended.remaining + unsent
        return [file for file in files if Path(file) in changed]


def lint_log(
    log: Log, facts: Facts, wanted: Callable[[Finding], bool], *, fix: bool = False, unsafe: bool = False
) -> LintResult:
    """Writes nothing. With `fix` it works out the safe repairs, and with `unsafe` the others too."""
    checker, request_files = RequestChecker(facts), RequestFiles(log)
    requests: list[CheckedRequest] = []
    histories, has_replies = cache(partial(_histories, facts)), False
    version_assumed = False
    formless: dict[str, str] = {}
    rebuilt: Counter[str] = Counter()
    files_without_bodies: set[str] = set()
    for exchange in request_files.exchanges():
        if exchange.request is None:
            if found := list(filter(wanted, _without_body(exchange, histories(), files_without_bodies))):
                requests.append(CheckedRequest(exchange.id, exchange.file, exchange.line, found, has_body=False))
            continue
        if exchange.is_rebuilt:
            gaps = [] if rebuilt[exchange.file] else list(filter(wanted, checker.check(exchange)))
            rebuilt[exchange.file] += 1
            requests.append(CheckedRequest(exchange.id, exchange.file, exchange.line, gaps))
            continue
        # Converse has no API version to choose.
        version_assumed |= (
            not exchange.converse and exchange.status is None and exchange.api_version == DEFAULT_API_VERSION
        )
        findings = list(filter(wanted, checker.check(exchange)))
        # Requests that were never sent need not be the turns of a conversation.
        has_replies |= exchange.response is not None
        breaks = histories().breaks(exchange) if has_replies else []
        shown = list(filter(wanted, own_findings(findings + breaks, exchange.converse)))
        requests.append(CheckedRequest(exchange.id, exchange.file, exchange.line, shown))
        if not fix:
            continue
        start, in_body = repair_body(exchange, unsafe, wanted)
        mended = repair(start, facts, unsafe, wanted, findings=None if in_body else findings)
        if mended.fixed or in_body:
            if own := own_repair(start, mended):
                remaining = list(filter(wanted, own_findings(mended.remaining, own.exchange.converse)))
                own = own._replace(fixed=in_body + own.fixed, remaining=remaining)
                requests[-1].repaired = Repaired(as_written(exchange), own)
            else:
                formless[exchange.file] = NO_CONVERSE_FORM
    if not (requests or files_without_bodies or log.has_tool_lists):
        raise CannotRun("\n".join(["the input has no request bodies to check", *log.notes()]))
    refused = formless | request_files.refusals(each.file for each in requests if each.repaired)
    return LintResult(requests, refused, request_files.without_bodies, version_assumed, rebuilt.total())


def _histories(facts: Facts) -> "Histories":
    """Loaded late, since a file of requests that were never sent has none."""
    from ctxpolicy.traffic.history import Histories

    return Histories(facts)


def _without_body(exchange: Exchange, histories: "Histories", files_told: set[str]) -> Iterator[Finding]:
    """What the reply and the fingerprint show, and once a file the gap for the rest."""
    if exchange.endpoint == UNLISTED:
        return
    yield from _recorded_rejection(exchange)
    yield from histories.breaks(exchange)
    if exchange.file not in files_told:
        files_told.add(exchange.file)
        yield finding("request_not_logged", "", catalogue()["request_not_logged"].reason)


def _recorded_rejection(exchange: Exchange) -> Iterator[Finding]:
    """Why a request without a body was rejected: as the guard's rules saw it then, or else as the API said."""
    # A later release may have written a code that this one lacks.
    if faults := [(code, path) for code, path in exchange.faults or () if code in catalogue()]:
        yield from (finding(code, path, catalogue()[code].reason, severity="error") for code, path in faults)
    elif exchange.status in _REJECTED:
        from ctxpolicy.wire.api_errors import recognise_response

        error = recognise_response(exchange.response)
        reason = catalogue()[error.code].reason if error.code else "The log does not show why."
        message = f"The API answered {exchange.status}. {reason}"
        yield finding(error.code or "request_failed", error.path, message, severity="error")
