"""What only a stored policy can get wrong: how its routes, edits and models refer to each other."""

from collections.abc import Iterator

from ctxpolicy.core.findings import Finding, finding
from ctxpolicy.facts import Facts
from ctxpolicy.policy.checks.case import BINDING, Case
from ctxpolicy.policy.document import ENFORCEABLE, Contents, place_of
from ctxpolicy.policy.routes import Match, RoutePolicy
from ctxpolicy.policy.stated import is_stated, standing_assumptions
from ctxpolicy.policy.stored_shape import Document


def repeated_models(document: Document, facts: Facts) -> Iterator[Finding]:
    seen: set[str] = set()
    for index, entry in enumerate(document["models"]):
        names = {entry["id"], facts.model(entry["target"]["model"], entry["target"]["provider"]).id}
        if repeated := names & seen:
            yield finding("policy_model_repeated", f"/models/{index}", f"an earlier entry is for {min(repeated)}")
        seen |= names


def route_findings(document: Document, contents: Contents, facts: Facts) -> Iterator[Finding]:
    yield from _references(document, contents)
    for index, route in enumerate(contents.routes):
        path = f"/enforce/routes/{index}"
        yield from _match(contents, index, path)
        if view := contents.views.get(route.model):
            yield from _reshaping(route, Case(view, facts), path)
    for model, view in contents.views.items():
        for entry in view["assumptions"]:
            path = entry["path"]
            if path in ENFORCEABLE and not is_stated(view, path) and entry not in standing_assumptions(view):
                message = "this was changed after drafting, but only what stands under enforce has an effect"
                yield finding("policy_not_enforced", place_of(path, document, model), message)


def _references(document: Document, contents: Contents) -> Iterator[Finding]:
    for section in ("routes", "edits"):
        named = [entry["model"] for entry in document["enforce"].get(section, ())]
        for index, model in enumerate(named):
            path = f"/enforce/{section}/{index}/model"
            if model not in contents.views:
                yield finding("policy_model_unlisted", path, f"the ids in models are {', '.join(contents.views)}")
            elif section == "edits" and model in named[:index]:
                yield finding("policy_model_repeated", path, f"an earlier entry has the edits for {model}")


def _match(contents: Contents, index: int, path: str) -> Iterator[Finding]:
    route = contents.routes[index]
    match = route.match
    if match.name is not None and (match.tools or match.sentences):
        yield finding("policy_route_match", f"{path}/match", "beside a name, the signs would be ignored")
    elif match.sentences and match.tools is None:
        yield finding("policy_route_match", f"{path}/match", "without the sign of its tools it would take all traffic")
    earlier = (other for other in contents.routes[:index] if (other.model, other.match) == (route.model, match))
    if first := next(earlier, None):
        message = f"{first.name} comes first and takes the same traffic, so this route gets none"
        yield finding("policy_route_match", path, message, severity="warning")


def _reshaping(route: RoutePolicy, case: Case, path: str) -> Iterator[Finding]:
    strategy, view = route.strategy, case.policy
    if not (strategy.repairs or strategy.steady_tools):
        return
    path += "/repairs" if strategy.repairs else "/steady_tools"
    if view["boundary"]["managed_by"] == "client":
        yield finding("policy_repair_unfit", path, f"a client builds the requests to {route.model}; leave them alone")
    elif strategy.caching["mode"] == "off":
        yield finding("policy_repair_unfit", path, "with no markers, a steadier prompt saves nothing")
    elif strategy.repairs and view["request"]["thread"] and route.match == Match():
        message = "a message thread holds the prompt, so the guard cannot repair its turns"
        yield finding("policy_repair_unfit", path, message, severity="warning")
    elif case.model.get("prefix_check") in BINDING and view["request"]["thinking"] not in ("default", "disabled"):
        message = f"{route.model} binds thinking to the prompt, so a request whose thinking would break goes without it"
        yield finding("policy_repair_unfit", path, message, severity="warning")
