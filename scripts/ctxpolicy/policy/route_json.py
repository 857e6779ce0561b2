"""A route as a policy stores it: each marker in a few words, and nothing that has its default value."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any, cast

from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.policy.apply import SECONDS
from ctxpolicy.policy.routes import Match, RoutePolicy, Strategy
from ctxpolicy.policy.shape import INDEXED_PLACES, Caching, Place, PolicyMarker

_RULE_DEFAULTS = {"after": "any", "min_pauses": 0, "min_tokens": 0}
# What stands in a list of markers where the guard places none of its own.
_MODE_WORDS = {"off": "none", "as_sent": "as_sent"}


def route_of(stored: JsonObject) -> RoutePolicy:
    match = stored.get("match", {})
    return RoutePolicy(
        name=stored["name"],
        model=stored["model"],
        match=Match(match.get("name"), match.get("tools"), tuple(match.get("sentences", "").split())),
        strategy=Strategy(
            caching=_caching_of(stored),
            steady_tools=stored.get("steady_tools", False),
            repairs=tuple(stored.get("repairs", ())),
            risk_usd=float(stored.get("risk_usd", 0)),
        ),
    )


def route_json(route: RoutePolicy) -> JsonObject:
    match, strategy, caching = route.match, route.strategy, route.strategy.caching
    stored: JsonObject = {"name": route.name, "model": route.model}
    stored |= _given(match=_given(name=match.name, tools=match.tools, sentences=" ".join(match.sentences)))
    markers = list(map(_marker_text, caching["breakpoints"]))
    if caching["mode"] != "as_sent" or markers:
        stored["markers"] = markers if caching["mode"] == "managed" else [*markers, _MODE_WORDS[caching["mode"]]]
    if renewal := caching["keep_alive"]:
        rules = [without_defaults(rule, _RULE_DEFAULTS) for rule in renewal["rules"]]
        stored["keep_alive"] = {**renewal, "rules": rules}
    risk = Decimal(f"{strategy.risk_usd:.6f}").normalize()
    return stored | _given(
        repairs=list(strategy.repairs),
        prewarm=caching["prewarm"],
        steady_tools=strategy.steady_tools,
        risk_usd=risk and format(risk, "f"),
    )


def without_defaults(section: Mapping[str, Any], defaults: Mapping[str, Any]) -> JsonObject:
    return {name: value for name, value in section.items() if name not in defaults or value != defaults[name]}


def _given(**fields: object) -> JsonObject:
    return {name: value for name, value in fields.items() if value}


def _caching_of(stored: JsonObject) -> Caching:
    texts = [text.strip() for text in stored.get("markers", ["as_sent"])]
    renewal = stored.get("keep_alive")
    caching = {
        "mode": next((mode for mode, word in _MODE_WORDS.items() if word in texts), "managed"),
        "breakpoints": [_marker_of(text) for text in texts if text not in _MODE_WORDS.values()],
        "keep_alive": renewal and renewal | {"rules": [_RULE_DEFAULTS | rule for rule in renewal["rules"]]},
        "prewarm": stored.get("prewarm", False),
    }
    return cast(Caching, caching)


def _marker_of(text: str) -> PolicyMarker:
    place, *words = text.split()
    index = next((int(word) for word in words if word not in SECONDS), 0)
    return {"at": cast(Place, place), "index": index, "ttl": "1h" if "1h" in words else "5m"}


def _marker_text(marker: PolicyMarker) -> str:
    needs_index = marker["index"] or (marker["at"] in INDEXED_PLACES and marker["at"] != "last_block")
    return f"{marker['at']} {marker['index']} {marker['ttl']}" if needs_index else f"{marker['at']} {marker['ttl']}"
