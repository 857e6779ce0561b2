"""The facts in `knowledge/`, looked up by model, platform and date."""

from collections.abc import Mapping
from datetime import UTC, date, datetime
from functools import lru_cache
from pathlib import Path

from ctxpolicy.core.exchange import DEFAULT_PROVIDER, Exchange
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.packet import packet_json
from ctxpolicy.facts.ids import GLOBAL, ModelIds
from ctxpolicy.facts.model import Model, Rates
from ctxpolicy.facts.statements import Fact, FactSheet, Table

__all__ = ["Fact", "FactSheet", "Facts", "Model", "Rates", "load_facts"]

TABLES = ("models", "platforms", "betas", "tools", "api_versions", "data_retention")
STALE_AFTER_DAYS = 90
_SHEETS_KEPT = 4096


class Facts:
    """`today` dates whatever has no time of its own; nothing else reads the clock."""

    def __init__(self, today: date, own: Mapping[str, JsonObject] | None = None) -> None:
        self.today = today
        self.compiled = date.fromisoformat(packet_json("knowledge/models.json")["compiled"])
        self.tables = {name: Table(name, (own or {}).get(name, {})) for name in TABLES}
        self.model_ids = self.tables["models"].names
        self.providers = self.tables["platforms"].names
        self.ids = ModelIds(self.tables["models"], self.tables["platforms"])
        self.model = lru_cache(_SHEETS_KEPT)(self._model)
        self._sheet = lru_cache(_SHEETS_KEPT)(self._new_sheet)
        self._enabling: dict[str, list[str]] = {}
        for beta in self.tables["betas"].names:
            for features in self.tables["betas"].values(beta, "enables"):
                for feature in features:
                    self._enabling.setdefault(feature, []).append(beta)

    def model_of(self, exchange: Exchange) -> Model:
        return self.model(exchange.model or "", exchange.provider, exchange.day(self.today), exchange.region)

    def platform(self, provider: str, day: date | None = None) -> FactSheet:
        return self._sheet("platforms", provider, provider, day)

    def beta(self, name: str, provider: str = DEFAULT_PROVIDER, day: date | None = None) -> FactSheet:
        return self._sheet("betas", name, provider, day)

    def tool(self, tool_type: str, provider: str = DEFAULT_PROVIDER, day: date | None = None) -> FactSheet:
        return self._sheet("tools", tool_type, provider, day)

    def api_version(self, version: str, provider: str = DEFAULT_PROVIDER, day: date | None = None) -> FactSheet:
        return self._sheet("api_versions", version, provider, day)

    def data_retention(self, feature: str, provider: str = DEFAULT_PROVIDER, day: date | None = None) -> FactSheet:
        return self._sheet("data_retention", feature, provider, day)

    def betas_for(self, feature: str) -> list[str]:
        """Every beta that turns the feature on, the advised one first; none if it needs none."""
        return self._enabling.get(feature, [])

    def beta_for(self, feature: str) -> str:
        return self._enabling[feature][0]

    def spelling(self, model_id: str, provider: str, like: str = "") -> str | None:
        """The id to send on that platform, in the profile or path of `like`; None where the model is not offered."""
        model = self.model(model_id, provider)
        if not model.known:
            return model_id
        if (native := self.ids.native(model.id, provider)) is None:
            return None
        before = self.ids.unwrap(like)
        wrapper = before.wrapper if self.ids.takes_wrapper(like, provider) else ""
        # The global profile exists for just those models whose regional profiles cost more.
        if model.get("regional_multiplier") and not (wrapper and before.has_profile):
            wrapper = self.platform(provider).get("default_profile") or wrapper
        return wrapper + native

    def staleness(self) -> str | None:
        """A line for the user once the shipped facts are old enough to have missed a model or a price."""
        age = (self.today - self.compiled).days
        if age <= STALE_AFTER_DAYS:
            return None
        return (
            f"The facts date from {self.compiled}, {age:,} days ago, so models, prices and rules may have changed. "
            "Update ctxpolicy, or pass newer facts with --facts."
        )

    def _model(
        self, spelling: str, provider: str = DEFAULT_PROVIDER, day: date | None = None, region: str | None = None
    ) -> Model:
        model_id = self.ids.canonical(spelling) or spelling
        stated = self.tables["models"].statements(model_id)
        regional = self.ids.region(spelling, provider, region) not in (None, GLOBAL)
        return Model(model_id, stated, provider, day or self.today, regional)

    def _new_sheet(self, table: str, name: str, provider: str, day: date | None) -> FactSheet:
        return FactSheet(self.tables[table].statements(name), provider, day or self.today)


def utc_today() -> date:
    return datetime.now(UTC).date()


def load_facts(own_facts: Path | None = None, today: date | None = None) -> Facts:
    """The shipped facts, with a user's own file laid over them."""
    shipped = Facts(today or utc_today())
    if own_facts is None:
        return shipped
    from ctxpolicy.facts.own import read_own_facts

    return Facts(shipped.today, read_own_facts(own_facts, shipped))


_shipped_facts = lru_cache(8)(Facts)


def facts_for(day: date | None = None, own: str | Path | None = None) -> Facts:
    """As `load_facts`, but the shipped facts of a day are loaded once for all the library's calls."""
    if day is not None and type(day) is not date:
        raise TypeError(f"day must be a datetime.date, not {type(day).__name__}")
    return load_facts(Path(own), day) if own else _shipped_facts(day or utc_today())
