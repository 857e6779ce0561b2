"""A review from its evidence to its files, against the API or a cassette."""

from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from ctxpolicy.analysis.report.folder import ReportFolder, Written, policy_digest
from ctxpolicy.core.display import json_text
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.facts import load_facts
from ctxpolicy.live.client import NoCredentials, make_client
from ctxpolicy.review import cassette
from ctxpolicy.review.caller import RETRIES, Caller, CallOptions
from ctxpolicy.review.evidence import EVIDENCE_FILE, Evidence
from ctxpolicy.review.loop import Outcome, Review


class Reviewed(NamedTuple):
    """`record` is the content of `review.json`, and `validator` the verdict on the policy that was written."""

    outcome: Outcome
    record: JsonObject
    validator: JsonObject
    written: Written

    def as_json(self) -> JsonObject:
        return self.record | {"validator": self.validator, "written": self.written._asdict()}


class Runner:
    """Make it before reading the log, so that a missing key or a refused output costs no waiting."""

    def __init__(self, folder: ReportFolder, options: CallOptions) -> None:
        self._folder, self._options = folder, options
        if options.record:
            folder.outputs.claim(options.record, "a cassette that a review recorded", cassette.is_own)
            folder.outputs.refuse_inside_inputs(options.record)
        self._client = cassette.replay_client(options.provider) if options.replay else _live_client(options.provider)

    def review(self, evidence: Evidence, own_facts: Path | None) -> Reviewed:
        if not self._options.replay:
            # A replay costs nothing, so it may first show that it arrives at the stored policy.
            self._folder.refuse_loss(evidence.policy)
        facts = load_facts(own_facts, date.fromisoformat(evidence.date))
        caller = Caller(self._client, facts, self._options)
        recorded: dict[Path, str] = {}
        with cassette.in_use(self._options.record, self._options.replay, recorded):
            outcome, report = Review(evidence, facts, caller).run()
        self._folder.refuse_loss(evidence.policy, report.policy)
        record = outcome._asdict() | {"policy_sha256": policy_digest(report.policy)}
        files = {EVIDENCE_FILE: evidence.as_text(), "review.json": json_text(record)}
        return Reviewed(outcome, record, report.verdict, self._folder.write(report, files, recorded))


def _live_client(provider: str) -> Any:
    try:
        return make_client(provider, max_retries=RETRIES)
    except NoCredentials as error:
        advice = "`audit --out DIR` needs no key, and `review --replay FILE` plays a recording"
        raise CannotRun(f"{error}. {advice}") from error
