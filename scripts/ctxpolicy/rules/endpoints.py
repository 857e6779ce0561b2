"""What token counting, batches and fallbacks take."""

from ctxpolicy.core.findings import Changes, Severity, finding
from ctxpolicy.core.jsonvalue import as_list, as_text, dig, is_integer
from ctxpolicy.request.blocks import THINKING_TYPES
from ctxpolicy.rules.fixes import removing
from ctxpolicy.rules.subject import Findings, Subject, certainty, quoted

_MAX_FALLBACKS = 3
_SERVER_TIMEOUT_MINUTES = range(15, 61)


def counting(subject: Subject) -> Findings:
    if subject.exchange.endpoint != "count_tokens":
        return
    for tool in subject.tools:
        sheet = subject.facts.tool(tool.type)
        if sheet.get("server") and sheet.get("feature") != "advisor":
            yield finding("count_unsupported", tool.path, f"Token counting does not take the server tool {tool.type}.")
    if subject.exchange.provider == "vertex" and subject.betas:
        # Which names are refused differs by model and by month.
        message = "Google Cloud's token counting refuses some betas that its messages take. Count without the header."
        yield finding("count_unsupported", "", message, severity="warning")
    for name in ("mcp_servers", "thread"):
        if subject.get(name):
            yield finding("count_unsupported", f"/{name}", f"Token counting does not take `{name}`.")
    for block in subject.new_nested_blocks:
        if dig(block.value, "source", "type") in ("url", "file"):
            yield finding("count_unsupported", block.path, "Token counting does not take media by URL or file id.")


def batch(subject: Subject) -> Findings:
    if subject.exchange.endpoint != "batch":
        return
    refused = {
        "stream": subject.get("stream") is True,
        "speed": subject.get("speed") == "fast",
        "thread": subject.get("thread"),
        "fallbacks": subject.get("fallbacks"),
    }
    removable = {"stream": Changes.NOTHING, "speed": Changes.SERVICE}
    for name in filter(refused.get, refused):
        fix = removing(f"/{name}", removable[name]) if name in removable else None
        yield finding("batch_unsupported", f"/{name}", f"A batch does not take `{name}`.", fix)


def fallbacks(subject: Subject) -> Findings:
    listed, allowed = as_list(subject.get("fallbacks")), subject.model.get("fallback_targets")
    if len(listed) > _MAX_FALLBACKS:
        yield finding("fallback_invalid", "/fallbacks", f"{len(listed)} fallbacks; the limit is {_MAX_FALLBACKS}.")
    seen = {subject.model.id}
    for index, entry in enumerate(listed):
        model, path = subject.facts.model(as_text(dig(entry, "model"))), f"/fallbacks/{index}/model"
        if model.id and model.id in seen:
            yield finding("fallback_invalid", path, f"{quoted(model.id)} is already in the chain.")
        elif model.known and allowed is not None and model.id not in allowed:
            yield finding("fallback_invalid", path, f"{subject.model.id} cannot fall back to {model.id}.")
        seen.add(model.id)


def fallback_settings(subject: Subject) -> Findings:
    """What an entry overrides is judged as if the request were made to its model."""
    for index, entry in enumerate(as_list(subject.get("fallbacks"))):
        model, path = subject.facts.model(as_text(dig(entry, "model"))), f"/fallbacks/{index}"
        asked, limit = dig(entry, "max_tokens"), model.get("max_output")
        if is_integer(asked) and limit and asked > limit:
            message = f"{model.id} writes at most {limit:,} tokens, not {asked:,}."
            yield finding("fallback_invalid", f"{path}/max_tokens", message, severity=certainty(model, "max_output"))
        for place, fact in (("thinking/type", "thinking_modes"), ("output_config/effort", "effort_levels")):
            value, accepted = as_text(dig(entry, *place.split("/"))), model.get(fact)
            if value and accepted is not None and value not in accepted:
                message = f"{model.id} does not take {quoted(value)} here."
                yield finding("fallback_invalid", f"{path}/{place}", message, severity=certainty(model, fact))


def declined_blocks(subject: Subject) -> Findings:
    """What stands before a reply's last `fallback` block came from a model that declined."""
    last = {block.message_index: block.path for block in subject.uncommon_blocks if block.type == "fallback"}
    for index, boundary in last.items():
        for block in subject.blocks_of(index):
            if block.path == boundary:
                break
            if block.type == "tool_use" or block.type in THINKING_TYPES:
                # The page says to drop both. Only a call is known to be refused.
                message = f"This `{block.type}` block belongs to the attempt that was declined."
                severity: Severity | None = None if block.type == "tool_use" else "warning"
                yield finding("declined_block_replayed", block.path, message, severity=severity)


def credit(subject: Subject) -> Findings:
    if subject.get("fallback_credit_token") and subject.get("fallbacks"):
        yield finding("fallback_invalid", "/fallbacks", "A retry with a credit token cannot have `fallbacks`.")


def server_timeout(subject: Subject) -> Findings:
    minutes = subject.get("server_timeout_minutes")
    if is_integer(minutes) and minutes not in _SERVER_TIMEOUT_MINUTES:
        yield finding("value_out_of_range", "/server_timeout_minutes", "It must be from 15 to 60.")


RULES = (counting, batch, fallbacks, fallback_settings, declined_blocks, credit, server_timeout)
