"""A stored policy as code works with it: its routes, and one whole view for each model.

A view has `enforce` laid over the model's own entry. Its assumptions are so arranged that `stated.is_stated` holds for
just what stands under `enforce`, and that is also how `stored` decides what goes there.
"""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple, cast

from ctxpolicy.core.jsonvalue import JsonObject, dig, pointer_steps
from ctxpolicy.policy import defaults, observed
from ctxpolicy.policy.route_json import route_json, route_of, without_defaults
from ctxpolicy.policy.routes import AS_SENT, Match, RoutePolicy
from ctxpolicy.policy.shape import Policy
from ctxpolicy.policy.stated import (
    MISSING,
    assumption,
    is_stated,
    is_within,
    sign,
    standing_assumptions,
    stated_bounds,
    value_at,
)
from ctxpolicy.policy.stored_shape import FORMAT, Document, StoredModel

# The fields of an entry in `enforce.edits`, and where a view has each.
EDITS = {
    "tool_results": "/editing/tool_results",
    "thinking_turns_kept": "/editing/thinking_turns_kept",
    "compaction": "/compaction",
}
_FOR_ALL_MODELS = {
    "/overflow": "/enforce/overflow",
    "/ledger/safety_margin": "/enforce/safety_margin",
    "/diagnostics": "/enforce/diagnostics",
    **{f"/bounds/{name}": f"/enforce/bounds/{name}" for name in defaults.BOUNDS},
}
# The places in a view whose values the guard enforces once they are stated.
ENFORCEABLE = (*_FOR_ALL_MODELS, *EDITS.values())
_NOT_ENFORCED = "It is not under `enforce`, so the guard does not act on it."


class Contents(NamedTuple):
    """`views` go by model id, and a report dwells on the first. `planned` are the routes that no person has touched."""

    views: dict[str, Policy]
    routes: Sequence[RoutePolicy]
    planned: Sequence[RoutePolicy]

    @property
    def main(self) -> Policy:
        return next(iter(self.views.values()))

    @property
    def stated_routes(self) -> list[RoutePolicy]:
        return [route for route in self.routes if route not in self.planned]


def opened(document: Document) -> Contents:
    routes = list(map(route_of, document["enforce"].get("routes", ())))
    views = {entry["id"]: _view(document, entry, routes) for entry in document["models"]}
    planned = [route for route in routes if _route_sign(route) in document.get("planned_routes", ())]
    return Contents(views, routes, planned)


def stored(contents: Contents) -> Document:
    """What holds for all models is taken from the first view, and all caching from the routes."""
    main, views = contents.main, contents.views
    edits = [{"model": model, **stated} for model, view in views.items() if (stated := stated_edits(view))]
    further = {
        "bounds": stated_bounds(main),
        "retention": without_defaults(main["retention"], defaults.RETENTION),
        "edits": edits,
        "diagnostics": main["diagnostics"]["enabled"] and is_stated(main, "/diagnostics"),
        "overflow": is_stated(main, "/overflow") and main["overflow"],
    }
    enforce: JsonObject = {"routes": list(map(route_json, contents.routes))}
    enforce |= {name: value for name, value in further.items() if value}
    if is_stated(main, "/ledger/safety_margin"):
        enforce["safety_margin"] = main["ledger"]["safety_margin"]
    document = {
        "format": FORMAT,
        "enforce": enforce,
        "models": [_entry(model, view) for model, view in views.items()],
        "sources": list(dict.fromkeys(source for view in views.values() for source in view["sources"])),
        "gaps": main["gaps"],
        "planned_routes": list(map(_route_sign, contents.planned)),
    }
    return deepcopy(document)


def stated_edits(view: Policy) -> JsonObject:
    return {
        name: value_at(view, path) for name, path in EDITS.items() if value_at(view, path) and is_stated(view, path)
    }


def whole_model_route(routes: Sequence[RoutePolicy], model: str) -> int | None:
    """Which route takes the traffic of this model that no other does. A view has its caching."""
    return next((index for index, route in enumerate(routes) if (route.model, route.match) == (model, Match())), None)


def place_of(path: str, document: Document, model: str, route: int | None = None) -> str:
    """Where the document has what a model's view has at `path`, or the nearest value around it.

    `route` is the one whose caching the view holds.
    """
    number = [entry["id"] for entry in document["models"]].index(model)
    places = {"/retention": "/enforce/retention", "/sources": "/sources", "/gaps": "/gaps", "/format": "/format"}
    places |= {at: place for at, place in _enforced_places(document, model).items() if at != "/diagnostics"}
    if dig(document, "enforce", "diagnostics"):
        places["/diagnostics/enabled"] = "/enforce/diagnostics"
    if route is None:
        places["/caching"] = "/enforce/routes"
    else:
        stem = f"/enforce/routes/{route}"
        places |= {"/caching/breakpoints": f"{stem}/markers", "/caching/mode": f"{stem}/markers", "/caching": stem}
    moved = (place + path.removeprefix(at) for at, place in places.items() if is_within(path, at))
    place = next(moved, f"/models/{number}{path}")
    while value_at(document, place) is MISSING:
        place = place.rpartition("/")[0]
    return place


