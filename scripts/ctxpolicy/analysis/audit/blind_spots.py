"""One line for each kind of log: what it could not show, and the one setting that would add it."""

from collections.abc import Iterable
from typing import NamedTuple

from ctxpolicy.core.coverage import Coverage, Unseen
from ctxpolicy.core.jsonvalue import JsonObject

_IN_WORDS = {
    Unseen.PROMPT: "the prompts (so a change cannot be located)",
    Unseen.SYSTEM: "the system prompt",
    Unseen.TOOLS: "the tools",
    Unseen.MARKERS: "where the markers stood",
    Unseen.BODY: "the request as it was sent (so no 400 can be checked)",
    Unseen.CACHE_COUNTS: "cache reads and writes (so all input is priced as uncached)",
    Unseen.LIFETIMES: "which writes were for an hour (so the price may be low)",
    Unseen.TIME: "times (so an expiry cannot be seen)",
}
_PART_OF_THE_PROMPT = Unseen.SYSTEM | Unseen.TOOLS | Unseen.MARKERS | Unseen.BODY
_TRANSCRIPT = Coverage("Claude Code", Unseen.PROMPT, "Record a session with `ctxpolicy run -- claude`.")
_USAGE_ONLY = Coverage("usage", Unseen.PROMPT, "Log each `request`, or record with `ctxpolicy run`.")
_UNTIMED = Coverage("request", Unseen.TIME, "Log each call's `time`, or record with `ctxpolicy run`.")

# Of one call: its reader's statement, its client, whether it has usage without a prompt, and whether it lacks a time.
Sighting = tuple[Coverage | None, str | None, bool, bool]


class BlindSpot(NamedTuple):
    log: str
    unseen: Unseen
    remedy: str

    @property
    def line(self) -> str:
        unseen = self.unseen & ~_PART_OF_THE_PROMPT if Unseen.PROMPT in self.unseen else self.unseen
        *first, last = (words for each, words in _IN_WORDS.items() if each in unseen)
        listed = f"{', '.join(first)} or {last}" if first else last
        name = f"log of {self.log}" if self.log.endswith(" spans") else f"{self.log.removesuffix(' log')} log"
        return f"This {name} does not show {listed}. {self.remedy}".rstrip()

    def as_json(self) -> JsonObject:
        return {"log": self.log, "unseen": [str(each.name).lower() for each in self.unseen], "remedy": self.remedy}


def blind_spots(sightings: Iterable[Sighting], requests: int) -> tuple[BlindSpot, ...]:
    """Where the calls of one kind of log differ, the remedy is that of the call which lacks the most."""
    spots: dict[str, BlindSpot] = {}
    stated = filter(None, (_coverage_of(each, requests) for each in sightings))
    for log, unseen, remedy in sorted(stated, key=_worst_first):
        spot = spots.get(log, BlindSpot(log, unseen, remedy))
        spots[log] = spot._replace(unseen=spot.unseen | unseen)
    return tuple(spot for spot in spots.values() if spot.unseen)


def _coverage_of(sighting: Sighting, requests: int) -> Coverage | None:
    coverage, client, lacks_prompt, lacks_time = sighting
    if coverage is None and lacks_prompt:
        coverage = _TRANSCRIPT if client else _USAGE_ONLY
    # One request alone has no pause that a time would show.
    if lacks_time and requests > 1:
        return coverage._replace(unseen=coverage.unseen | Unseen.TIME) if coverage else _UNTIMED
    return coverage


def _worst_first(coverage: Coverage) -> tuple[str, bool, int, str]:
    return coverage.log, Unseen.PROMPT not in coverage.unseen, -len(coverage.unseen), coverage.remedy
