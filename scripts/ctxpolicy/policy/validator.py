"""Judge a context policy. The result depends only on the document, the facts and `facts.today`."""

from pathlib import Path
from typing import Any

from ctxpolicy.core.files import read_json
from ctxpolicy.core.findings import SEVERITY_ORDER
from ctxpolicy.facts import Facts
from ctxpolicy.policy import observed
from ctxpolicy.policy.checks import CHECKS
from ctxpolicy.policy.checks.case import Case, Results
from ctxpolicy.policy.checks.routes import repeated_models, route_findings
from ctxpolicy.policy.document import opened, place_of, whole_model_route
from ctxpolicy.policy.shape import Caching, Policy
from ctxpolicy.policy.stated import is_within
from ctxpolicy.policy.stored_shape import FORMAT, Document
from ctxpolicy.policy.structure import parse_policy, structure_findings
from ctxpolicy.policy.verdict import NamedGap, Verdict

__all__ = ["NamedGap", "Verdict", "read_policy", "validate"]


def read_policy(path: Path) -> Any:
    """The file's JSON, of any shape, with duplicate keys still visible to `validate`."""
    return read_json(path, parse_policy)


def validate(document: Any, facts: Facts) -> Verdict:
    """A document that lacks the policy's shape is rejected for that alone, since its meaning is in doubt.

    One of format 1 is a view already. It is judged as it stands, so that the findings point into it.
    """
    if malformed := structure_findings(document):
        return Verdict(tuple(malformed))
    results = dict.fromkeys((_of_document if document["format"] == FORMAT else _of_view)(document, facts))
    findings = [result.as_finding() if isinstance(result, NamedGap) else result for result in results]
    findings.sort(key=lambda found: SEVERITY_ORDER.index(found.severity))
    return Verdict(tuple(findings), tuple(result for result in results if isinstance(result, NamedGap)))


def _of_view(view: Policy, facts: Facts) -> Results:
    case = Case(view, facts)
    return (result for check in CHECKS for result in check(case))


def _of_document(document: Document, facts: Facts) -> Results:
    if repeated := list(repeated_models(document, facts)):
        yield from repeated
        return
    contents = opened(document)
    yield from route_findings(document, contents, facts)
    for model, view in contents.views.items():
        whole = whole_model_route(contents.routes, model)
        judged: dict[int | None, Results] = {whole: _of_view(view, facts)}
        for index, route in enumerate(contents.routes):
            if route.model == model and index != whole:
                judged[index] = _of_caching(route.strategy.caching, view, facts)
        for number, results in judged.items():
            yield from (each._replace(path=place_of(each.path, document, model, number)) for each in results)


def _of_caching(caching: Caching, view: Policy, facts: Facts) -> Results:
    """One route's, on its model and platform. The view's settings may be another route's, so plain ones stand in."""
    plain = observed.settings({"max_tokens": view["request"]["max_tokens"]})
    results = _of_view(view | {"caching": caching, "request": plain}, facts)
    return (result for result in results if is_within(result.path, "/caching"))
