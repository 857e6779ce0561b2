"""Requests to Managed Agents."""

import re

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Changes, finding
from ctxpolicy.core.jsonvalue import as_list, as_text, dig, is_integer
from ctxpolicy.rules.features import missing_beta
from ctxpolicy.rules.fixes import removing_beta, setting
from ctxpolicy.rules.shape import ShapeCheck
from ctxpolicy.rules.subject import Findings, Subject

AGENTS_BETA = "managed-agents-2026-04-01"
MEMORY_BETA = "agent-memory-2026-07-22"
_PATHS = {
    r"/agents": "agent_create",
    r"/agents/[^/]+": "agent_update",
    r"/sessions": "session_create",
    r"/sessions/[^/]+": "session_update",
    r"/sessions/[^/]+/events": "event_send",
    r"/deployments": "deployment_create",
    r"/deployments/[^/]+": "deployment_update",
    r"/memory_stores": "memory_store_create",
    r"/memory_stores/[^/]+/memories": "memory_list",
}
_SECRET = re.compile(r"\b(sk-ant-[\w-]{20}|gh[pousr]_\w{30}|github_pat_\w{30}|AKIA[A-Z0-9]{16}|xox[bp]-[\w-]{20})")


def operation_of(exchange: Exchange) -> str | None:
    """Which call this is, by its URL path or else by its body; None for the Messages API."""
    body = exchange.request or {}
    if exchange.endpoint.startswith("/"):
        path = exchange.endpoint.partition("?")[0].removeprefix("/v1")
        name = next((name for pattern, name in _PATHS.items() if re.fullmatch(pattern, path)), None)
        return "memory_create" if name == "memory_list" and "content" in body else name
    if "messages" in body or "max_tokens" in body:
        return None
    if "environment_id" in body:
        return "deployment_create" if "schedule" in body or "name" in body else "session_create"
    if "events" in body:
        return "event_send"
    return "agent_create" if "name" in body and "model" in body else None


def shape(subject: Subject) -> Findings:
    check = ShapeCheck(subject, "agents")
    check.fields(subject.request, operation_of(subject.exchange) or "", "")
    yield from check.found


def availability(subject: Subject) -> Findings:
    if subject.platform.get("managed_agents") is False:
        yield finding("platform_lacks_feature", "", f"Managed Agents: not offered on {subject.platform.get('name')}.")
    model = subject.facts.model(as_text(subject.get("model")) or as_text(subject.get("model", "id")), day=subject.day)
    if model.lifecycle == "retired":
        yield finding("model_retired", "/model", f"{model.id} was retired.")
    if subject.exchange.betas is None:
        return
    is_memory = (operation_of(subject.exchange) or "").startswith("memory")
    if is_memory and {AGENTS_BETA, MEMORY_BETA} <= set(subject.betas):
        message = f"On memory calls {MEMORY_BETA} replaces {AGENTS_BETA}."
        yield finding("agent_request_invalid", "", message, removing_beta(AGENTS_BETA, Changes.NOTHING))
    elif AGENTS_BETA not in subject.betas and not (is_memory and MEMORY_BETA in subject.betas):
        yield missing_beta(subject, MEMORY_BETA if is_memory else AGENTS_BETA, "")


def memory_listing(subject: Subject) -> Findings:
    if operation_of(subject.exchange) != "memory_list":
        return
    depth, prefix = subject.get("depth"), as_text(subject.get("path_prefix"))
    if is_integer(depth) and depth not in (0, 1):
        yield finding("agent_request_invalid", "/depth", "`depth` is 0, 1 or left out.")
    if prefix and not prefix.endswith("/"):
        fix = setting("/path_prefix", f"{prefix}/", "end it with a slash")
        yield finding("agent_request_invalid", "/path_prefix", "`path_prefix` must end with a slash.", fix)


def budget(subject: Subject) -> Findings:
    amount = subject.get("budget", "max_list_cost", "amount")
    if isinstance(amount, str) and not re.fullmatch(r"[1-9][0-9]*", amount):
        yield finding("value_out_of_range", "/budget/max_list_cost/amount", "It is a whole number of cents above zero.")


def safety(subject: Subject) -> Findings:
    operation = operation_of(subject.exchange)
    if operation == "agent_update" and "version" not in subject.request:
        yield finding("agent_update_unversioned", "/version", "Without `version` this overwrites any other update.")
    if operation in ("session_create", "deployment_create") and not subject.get("budget"):
        yield finding("agent_budget_missing", "/budget", "Nothing limits what a session may spend.")
    events = as_list(subject.get("events") or subject.get("initial_events"))
    texts = [subject.get("system"), subject.get("content")]
    texts += [dig(block, "text") for event in events for block in as_list(dig(event, "content"))]
    if any(_SECRET.search(as_text(text)) for text in texts):
        yield finding("agent_secret_in_prompt", "", "Text that the model reads holds what looks like a credential.")


RULES = (shape, availability, memory_listing, budget, safety)
