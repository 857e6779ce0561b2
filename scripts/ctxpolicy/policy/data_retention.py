"""Whether `knowledge/data-retention.json` calls a request's features, model and platform eligible for ZDR."""

from collections.abc import Iterable
from datetime import date

from ctxpolicy.core.findings import Finding, finding
from ctxpolicy.facts import Fact, Facts
from ctxpolicy.request.features import DIRECT, MODEL, Feature, feature_named

_OTHER_MODEL = "use a model that needs no retention or, if Anthropic authorized this one, state needs_retention false"


def judge(
    features: Iterable[Feature], model: str, provider: str, facts: Facts, day: date | None = None
) -> list[Finding]:
    """An error for what is not eligible, and a gap for what the table does not settle."""
    judged = (Feature(f"platform:{provider}", ""), Feature(MODEL + model, "/model"), *features)
    return [found for name, path in judged if (found := _judge_feature(name, path, provider, facts, day))]


def _judge_feature(name: str, path: str, provider: str, facts: Facts, day: date | None) -> Finding | None:
    if name.startswith(MODEL):
        model = facts.model(name.removeprefix(MODEL), provider, day)
        name = feature_named("model", model.id, path).name
        # Silence is no approval: the model may be newer than the list of those that need retention.
        if (needs_retention := model.facts.get("needs_retention")) is not None:
            eligible = needs_retention._replace(value="no" if needs_retention.value else "yes")
            return _verdict(name, path, eligible, _OTHER_MODEL)
    sheet = facts.data_retention(name, provider, day)
    if not sheet.known:
        name = name.removesuffix(DIRECT)
        sheet = facts.data_retention(name, provider, day)
    title = sheet.get("title")
    return _verdict(f"{name} ({title})" if title else name, path, sheet.facts.get("eligible"), sheet.get("way_out"))


def _verdict(subject: str, path: str, eligible: Fact | None, way_out: str | None) -> Finding | None:
    advice = f"; {way_out}" if way_out else ""
    if eligible is None:
        message = f"The facts do not say whether {subject} is eligible for zero data retention{advice}."
        return finding("retention_unknown", path, message)
    cited = f"({eligible.source}, {eligible.checked})"
    if eligible.doubt:
        message = f"Whether {subject} is eligible for zero data retention is in doubt {cited}: {eligible.doubt}."
        return finding("retention_unknown", path, message)
    if eligible.value == "no":
        message = f"{subject} is not eligible for zero data retention {cited}{advice}."
        return finding("retention_not_eligible", path, message)
    return None
