"""A review from its evidence to its files, against the API or a cassette."""

from datetime import date
from pathlib import Path
from typing import Any

from ctxpolicy.analysis.report.folder import ReportFolder
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.facts import load_facts
from ctxpolicy.live.client import NoCredentials, make_client
from ctxpolicy.review import cassette
from ctxpolicy.review.caller import RETRIES, Caller, CallOptions
from ctxpolicy.review.evidence import Evidence
from ctxpolicy.review.lookups import Lookups
from ctxpolicy.review.loop import Material, Review
from ctxpolicy.review.outcome import Reviewed, write_review


class Runner:
    """Make it before reading the log, so that a missing key or a refused output costs no waiting."""

    def __init__(self, folder: ReportFolder, options: CallOptions) -> None:
        self._folder, self._options = folder, options
        if options.record:
            folder.outputs.claim(options.record, "a cassette that a review recorded", cassette.is_own)
            folder.outputs.refuse_inside_inputs(options.record)
        self._client = cassette.replay_client(options.provider) if options.replay else _live_client(options.provider)

    def review(self, evidence: Evidence, own_facts: Path | None, material: Material) -> Reviewed:
        if not self._options.replay:
            # A replay costs nothing, so it may first show that it arrives at the stored policy.
            self._folder.refuse_loss(evidence.policy)
        facts = load_facts(own_facts, date.fromisoformat(evidence.date))
        caller = Caller(self._client, facts, self._options)
        recorded: dict[Path, str] = {}
        lookups = Lookups(evidence.lookups if self._options.replay else None)
        with cassette.in_use(self._options.record, self._options.replay, recorded):
            outcome, policy = Review(evidence, facts, caller, material, lookups).run()
        self._folder.refuse_loss(evidence.policy, policy)
        evidence = evidence._replace(lookups=lookups.answers or None)
        return write_review(self._folder, evidence, policy, outcome, facts, recorded)


def _live_client(provider: str) -> Any:
    try:
        return make_client(provider, max_retries=RETRIES)
    except NoCredentials as error:
        advice = "`audit --out DIR` needs no key, and `review --replay FILE` plays a recording"
        raise CannotRun(f"{error}. {advice}") from error
