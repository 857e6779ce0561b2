"""What the middleware and the proxy are told at their start, checked once."""

import os
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from pathlib import Path

from ctxpolicy.facts import facts_for
from ctxpolicy.live import recorder
from ctxpolicy.live.engine import Engine
from ctxpolicy.live.flights import Flights
from ctxpolicy.live.reporter import survived
from ctxpolicy.live.steering import Mode
from ctxpolicy.live.terms import PolicySource, approved_terms
from ctxpolicy.prompt.hash_key import default_key_file, shared_key

FileName = str | os.PathLike[str]


class Setup:
    """Raises `PolicyRefused`, or `ValueError` for a file at `record` that is no trace."""

    def __init__(
        self,
        policy: PolicySource | None,
        mode: Mode,
        *,
        record: FileName | None,
        bodies: bool,
        key_file: FileName | None,
        accept_gaps: Collection[str],
        facts: str | Path | None,
        clock: Callable[[], float],
    ) -> None:
        self.facts = facts_for(datetime.fromtimestamp(clock(), UTC).date(), facts)
        self.terms = None if policy is None else approved_terms(policy, self.facts, accept_gaps)
        self.mode, self._clock, self._bodies = mode, clock, bodies
        # Hashes that are never written need no secret.
        self._key = _hash_key(key_file) if record and not bodies else b""
        self._trace = Path(record).absolute() if record else None
        if self._trace:
            recorder.refuse_foreign(self._trace)
            with survived("make the trace's folder"):
                self._trace.parent.mkdir(parents=True, exist_ok=True)

    def new_flights(self) -> Flights:
        """With an engine of their own, which has learned nothing."""
        return Flights(Engine(self.facts, self.terms, self._key, self._clock, self.mode), self._trace, self._bodies)


def _hash_key(key_file: FileName | None) -> bytes:
    """The key under which a trace's hashes are made. If it cannot be had, they stay secret and match in no other."""
    with survived("read the hash key"):
        return shared_key(Path(key_file) if key_file else default_key_file())
    return os.urandom(32)
