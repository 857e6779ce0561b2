"""`lint` on a log: check each request, choose the repairs, and write them to the files that may take them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.exchange import DEFAULT_API_VERSION, Exchange
from ctxpolicy.core.findings import Finding, Located
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.outputs import Outputs
from ctxpolicy.facts import Facts
from ctxpolicy.readers import Log
from ctxpolicy.rewriting.converse import NO_CONVERSE_FORM, as_written, own_findings, own_repair, repair_body
from ctxpolicy.rewriting.request_files import RequestFiles
from ctxpolicy.rewriting.splices import rewrites
from ctxpolicy.rules.checker import RequestChecker
from ctxpolicy.rules.repair import Repair, repair
from ctxpolicy.traffic.history import Histories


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
    histories: Histories | None = None
    version_assumed = False
    formless: dict[str, str] = {}
    rebuilt: Counter[str] = Counter()
    for exchange in request_files.exchanges():
        if exchange.request is None:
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
        if histories is None and exchange.response is not None:
            histories = Histories(facts)
        breaks = histories.breaks(exchange) if histories else []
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
    if not requests and not log.has_tool_lists:
        raise CannotRun("\n".join(["the input has no request bodies to check", *log.notes()]))
    refused = formless | request_files.refusals(each.file for each in requests if each.repaired)
    return LintResult(requests, refused, request_files.without_bodies, version_assumed, rebuilt.total())
