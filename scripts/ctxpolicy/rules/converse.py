"""What only a Converse body can get wrong. These rules read the original, so their paths need no mapping."""

from collections.abc import Iterator

from ctxpolicy.core.findings import Finding, finding
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, dig, pointer
from ctxpolicy.rules.subject import quoted

# Fields of the Messages API that people carry over, with where Converse wants each.
_CARRIED_OVER = {
    "cache_control": "add a `cachePoint` block after what is to be cached",
    "max_tokens": "use `inferenceConfig.maxTokens`",
    "temperature": "put it in `inferenceConfig`",
    "tools": "use `toolConfig.tools`",
    "tool_choice": "use `toolConfig.toolChoice`",
    "thinking": "put it in `additionalModelRequestFields`",
    "type": "a block's one key names its kind",
}


def check(body: JsonObject) -> list[Finding]:
    return [found for rule in RULES for found in rule(body)]


def carried_over(body: JsonObject) -> Iterator[Finding]:
    """The translation leaves these out. boto3 refuses them, but no source says that Bedrock itself does."""
    holders = [("", body)]
    holders += [(f"{path}/{at}", item) for path, items in _lists(body) for at, item in enumerate(as_list(items))]
    for path, holder in holders:
        for name in filter(_CARRIED_OVER.__contains__, as_object(holder)):
            message = f"{quoted(name)} is no field of Converse here; {_CARRIED_OVER[name]}."
            yield finding("field_not_allowed", path + pointer(name), message, severity="warning")


def plain_strings(body: JsonObject) -> Iterator[Finding]:
    for path, items in _lists(body):
        if isinstance(items, str):
            yield finding("field_wrong_type", path, "Converse takes a list of blocks here, not a string.")


def stored_prompt(body: JsonObject) -> Iterator[Finding]:
    if body.get("promptVariables"):
        yield finding("coverage_gap", "/promptVariables", "The prompt is kept in Bedrock, so it was not checked.")


def _lists(body: JsonObject) -> Iterator[tuple[str, object]]:
    """Every place for a list that may hold a `cachePoint`, in the order of the prompt."""
    yield "/toolConfig/tools", dig(body, "toolConfig", "tools")
    yield "/system", body.get("system")
    for index, message in enumerate(as_list(body.get("messages"))):
        yield f"/messages/{index}/content", dig(message, "content")


RULES = (carried_over, plain_strings, stored_prompt)
