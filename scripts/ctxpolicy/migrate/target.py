"""Where a migration leads, and what differs there besides the rules."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding
from ctxpolicy.facts import Facts, Model
from ctxpolicy.tokens.frames import relative_size

_COMPARED = {
    "window": "context window",
    "max_output": "highest max_tokens",
    "cache_minimum": "cache minimum",
    "thinking_default": "thinking, if not set",
    "effort_default": "effort, if not set",
}


class Target(NamedTuple):
    """None leaves that as it is. `only` are patterns for the models to move; without any, all are moved."""

    model: str | None = None
    provider: str | None = None
    api_version: str | None = None
    only: tuple[str, ...] = ()

    def takes(self, spelling: str, facts: Facts) -> bool:
        names = (spelling, facts.model(spelling).id)
        return not self.only or any(fnmatchcase(name, pattern) for name in names for pattern in self.only)

    def names(self, spelling: str, facts: Facts) -> bool:
        """Whether the user chose this id in particular. `--from '*'` vouches for none."""
        naming = self._replace(only=tuple(pattern for pattern in self.only if pattern != "*"))
        return bool(naming.only) and naming.takes(spelling, facts)

    def concerns(self, spelling: str, facts: Facts) -> bool:
        """Whether the model is to be moved, or is the target already and so must go on being checked."""
        return self.takes(spelling, facts) or self.is_model(spelling, facts)

    def is_model(self, spelling: str, facts: Facts) -> bool:
        return self.model is not None and facts.model(spelling).id == facts.model(self.model).id

    def spelled(self, old: str, provider: str, facts: Facts) -> str:
        wanted = self.model or old
        return facts.spelling(wanted, self.provider or provider, old) or wanted

    def moved(self, exchange: Exchange, facts: Facts) -> Exchange:
        """The request as it would be sent there today, before any repair."""
        provider, version = self.provider or exchange.provider, self.api_version or exchange.api_version
        model = self.spelled(exchange.model or "", exchange.provider, facts)
        request, versions = dict(exchange.request or {}), facts.platform(provider).get("body_versions")
        if "anthropic_version" in request and not versions:
            request = {key: value for key, value in request.items() if not key.startswith("anthropic_")}
        elif "anthropic_version" in request and (self.provider or self.api_version):
            request["anthropic_version"] = version if version in versions else versions[0]
        if "model" in request or not versions:
            request["model"] = model
        moved = replace(exchange, request=request, model=model, provider=provider, api_version=version)
        moved.time = moved.usage = moved.response = moved.status = None
        # Only Bedrock speaks Converse. Anywhere else the translation is the request.
        moved.converse = exchange.converse if provider == "bedrock" else None
        return moved


class Options(NamedTuple):
    """`unsafe` allows repairs that may change the replies, and `wanted` says which findings to report and repair."""

    target: Target
    facts: Facts
    unsafe: bool
    wanted: Callable[[Finding], bool]


def differences(old: Model, new: Model) -> Iterator[str]:
    if old.id == new.id or not (old.known and new.known):
        return
    for fact, label in _COMPARED.items():
        if old.get(fact) != new.get(fact):
            yield f"{label}: {_shown(old.get(fact))} becomes {_shown(new.get(fact))}"
    if (growth := relative_size(new) / relative_size(old)) != 1:
        yield f"the same text is about {growth:.2f} times the tokens, so retune max_tokens, triggers and markers"
    if (before := old.get("price")) and (after := new.get("price")) and before != after:
        prices = (f"{part} {before[part]} to {after[part]}" for part in ("input", "read", "output"))
        yield f"USD per million tokens: {', '.join(prices)}"
    readers = old.get("thinking_readers")
    if readers is not None and readers != "all" and new.id not in readers:
        yield "it cannot read the old model's thinking; send the blocks anyway, and the API drops them unbilled"
    if old.get("prefix_check") == "none" and new.get("prefix_check") in ("error", "may_error"):
        yield "thinking is bound to the history before it, so editing earlier turns can draw a 400"


def _shown(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else str(value or "none")
