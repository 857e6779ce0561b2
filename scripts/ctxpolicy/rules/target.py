"""The model, platform, API version and betas themselves."""

from difflib import get_close_matches

from ctxpolicy.core.findings import Changes, Fix, finding
from ctxpolicy.rules.fixes import removing_beta, setting
from ctxpolicy.rules.subject import Findings, Subject, certainty, quoted


def coverage(subject: Subject) -> Findings:
    exchange = subject.exchange
    if not exchange.model:
        yield finding("coverage_gap", "/model", "No model is named, so its rules were not applied.")
    elif not subject.model.known:
        close = get_close_matches(exchange.model[:100], subject.facts.model_ids, 1, 0.85)
        hint = f" The nearest known id is {close[0]}." if close else ""
        yield finding("coverage_gap", "/model", f"The facts do not know the model {quoted(exchange.model)}.{hint}")
    if not subject.platform.known:
        yield finding("coverage_gap", "", f"The facts do not know the platform {quoted(exchange.provider)}.")
    if not subject.version.known:
        yield finding("coverage_gap", "", f"The facts do not know API version {quoted(exchange.api_version)}.")


def lifecycle(subject: Subject) -> Findings:
    model, exchange = subject.model, subject.exchange
    if model.lifecycle not in ("retired", "deprecated"):
        return
    successor = model.get("replacement")
    spelled = successor and subject.facts.spelling(successor, exchange.provider, exchange.model or "")
    advice = f" Its replacement is {successor}." if successor else ""
    ends = model.get("retires_on")
    if model.lifecycle == "deprecated":
        when = f"retires on {ends}" if ends else "is deprecated"
        yield finding("model_deprecated", "/model", f"{model.id} {when}.{advice}")
    else:
        fix = _naming(subject, spelled, Changes.MODEL) if spelled else None
        yield finding("model_retired", "/model", f"{model.id} was retired{f' on {ends}' if ends else ''}.{advice}", fix)


def model_id(subject: Subject) -> Findings:
    written, provider = subject.exchange.model or "", subject.exchange.provider
    # A Foundry deployment has whatever name its owner gave it.
    if not (subject.model.known and subject.platform.known) or provider == "foundry" or subject.exchange.usage:
        return
    spelled = subject.facts.spelling(subject.model.id, provider, written)
    if spelled is None:
        message = f"{subject.model.id} is not listed for {subject.platform.get('name')}."
        yield finding("model_id_foreign", "/model", message)
        return
    # An inference profile decides which regions serve the request, and at what rate.
    changes = Changes.SERVICE if subject.facts.ids.unwrap(spelled).has_profile else Changes.NOTHING
    fix = _naming(subject, spelled, changes)
    if not subject.facts.ids.is_native(written, provider):
        # An assumed name says which model it is, and not how the request spelled it.
        if not subject.exchange.is_model_assumed:
            message = f"{subject.platform.get('name')} calls this model {spelled}."
            yield finding("model_id_foreign", "/model", message, fix)
    elif subject.model.get("needs_profile") and not subject.facts.ids.unwrap(written).has_profile:
        message = f"Bedrock serves {subject.model.id} only through an inference profile, such as {spelled}."
        yield finding("model_needs_profile", "/model", message, fix if spelled != written else None)


def _naming(subject: Subject, model: str, changes: Changes) -> Fix | None:
    return setting("/model", model, f"use {model}", changes) if "model" in subject.request else None


def api_version(subject: Subject) -> Findings:
    version, accepted = subject.exchange.api_version, subject.platform.get("body_versions")
    if version in (subject.model.get("refused_api_versions") or ()):
        message = f"This platform does not serve {subject.model.id} under API version {version}."
        yield finding("api_version_refused", "", message, severity=certainty(subject.model, "refused_api_versions"))
    stated = subject.request.get("anthropic_version")
    if accepted and isinstance(stated, str) and stated not in accepted:
        fix = setting("/anthropic_version", accepted[0], f"use {accepted[0]}", Changes.DELIVERY)
        yield finding("api_version_refused", "/anthropic_version", f"It must be {' or '.join(accepted)}.", fix)


def body_version(subject: Subject) -> Findings:
    """A body that names its model is an SDK's arguments, to which the SDK adds the version."""
    exchange, accepted = subject.exchange, subject.platform.get("body_versions")
    if not accepted or exchange.converse or exchange.usage or exchange.endpoint != "messages":
        return
    if subject.request.keys().isdisjoint(("model", "anthropic_version")):
        # A logger may have left the field out, and recordings without it were accepted.
        message = f"{subject.platform.get('name')} needs `anthropic_version` in the body, such as {accepted[0]}."
        yield finding("field_missing", "/anthropic_version", message, severity="warning")


def betas(subject: Subject) -> Findings:
    for name in subject.betas:
        state = subject.facts.beta(name, subject.exchange.provider, subject.day).facts.get("state")
        if state is None:
            yield finding("beta_unknown", "", f"The facts do not know the beta {quoted(name)}.")._replace(variant=name)
        elif state.value != "needed":
            statements = subject.facts.tables["betas"].statements(name)["state"]
            since = f" since {statements[-1]['from']}" if "from" in statements[-1] else ""
            told = {"graduated": "no longer needed", "retired": "retired", "deprecated": "deprecated"}[state.value]
            streams_eagerly = name in subject.facts.betas_for("eager_by_default")
            in_use = state.value == "deprecated" or subject.request.get("output_format") or streams_eagerly
            fix = None if in_use else removing_beta(name, Changes.NOTHING)
            yield finding("beta_outdated", "", f"The beta {name} is {told}{since}.", fix)._replace(variant=name)


RULES = (coverage, lifecycle, model_id, api_version, body_version, betas)
