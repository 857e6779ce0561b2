"""What recorded usage shows of a prompt whose log left out its markers, its tools or its system prompt."""

from ctxpolicy.core.coverage import STATIC, Unseen
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.usage import Tokens
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.request.markers import TTL_1H, TTL_5M


def completed_by_usage(prompt: Prompt, exchange: Exchange) -> Prompt:
    recorded = exchange.first_call
    if recorded is None or not recorded.prompt:
        return prompt
    frame = prompt.frame
    if exchange.lacks(STATIC) and recorded.prompt > prompt.total:
        # The tokens that the visible parts do not account for stand in front of them.
        frame = frame._replace(leads=(frame.leads[0] + recorded.prompt - prompt.total, *frame.leads[1:]))
    completed = Prompt(frame, prompt.parts, prompt.indexes, prompt)
    if exchange.lacks(Unseen.MARKERS):
        completed.markers = _markers_shown_by(recorded, completed) | completed.markers
        completed.markers = dict(sorted(completed.markers.items()))
    return completed


def _markers_shown_by(recorded: Tokens, prompt: Prompt) -> dict[int, int]:
    """A marker stands where the cache ends, and where its one-hour writes do. There may have been others."""
    markers: dict[int, int] = {}
    cached = recorded.read + recorded.written
    if recorded.read and (at := _part_ending_at(recorded.read, recorded, prompt)) is not None and at < prompt.static:
        # Within the history, a read may end at the previous request's marker. Ahead of it, markers stay in place.
        markers[at] = TTL_1H if recorded.write_1h else TTL_5M
    if cached and (at := _part_ending_at(cached, recorded, prompt)) is not None:
        markers[at] = TTL_5M
    if recorded.write_1h and (at := _part_ending_at(cached - recorded.write_5m, recorded, prompt)) is not None:
        markers[at] = TTL_1H
    return markers


def _part_ending_at(tokens: int, recorded: Tokens, prompt: Prompt) -> int | None:
    """None where the nearest end is that of something in front of the visible parts."""
    estimate = tokens * prompt.total / recorded.prompt
    markable = (at for at, part in enumerate(prompt.parts) if part.markable)
    nearest = min(markable, key=lambda at: abs(prompt.sizes[at] - estimate), default=None)
    if nearest is None or abs(prompt.sizes[nearest] - estimate) > abs(sum(prompt.frame.leads) - estimate):
        return None
    return nearest
