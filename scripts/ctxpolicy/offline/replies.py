"""What the simulated API is told to answer."""

from dataclasses import dataclass, field
from typing import Self

from ctxpolicy.core.jsonvalue import JsonObject

ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


@dataclass(frozen=True)
class Reply:
    """`content` is text or a list of blocks.

    `usage` and `fields` are laid over the simulated usage and over the message. `cut_after` drops the connection after
    that many events of a stream, or halfway through a plain body. `stream_error` ends a stream with an error event of
    that type, after `cut_after` events or else where the final usage would come. With `closes_cleanly` a cut
    stream still ends as valid HTTP, as it does behind a proxy.
    """

    content: str | list[JsonObject] = "OK"
    stop_reason: str | None = None
    usage: JsonObject = field(default_factory=dict)
    fields: JsonObject = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    status: int = 200
    cut_after: int | None = None
    stream_error: str | None = None
    closes_cleanly: bool = False

    @classmethod
    def error(
        cls, status: int, message: str = "Scripted failure", *, retry_after: float | None = None, **details: object
    ) -> Self:
        """`details` join the error object, and may replace its `type`."""
        error = {"type": ERROR_TYPES.get(status, "api_error"), "message": message, **details}
        # The SDK ignores a `retry-after` of 0 and backs off, so the wait is also given in milliseconds.
        wait = {"retry-after": str(retry_after), "retry-after-ms": str(max(1, 1000 * (retry_after or 0)))}
        return cls(fields={"type": "error", "error": error}, headers={} if retry_after is None else wait, status=status)

    @property
    def blocks(self) -> list[JsonObject]:
        return [{"type": "text", "text": self.content}] if isinstance(self.content, str) else self.content
