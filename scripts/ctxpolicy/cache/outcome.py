"""What the cache did with one request."""

from dataclasses import dataclass

from ctxpolicy.cache.prompt import Prompt
from ctxpolicy.findings import Finding
from ctxpolicy.usage import Tokens

# A read this close to what was cached is a hit: the API's counts shift by a few tokens between requests.
_SLACK_TOKENS = 64
_SLACK_SHARE = 0.02


@dataclass(slots=True)
class Outcome:
    """`lost_tokens` were paid for in full and could have been read. `predicted` never uses the request's own usage.

    `shared_tokens` is the prefix shared with the conversation's previous request, and `idle` the seconds since.
    `change` is the kind of change, `others` are further causes, and `excerpt` is prompt text, if it was asked for.
    """

    conversation: str
    cause: str = "none"
    predicted: Tokens | None = None
    lost_tokens: int = 0
    shared_tokens: int = 0
    idle: float | None = None
    path: str | None = None
    change: str | None = None
    others: tuple[str, ...] = ()
    detail: str | None = None
    findings: tuple[Finding, ...] = ()
    prompt: Prompt | None = None
    excerpt: str | None = None


def falls_short(read: int, expected: int) -> bool:
    return expected - read > max(_SLACK_TOKENS, expected * _SLACK_SHARE)


def pause_text(seconds: float) -> str:
    return f"{seconds / 3600:,.1f} hours" if seconds >= 7200 else f"{seconds / 60:.1f} minutes"
