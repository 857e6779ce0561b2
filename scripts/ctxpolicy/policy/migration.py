"""A policy of any format that a release has written, in the format of this one."""

from typing import cast

from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.facts import load_facts
from ctxpolicy.policy.document import Contents, stored
from ctxpolicy.policy.routes import Match, RoutePolicy, Strategy
from ctxpolicy.policy.shape import Policy
from ctxpolicy.policy.stated import is_stated
from ctxpolicy.policy.stored_shape import FORMAT, Document


def migrated(document: JsonObject) -> Document:
    """The document must have the shape of its format. Format 1 has one model, and one caching for all its traffic."""
    if document["format"] == FORMAT:
        return document
    view = cast(Policy, document)
    model = load_facts().model(view["target"]["model"], view["target"]["provider"]).id
    routes = [RoutePolicy("all", model, Match(), Strategy(view["caching"]))]
    return stored(Contents({model: view}, routes, planned=[] if is_stated(view, "/caching") else routes))
