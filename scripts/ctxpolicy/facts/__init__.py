"""The facts in `knowledge/`, looked up by model, platform and date."""

import re
from datetime import UTC, date, datetime
from functools import lru_cache
from pathlib import Path

from ctxpolicy.exchange import DEFAULT_PROVIDER, Exchange
from ctxpolicy.facts.model import Model, Rates
from ctxpolicy.facts.statements import Fact, FactSheet
from ctxpolicy.packet import packet_json

__all__ = ["Fact", "FactSheet", "Facts", "Model", "Rates", "load_facts"]

_SHEETS_KEPT = 4096


class Facts:
    """`today` dates whatever has no time of its own; nothing else reads the clock."""

    def __init__(self, today: date) -> None:
        self.today = today
        self.models = packet_json("knowledge/models.json")
        self.platforms = packet_json("knowledge/platforms.json")
        self._ids = {
            spelling: model_id
            for model_id, stated in self.models.items()
            for spelling in (model_id, *stated.get("aliases", {}).get("value", ()))
        }
        self.model = lru_cache(_SHEETS_KEPT)(self._model)
        self.platform = lru_cache(_SHEETS_KEPT)(self._platform)

    def model_of(self, exchange: Exchange) -> Model:
        return self.model(exchange.model or "", exchange.provider, exchange.day(self.today))

    def _model(self, spelling: str, provider: str = DEFAULT_PROVIDER, day: date | None = None) -> Model:
        bare = re.sub(r"^(.*/)?(\w+\.)?anthropic\.|-v\d(:\d)?$", "", spelling).replace("@", "-")
        model_id = self._ids.get(bare, spelling)
        return Model(model_id, self.models.get(model_id, {}), provider, day or self.today)

    def _platform(self, provider: str, day: date | None = None) -> FactSheet:
        return FactSheet(self.platforms.get(provider, {}), provider, day or self.today)


def load_facts(own_facts: Path | None = None, today: date | None = None) -> Facts:
    """The shipped facts, with a user's own file laid over them."""
    return Facts(today or datetime.now(UTC).date())
