"""The API's usage from counts that a framework added up."""

from ctxpolicy.core.jsonvalue import JsonObject


def usage_from_inclusive(input: int, output: int, read: int, written: int, written_1h: int = 0) -> JsonObject:
    """`input` includes the tokens read and written. One too small to include them can only be the uncached count."""
    written = max(written, written_1h)
    cached = read + written
    usage: JsonObject = {
        "input_tokens": input - cached if input >= cached else input,
        "output_tokens": output,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
    }
    if written_1h:
        usage["cache_creation"] = {
            "ephemeral_5m_input_tokens": written - written_1h,
            "ephemeral_1h_input_tokens": written_1h,
        }
    return usage
