"""Token counts under the names that LiteLLM, LangChain and Langfuse give them."""

from typing import NamedTuple

from ctxpolicy.core.jsonvalue import JsonObject, as_count, as_object
from ctxpolicy.readers.formats.stated_counts import stated_count
from ctxpolicy.readers.rebuilt.usage import usage_from_inclusive

_NAMES = {
    "input": "input input_tokens prompt_tokens promptTokens",
    "output": "output output_tokens completion_tokens completionTokens",
    "total": "total total_tokens totalTokens",
    "read": "cache_read_input_tokens cache_read cached_tokens input_cache_read input_cached_tokens cache_read_tokens"
    " cache_read.input_tokens cacheReadInputTokens input_cache_read_tokens",
    "written": "cache_creation_input_tokens cache_creation cache_creation_tokens cache_write_tokens cache_write"
    " input_cache_creation input_cache_write input_cache_creation_tokens input_cache_write_tokens"
    " cache_write.input_tokens cache_creation.input_tokens cacheWriteInputTokens cacheCreationInputTokens",
    "5m": "ephemeral_5m_input_tokens input_ephemeral_5m_input_tokens input_cache_creation_5m",
    "1h": "ephemeral_1h_input_tokens input_ephemeral_1h_input_tokens input_cache_creation_1h",
    # Langfuse takes these out of the output.
    "reasoning": "output_reasoning output_reasoning_tokens",
}
_MEANINGS = {name: meaning for meaning, names in _NAMES.items() for name in names.split()}
_DETAILS = frozenset(
    {"input_token_details", "prompt_tokens_details", "prompt_token_details"}
    | {"cache_creation", "cache_creation_token_details"}
)
_PRICED_WITH_COUNTS = ("service_tier", "inference_geo", "speed", "server_tool_use", "iterations")


class Counts(NamedTuple):
    """`usage` is in the API's terms, and `cached` is its reads and writes together."""

    usage: JsonObject
    cached: int
    shows_cache: bool
    shows_lifetimes: bool


def counts_of(stated: object, inclusive: bool) -> Counts | None:
    """`inclusive` says whether this log's input count normally includes cached tokens. A total can overrule it."""
    usage, found = as_object(stated), dict[str, int]()
    _gather(usage, found)
    input, output, read = found.get("input", 0), found.get("output", 0), found.get("read", 0)
    output += found.get("reasoning", 0)
    written = max(found.get("written", 0), found.get("5m", 0) + found.get("1h", 0))
    cached = read + written
    if not input + output + cached:
        return None
    if found.get("total") == input + output + cached:
        inclusive = False
    elif found.get("total") == input + output:
        inclusive = True
    named = usage_from_inclusive(input if inclusive else input + cached, output, read, written, found.get("1h", 0))
    named |= {name: usage[name] for name in _PRICED_WITH_COUNTS if usage.get(name)}
    is_split = "5m" in found or "1h" in found
    if is_split:
        # Stated even at 0, so that it is not worked out from the markers.
        named.setdefault("cache_creation", {"ephemeral_1h_input_tokens": 0})
    return Counts(named, cached, is_split or "read" in found or "written" in found, is_split or not written)


def unknown_cache_count(stated: object) -> str | None:
    """For a log whose users name the counts themselves."""
    unknown = (name for name, value in as_object(stated).items() if name not in _MEANINGS and as_count(value))
    return next((name for name in unknown if "cache" in name.lower()), None)


def _gather(usage: JsonObject, found: dict[str, int]) -> None:
    """One count often stands under several names, some of them left at 0."""
    for name, value in usage.items():
        if isinstance(value, dict):
            if name in _DETAILS:
                _gather(value, found)
        elif value is not None and value != "" and (meaning := _MEANINGS.get(name)):
            found[meaning] = max(stated_count(usage, name), found.get(meaning, 0))