def _enforced_places(document: Document, model: str) -> dict[str, str]:
    """For each value of a model's view that comes from `enforce`, where it stands there."""
    places = dict(_FOR_ALL_MODELS)
    if not document["enforce"].get("diagnostics"):
        del places["/diagnostics"]
    for index, edits in enumerate(document["enforce"].get("edits", ())):
        if edits["model"] == model:
            places |= {path: f"/enforce/edits/{index}/{name}" for name, path in EDITS.items() if name in edits}
    return {path: place for path, place in places.items() if value_at(document, place) is not MISSING}


def _view(document: Document, entry: JsonObject, routes: Sequence[RoutePolicy]) -> Policy:
    enforce, places = document["enforce"], _enforced_places(document, entry["id"])
    whole = whole_model_route(routes, entry["id"])
    overflow = entry.get("overflow") or defaults.overflow(entry["boundary"]["managed_by"] == "client")
    bounds = defaults.BOUNDS | {"usd": str(defaults.BOUNDS["usd"])} | entry.get("bounds", {})
    view: Any = deepcopy(
        {
            **{name: value for name, value in entry.items() if name != "id"},
            "format": 1,
            "caching": AS_SENT if whole is None else routes[whole].strategy.caching,
            "overflow": overflow | enforce.get("overflow", {}),
            "retention": defaults.RETENTION | enforce.get("retention", {}),
            "bounds": bounds | enforce.get("bounds", {}),
            "sources": document["sources"],
            "gaps": document["gaps"],
        }
    )
    for path in places.keys() & EDITS.values():
        _put(view, path, deepcopy(value_at(document, places[path])))
    if "/diagnostics" in places and not view["diagnostics"]["enabled"]:
        view["diagnostics"] |= {"enabled": True, "qualifiers": observed.diagnostics(True)["qualifiers"]}
    if "safety_margin" in enforce:
        _set_safety_margin(view["ledger"], enforce["safety_margin"])
    _assume_all_but(list(places), view)
    return cast(Policy, view)


def _set_safety_margin(ledger: JsonObject, tokens: int) -> None:
    """The sums move with it, so that a person need change only the one figure, and a wrong sum stays wrong."""
    added = tokens - ledger["safety_margin"]
    ledger["safety_margin"] = tokens
    ledger["projected"] += added
    if ledger["margin"] is not None:
        ledger["margin"] -= added


def _assume_all_but(enforced: list[str], view: Policy) -> None:
    """No entry is removed, since findings point at them by their index."""
    for entry in view["assumptions"]:
        if any(is_within(path, entry["path"]) for path in enforced):
            entry["value"] = ""
        elif "value" not in entry and (value := value_at(view, entry["path"])) is not MISSING:
            entry["value"] = sign(value)
    for path in ENFORCEABLE:
        is_on = view["diagnostics"]["enabled"] if path == "/diagnostics" else value_at(view, path) is not None
        if path not in enforced and is_on and is_stated(view, path):
            view["assumptions"].append(assumption(view, path, _NOT_ENFORCED))


def _entry(model: str, view: Policy) -> JsonObject:
    fields: JsonObject = deepcopy({"id": model, **view})
    for name in stated_edits(view):
        _put(fields, EDITS[name], None)
    fields["bounds"] = {name: bound for name, bound in view["bounds"].items() if name not in stated_bounds(view)}
    if is_stated(view, "/overflow"):
        del fields["overflow"]
    fields["assumptions"] = [
        assumption(view, entry["path"], entry["reason"])
        for entry in standing_assumptions(view)
        if pointer_steps(entry["path"])[0] not in ("caching", "retention")
    ]
    # One that points at nothing is a fault, which must not vanish on the way.
    fields["assumptions"] += [entry for entry in view["assumptions"] if value_at(view, entry["path"]) is MISSING]
    return {name: fields[name] for name in StoredModel.__annotations__ if name in fields}


def _put(view: JsonObject, path: str, value: object) -> None:
    *sections, name = pointer_steps(path)
    dig(view, *sections)[name] = value


def _route_sign(route: RoutePolicy) -> str:
    return sign(route_json(route))
