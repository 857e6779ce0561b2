"""The places in a source tree that replies with thinking will break, each at its own line."""

import re
from collections.abc import Iterator
from pathlib import Path

from ctxpolicy.core.findings import Finding, finding
from ctxpolicy.core.jsonvalue import dig, is_integer
from ctxpolicy.facts import Facts
from ctxpolicy.migrate.mentions import model_ids
from ctxpolicy.migrate.moves import Move
from ctxpolicy.migrate.reply_reads import reads_in
from ctxpolicy.migrate.target import Target
from ctxpolicy.migrate.thinking import ROOM_TO_THINK
from ctxpolicy.rewriting.syntax import SUFFIXES, Spot

_OFF = (None, "disabled")
_LIKE_A_REPLY = re.compile(r"(?i)resp|reply|answer|completion|message|msg")
# A test that never names Claude makes its own messages.
_TEST_FILE = re.compile(r"^test_|[._](?:test|spec)\.")
_CLAUDE = re.compile(r"(?i)anthropic|claude|bedrock")


def broken_by_thinking(
    texts: dict[Path, str], moves: list[Move], target: Target, facts: Facts
) -> Iterator[tuple[Spot, Finding]]:
    thinking = [move for move in moves if _thinks_unasked(move, target, facts)]
    for move in thinking:
        limit = move.request.get("max_tokens")
        # A limit that was chosen for a model that thinks is the user's own decision.
        is_new = move.call.model and (
            move.call.exchange.params.get("thinking") or facts.model(move.call.model).get("thinking_default") in _OFF
        )
        if is_new and is_integer(limit) and 0 < limit < ROOM_TO_THINK:
            message = f"The new model thinks, and may use up a `max_tokens` of {limit} before it writes any text."
            yield move.call.spot_of("/max_tokens"), finding("no_room_to_think", "/max_tokens", message)
    calling = {move.call.file.path for move in thinking}
    unaffected = {move.call.file.path for move in moves} - calling
    others = (text for path, text in texts.items() if path not in unaffected)
    # Without a checked call, only an id says that a model which did not think is to be replaced.
    if not thinking and (moves or not any(_names_quiet_model(text, target, facts) for text in others)):
        return
    for path, text in texts.items():
        if path.suffix in SUFFIXES and path not in unaffected and (reads := reads_in(text)):
            is_near = path in calling or _CLAUDE.search(text)
            for line, message, receiver in reads:
                if is_near or (_LIKE_A_REPLY.search(receiver) and not _TEST_FILE.search(path.name)):
                    yield Spot(path, line), finding("text_expected_first", "", message)


def _thinks_unasked(move: Move, target: Target, facts: Facts) -> bool:
    """Also once the id is the target's, so that a second run does not call the code sound."""
    exchange = move.call.exchange
    if exchange.endpoint == "count_tokens" or dig(exchange.params, "thinking", "type") not in _OFF:
        return False
    default = facts.model(target.model or move.call.model).get("thinking_default")
    return (dig(move.request, "thinking", "type") or default) not in _OFF


def _names_quiet_model(text: str, target: Target, facts: Facts) -> bool:
    if not target.model or facts.model(target.model).get("thinking_default") in _OFF:
        return False
    moved = (name for name in model_ids(text) if target.takes(name, facts))
    return any(facts.model(name).get("thinking_default") in _OFF for name in moved)
