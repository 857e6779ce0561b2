"""How the reply is asked for: sampling, length, stop sequences, prefill and format."""

from math import inf

from ctxpolicy.core.findings import Changes, Edit, Fix, Severity, finding
from ctxpolicy.core.jsonvalue import as_list, as_text, dig, is_integer
from ctxpolicy.rules.fixes import removing, setting
from ctxpolicy.rules.subject import UNRESOLVED, Findings, Subject, certainty

_SAMPLING = ("temperature", "top_p", "top_k")
_DEFAULTS = {"temperature": 1, "top_p": 0.99}
# The API's own way to say that a sampling parameter is not set.
_NOT_SET = -1
_LEAST_TOP_P_WITH_THINKING = 0.95
_MAX_USER_ID = 512


def sampling(subject: Subject) -> Findings:
    sent = {name: subject.request[name] for name in _SAMPLING if subject.request.get(name) is not None}
    for name, value in sent.items():
        if message := _why_refused(subject, name, sent):
            unsure = value is UNRESOLVED and subject.version.get("sampling") is not False
            fix = removing(f"/{name}", Changes.SAMPLING)
            yield finding("sampling_not_allowed", f"/{name}", message, fix, "warning" if unsure else None)
        elif type(value) in (int, float) and value != _NOT_SET:
            most, bounds = (inf, "at least 0") if name == "top_k" else (1, "from 0 to 1")
            if not 0 <= value <= most:
                yield finding("value_out_of_range", f"/{name}", f"`{name}` must be {bounds}.")


def _why_refused(subject: Subject, name: str, sent: dict[str, object]) -> str | None:
    model, value, style = subject.model.id, sent[name], subject.model.get("sampling")
    if subject.version.get("sampling") is False:
        return f"API version {subject.exchange.api_version} takes no `{name}`, whatever its value."
    if style == "default_only" and value != _DEFAULTS.get(name):
        return f"{model} takes no `{name}`{' other than the default' if name in _DEFAULTS else ''}."
    if style in ("default_only", "exclusive") and name == "top_p" and "temperature" in sent:
        return f"{model} takes `temperature` or `top_p`, not both."
    if subject.get("thinking", "type") in ("enabled", "adaptive") and value != _DEFAULTS.get(name):
        high_top_p = name == "top_p" and isinstance(value, int | float) and value >= _LEAST_TOP_P_WITH_THINKING
        return None if high_top_p else f"With thinking on, `{name}` cannot have this value."
    return None


def max_tokens(subject: Subject) -> Findings:
    asked, model, fact = subject.get("max_tokens"), subject.model, "max_output"
    if not is_integer(asked):
        return
    may_have_beta = subject.exchange.betas is None or subject.has_beta_for("long_batch_output")
    if subject.exchange.endpoint == "batch" and may_have_beta and model.get("batch_max_output"):
        fact = "batch_max_output"
    if asked < 0:
        yield finding("value_out_of_range", "/max_tokens", "`max_tokens` cannot be negative.")
    elif (limit := model.get(fact)) and asked > limit:
        fix = setting("/max_tokens", limit, f"lower max_tokens to {limit}", Changes.LENGTH)
        message = f"{model.id} writes at most {limit:,} tokens, not {asked:,}."
        yield finding("max_tokens_too_high", "/max_tokens", message, fix, certainty(model, fact))


def labels(subject: Subject) -> Findings:
    for index, sequence in enumerate(as_list(subject.get("stop_sequences"))):
        if isinstance(sequence, str) and not sequence.strip():
            path = f"/stop_sequences/{index}"
            fix = removing(path, Changes.LENGTH, "remove the stop sequence")
            yield finding("stop_sequence_blank", path, "A stop sequence must hold more than whitespace.", fix)
    if len(as_text(subject.get("metadata", "user_id"))) > _MAX_USER_ID:
        yield finding("value_out_of_range", "/metadata/user_id", f"It is limited to {_MAX_USER_ID} characters.")


def prefill(subject: Subject) -> Findings:
    last = len(subject.messages) - 1
    if subject.role(last) != "assistant" or subject.get("compaction") or subject.exchange.endpoint == "count_tokens":
        return
    blocks, path = subject.blocks_of(last), f"/messages/{last}"
    # A paused turn goes back as it is, for the server to finish.
    is_paused = any(block.type.endswith(("tool_use", "tool_result", "compaction")) for block in blocks)
    is_unseen = dig(subject.messages[last], "content") is UNRESOLVED
    is_empty = not is_unseen and all(block.value.get("text") == "" for block in blocks)
    if is_empty or is_paused or subject.get("resumption", "token"):
        return
    drop = removing(path, Changes.PROMPT, "remove the prefill") if last and not is_unseen else None
    # A credit token lets the refused reply go back, though not with structured output or a trailing space.
    is_credited = bool(subject.get("fallback_credit_token"))
    if subject.model.get("prefill") is False and not is_credited:
        message = f"{subject.model.id} takes no prefill: the last message cannot be the assistant's."
        yield finding("prefill_not_allowed", path, message, drop, certainty(subject.model, "prefill"))
    elif is_unseen:
        return
    elif subject.get("thinking", "type") == "enabled" and not blocks[0].type.endswith("thinking"):
        yield finding("prefill_not_allowed", path, "A prefill cannot go with thinking.", drop)
    elif subject.output_format[1]:
        yield finding("prefill_not_allowed", path, "A prefill cannot go with structured output.", drop)
    elif blocks[-1].type.endswith("thinking"):
        yield finding("prefill_not_allowed", blocks[-1].path, "The last block cannot be a thinking block.", drop)
    elif (text := as_text(blocks[-1].value.get("text"))) != text.rstrip():
        place = blocks[-1].path if blocks[-1].is_plain_string else f"{blocks[-1].path}/text"
        fix = setting(place, text.rstrip(), "strip the whitespace", Changes.PROMPT)
        yield finding("prefill_trailing_space", place, "A prefill cannot end with whitespace.", fix)


def output_format(subject: Subject) -> Findings:
    if old := subject.get("output_format"):
        doubled = subject.get("output_config", "format")
        move = (Edit("add", "/output_config/format", old), Edit("remove", "/output_format"))
        fix = None if doubled else Fix("move it to output_config.format", move, Changes.NOTHING)
        tolerated = subject.exchange.betas is None or subject.has_beta_for("output_format") or subject.unknown_betas
        message = "`output_format` has moved to `output_config.format`, and works only under its old beta."
        severity: Severity | None = "warning" if tolerated and not doubled else None
        yield finding("output_format_moved", "/output_format", message, fix, severity)
    if not subject.output_format[1]:
        return
    for block in subject.new_nested_blocks:
        if dig(block.value, "citations", "enabled") is True:
            message = "Citations cannot go with structured output."
            yield finding("citations_conflict", f"{block.path}/citations", message)


RULES = (sampling, max_tokens, labels, prefill, output_format)
