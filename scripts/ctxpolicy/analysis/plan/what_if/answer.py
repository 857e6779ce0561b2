"""The cheapest way to cache a scenario, its code, and the pauses for which another way is cheaper."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from decimal import Decimal
from typing import NamedTuple

from ctxpolicy.analysis.plan import snippets
from ctxpolicy.analysis.plan.what_if.costs import Costs, Option, turning_points
from ctxpolicy.analysis.plan.what_if.scenario import Scenario
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.facts import Facts, Model
from ctxpolicy.policy.shape import Caching, Place
from ctxpolicy.tuning.keep_alive import INTERVALS

DAYS_A_MONTH = 30
_KEEP_ALIVE = """\
# While idle, every {interval:,} seconds from the last request's start, at most {most} in a row:
client.messages.create(**request | {{"max_tokens": 0, "stream": False}})"""
_CACHE_POINT = '{blocks}.{placing}{{"cachePoint": {{"type": "default"{ttl}}}}})'


class Span(NamedTuple):
    """The cheapest option if every pause were from `from_seconds` to just under `under_seconds`."""

    from_seconds: int
    under_seconds: int | None
    cheapest: str


@dataclass(frozen=True)
class WhatIf:
    """Without a price, there are only `gaps`."""

    model: str
    provider: str
    scenario: Scenario
    options: tuple[Option, ...] = ()
    cheapest: Option | None = None
    code: str = ""
    by_pause: tuple[Span, ...] = ()
    notes: tuple[str, ...] = ()
    gaps: tuple[str, ...] = ()

    def monthly_usd(self, option: Option) -> Decimal | None:
        a_day = 1 if self.scenario.is_endless else self.scenario.conversations_a_day
        return None if a_day is None else option.input_usd * a_day * DAYS_A_MONTH

    def as_json(self) -> JsonObject:
        options = [
            {"name": each.name, **each._asdict()}
            | {"monthly_usd": self.monthly_usd(each), "possible": is_possible(each, self.scenario)}
            for each in self.options
        ]
        return {
            "model": self.model,
            "provider": self.provider,
            "scenario": asdict(self.scenario),
            "options": options,
            "cheapest": self.cheapest.name if self.cheapest else None,
            "code": self.code,
            "by_pause": [span._asdict() for span in self.by_pause],
            "notes": list(self.notes),
            "gaps": list(self.gaps),
        }


def what_if(scenario: Scenario, spelling: str, provider: str, facts: Facts) -> WhatIf:
    model = facts.model(spelling, provider)
    if model.window and scenario.longest_prompt > model.window:
        raise CannotRun(
            f"the longest prompt would have {scenario.longest_prompt:,} tokens, "
            f"and the window of {model.id} holds {model.window:,}"
        )
    if model.rates() is None or model.rates(scenario.longest_prompt) is None:
        gap = f"No price is known for {model.id} on {provider}. `ctxpolicy models` lists the ids; --facts adds one."
        return WhatIf(model.id, provider, scenario, gaps=(gap,))
    costs = Costs(scenario, model)
    options = costs.options(scenario.pauses)
    cheapest = _cheapest(options, scenario)
    code = _code(cheapest, scenario, bool(facts.platform(provider).get("automatic_caching")))
    notes = tuple(_notes(scenario, model, provider, cheapest, facts))
    unknown_minimum = f"The cache minimum of {model.id} is unknown. These costs hold only if the prefix reaches it."
    gaps = (unknown_minimum,) if model.cache_minimum is None else ()
    return WhatIf(model.id, provider, scenario, tuple(options), cheapest, code, _spans(costs, scenario), notes, gaps)


def is_possible(option: Option, scenario: Scenario) -> bool:
    return option.most_in_a_pause is None or not scenario.by_converse


def _cheapest(options: list[Option], scenario: Scenario) -> Option:
    return min((each for each in options if is_possible(each, scenario)), key=lambda each: each.input_usd)


def _spans(costs: Costs, scenario: Scenario) -> tuple[Span, ...]:
    spans: list[Span] = []
    for pause in (0, *turning_points()):
        name = _cheapest(costs.options([pause] * len(scenario.pauses)), scenario).name
        if not spans or spans[-1].cheapest != name:
            spans[-1:] = [*(last._replace(under_seconds=pause) for last in spans[-1:]), Span(pause, None, name)]
    return tuple(spans)


def _code(option: Option, scenario: Scenario, has_automatic_caching: bool) -> str:
    if option.lifetime is None:
        return ""
    # The marker goes on the last block that the next request repeats, so before any fresh tokens.
    if scenario.by_converse:
        blocks = 'request["messages"][-1]["content"]' if scenario.growth else 'request["system"]'
        placing = "insert(-1, " if scenario.growth and scenario.fresh else "append("
        return _CACHE_POINT.format(blocks=blocks, placing=placing, ttl=', "ttl": "1h"' * (option.lifetime == "1h"))
    place: Place = "automatic" if has_automatic_caching and not scenario.fresh else "last_block"
    caching: Caching = {
        "mode": "managed",
        "breakpoints": [{"at": place if scenario.growth else "system", "index": 0, "ttl": option.lifetime}],
        "keep_alive": None,
        "prewarm": False,
    }
    lines = [snippets.for_caching(caching)]
    if scenario.growth and scenario.fresh:
        lines.append('request["messages"][-1]["content"].append(fresh_block)  # leave it out of the history')
    if option.most_in_a_pause:
        lines.append(_KEEP_ALIVE.format(interval=INTERVALS[option.lifetime], most=option.most_in_a_pause))
    return "\n".join(lines)


def _notes(scenario: Scenario, model: Model, provider: str, cheapest: Option, facts: Facts) -> Iterator[str]:
    if (minimum := model.cache_minimum) and scenario.tokens < minimum:
        yield f"A prefix under {minimum:,} tokens is not cached on this model: it is billed in full, with no error."
    if (threshold := model.tier_threshold) and scenario.longest_prompt > threshold:
        yield f"A prompt over {threshold:,} tokens is billed wholly at this model's long-context prices."
    if scenario.by_converse:
        yield "Keep-alives need the Messages API, since Converse's `maxTokens` cannot be 0."
    elif cheapest.most_in_a_pause:
        yield (
            "A keep-alive is refused with a thinking budget, `output_config.format` or a forced tool, in a batch, "
            "and by Bedrock's Converse API. There, take the cheapest row without them."
        )
    if facts.spelling(model.id, provider) is None:
        yield f"{model.id} is not offered on {provider}."
    if model.lifecycle in ("deprecated", "retired"):
        yield f"{model.id} is {model.lifecycle}."
    if stale := facts.staleness():
        yield stale
