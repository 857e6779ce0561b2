"""What a proxy is started with, and its limits."""

from dataclasses import dataclass
from pathlib import Path

from ctxpolicy.policy.routes import Repair

CLAUDE_API = "https://api.anthropic.com"
# Twice what the Claude API takes. Other paths are streamed through, at any size.
MAX_BODY_BYTES = 64 * 2**20
# Of the prompts that are in flight or wait for a keep-alive. Past it, a request gets none.
MAX_HELD_BYTES = 128 * 2**20
MAX_CREDENTIALS = 64
# Each credential has an engine, whose memos get this share of the room that they have for a whole log.
ENGINE_ROOM = 1 / 8
# At the end it waits this long for bodies that are still arriving, and then for open calls.
UPLOAD_SECONDS, SHUTDOWN_SECONDS = 30, 600


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`upstream` is None for the Claude API. `call_tools` and `replies` are for the `offline` one."""

    upstream: str | None = None
    record: Path | None = None
    bodies: bool = False
    key_file: Path | None = None
    policy: Path | None = None
    accept_gaps: tuple[str, ...] = ()
    optimize: bool = False
    repairs: tuple[Repair, ...] = ()
    shadow: bool = False
    facts: Path | None = None
    offline: bool = False
    call_tools: tuple[str, ...] = ()
    replies: Path | None = None
