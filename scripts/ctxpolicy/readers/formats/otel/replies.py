"""What a span says of the response: its usage, how it ended, and why it failed."""

from typing import NamedTuple

from ctxpolicy.core.coverage import Unseen
from ctxpolicy.core.jsonvalue import JsonObject, as_count, as_list, as_object, as_text
from ctxpolicy.readers.formats.otel.dialects import Dialect, Names
from ctxpolicy.readers.formats.otel.otlp import integer
from ctxpolicy.readers.formats.otel.spans import Span
from ctxpolicy.readers.rebuilt.endings import status_in, stop_reason_of
from ctxpolicy.readers.rebuilt.genai import blocks_from_parts
from ctxpolicy.readers.rebuilt.usage import usage_from_inclusive
from ctxpolicy.wire.parsing import Unreadable

NOTHING = Unseen(0)
_CONTENT = ("gen_ai.output.messages>0>parts",)


class Reply(NamedTuple):
    """`response` has only the keys that the span gave a value."""

    response: JsonObject
    status: int | None
    unseen: Unseen


def reply_of(span: Span, dialect: Dialect) -> Reply:
    get = span.attributes.get
    usage, unseen = _usage(span, dialect)
    stop = span.first(dialect.stop_reason)
    stop = as_text(stop[0] if stop and isinstance(stop, list) else stop)
    status, error = integer(get("http.response.status_code")), _error(span)
    if error and status is None:
        status = status_in(error["message"])
    response = {
        "id": as_text(span.first(dialect.message_id)),
        "model": get("gen_ai.response.model"),
        "content": _content(span),
        "stop_reason": stop_reason_of(stop),
        "usage": usage,
        "error": error,
    }
    return Reply({key: value for key, value in response.items() if value}, status, unseen)


def _content(span: Span) -> list[object]:
    """The blocks show whether server tools ran, which makes the usage a sum of several passes."""
    if "output.value" in span.attributes:
        return as_list(span.first(("output.value>content",)))
    return blocks_from_parts(span.first(_CONTENT)) if "gen_ai.output.messages" in span.attributes else []


def _error(span: Span) -> dict[str, str] | None:
    get = span.attributes.get
    if span.error is None and get("error.type") is None and get("langfuse.observation.level") != "ERROR":
        return None
    message = span.error or as_text(get("langfuse.observation.status_message"))
    return {"type": as_text(get("error.type")) or "error", "message": message}


def _usage(span: Span, dialect: Dialect) -> tuple[JsonObject | None, Unseen]:
    output = _count(span, dialect.output)
    own = as_object(span.first(dialect.usage))
    if "input_tokens" in own and "cache_read_input_tokens" in own:
        # A copy of the usage that opened a stream has only the first tokens of the output.
        usage = {key: value for key, value in own.items() if value is not None}
        usage["output_tokens"] = max(as_count(own.get("output_tokens")), output or 0)
        is_split = "cache_creation" in usage or not usage.get("cache_creation_input_tokens")
        return usage, NOTHING if is_split else Unseen.LIFETIMES
    if (prompt := _count(span, dialect.input)) is None:
        return None, NOTHING
    read, written = _count(span, dialect.read), _count(span, dialect.written)
    for_5m, for_1h = _count(span, dialect.written_5m), _count(span, dialect.written_1h)
    if for_5m is not None or for_1h is not None:
        written, unseen = max(written or 0, (for_5m or 0) + (for_1h or 0)), NOTHING
    elif read is None and written is None:
        unseen = dialect.without_cache_counts
    else:
        unseen = Unseen.LIFETIMES if written else NOTHING
    read, written = read or 0, written or 0
    total = prompt if dialect.input_includes_cache else prompt + read + written
    usage = usage_from_inclusive(total, output or 0, read, written, for_1h or 0)
    if for_5m and not for_1h:
        usage["cache_creation"] = {"ephemeral_5m_input_tokens": written}
    if tier := span.attributes.get("anthropic.response.service_tier"):
        usage["service_tier"] = tier
    if "anthropic.usage.compaction.input_tokens" in span.attributes:
        usage["iterations"] = [_compaction(span), usage | {"type": "message"}]
    return usage, unseen


def _compaction(span: Span) -> JsonObject:
    """The Anthropic SDK gives only two totals for it, so all its input is priced as uncached."""
    counts = {
        name: _count(span, (f"anthropic.usage.compaction.{name}",)) or 0 for name in ("input_tokens", "output_tokens")
    }
    return {"type": "compaction"} | counts


def _count(span: Span, names: Names) -> int | None:
    if (stated := span.first(names)) is None:
        return None
    if (count := integer(stated)) is None:
        name = next(name for name in names if span.first((name,)) is not None)
        raise Unreadable(f"`{name}` is not a token count")
    return count
