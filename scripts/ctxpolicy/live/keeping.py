"""What a request must still hold of the one before it: a summary, and whatever the user said must stay verbatim.

A fault here blocks a call, so a request is held to an earlier one only where the link between them is telling.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding, finding
from ctxpolicy.core.jsonvalue import as_text, quick_hash
from ctxpolicy.live.answers import Answer, answer_at, answer_to
from ctxpolicy.live.jobs import Job, job_of
from ctxpolicy.policy.shape import Retention
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.request.blocks import THINKING_TYPES, message_blocks
from ctxpolicy.traffic.turns import Link, Turn

_RESULTS = ("tool_result", "mcp_tool_result")
_THOUGHT = ("thinking", "signature", "data")
_COUNTED = {"tool_results": "tool results", "recent_messages": "messages", "thinking_turns": "turns of thinking"}
# A link that fits more requests than this identifies none of them.
_MOST_ALIKE = 8


class Held(NamedTuple):
    """Of a request that the API took. `named` maps each protected result's digest to its tool.

    `newest` has the digests of the latest results, messages and thinking, under their field of `Retention`. All are
    digests that ignore the order of keys.
    """

    job: Job
    opening: int
    has_summary: bool
    named: dict[int, str]
    newest: dict[str, list[list[int]]]
    answer: Answer


class Sight(NamedTuple):
    """`misses_summary` is the simulator's view. Thinking that the API strips anyway need not come back."""

    misses_summary: bool
    sees_old_thinking: bool


class Keeper:
    """What it holds of a turn is forgotten with that turn. It takes no lock."""

    def __init__(self, retention: Retention) -> None:
        self._retention = retention
        self._counts = {name: count for name, count in retention.items() if name in _COUNTED and type(count) is int}
        self._held: WeakKeyDictionary[Turn, Held] = WeakKeyDictionary()
        self._has_work = bool(retention["tools"]) or any(self._counts.values())

    def remember(self, turn: Turn, exchange: Exchange, prompt: Prompt, got_summary: bool) -> None:
        has_summary = got_summary or prompt.opens_with_summary
        self._has_work |= has_summary
        if not self._has_work:
            return
        self._held[turn] = Held(
            job_of(exchange),
            prompt.frame.opening,
            has_summary,
            named=self.protected(exchange, prompt),
            newest={
                name: _units(name, exchange, prompt, prompt.static)[-count:]
                for name, count in self._counts.items()
                if count
            },
            answer=answer_to(exchange),
        )

    def objections(self, exchange: Exchange, prompt: Prompt, link: Link | None, sight: Sight) -> list[Finding]:
        """Where several earlier requests ended alike, this one need only be true to one of them."""
        if not (self._has_work and link and link.is_telling and len(link.turns) <= _MOST_ALIKE):
            return []
        job, returned = job_of(exchange), answer_at(exchange, prompt.indexes[link.reply_at])
        found = [
            [
                *_lost_summary(held, prompt, sight),
                *self._lost_results(held, prompt),
                *self._lost_newest(held, returned, exchange, prompt, link.reply_at, sight),
            ]
            for held in map(self._held.get, link.turns)
            if held and held.job.goes_on_in(job)
        ]
        return min(found, key=len, default=[])

    @staticmethod
    def _lost_results(held: Held, prompt: Prompt) -> Iterator[Finding]:
        present = {part.loose for part in prompt.parts}
        for name in dict.fromkeys(name for digest, name in held.named.items() if digest not in present):
            yield finding("retention_broken", "/retention/tools", f"A result of {name} was changed or left out.")

    def _lost_newest(
        self, held: Held, returned: Answer, exchange: Exchange, prompt: Prompt, added: int, sight: Sight
    ) -> Iterator[Finding]:
        present, answer = {part.loose for part in prompt.parts}, held.answer
        if "thinking_turns" in held.newest:
            present.update(*_units("thinking_turns", exchange, prompt, prompt.static))
        cut = {
            "recent_messages": answer.is_cut_in(returned),
            "thinking_turns": returned.thinking_blocks < answer.thinking_blocks,
        }
        for field, units in held.newest.items():
            still_newest = self._counts[field] - len(_units(field, exchange, prompt, added))
            if still_newest < 0 or (field == "thinking_turns" and not sight.sees_old_thinking):
                continue
            is_reply_cut = cut.get(field, False) and answer.is_recognised_in(returned)
            if is_reply_cut or (still_newest and not all(map(present.issuperset, units[-still_newest:]))):
                message = f"One of the newest {self._counts[field]:,} {_COUNTED[field]} was changed or left out."
                yield finding("retention_broken", f"/retention/{field}", message)

    def holds(self, field: str, exchange: Exchange, prompt: Prompt) -> bool:
        """Whether the prompt has anything that this field of `Retention` is about."""
        return bool(
            self.protected(exchange, prompt) if field == "tools" else _units(field, exchange, prompt, prompt.static)
        )

    def protected(self, exchange: Exchange, prompt: Prompt) -> dict[int, str]:
        names: dict[str, str] = {}
        results: dict[int, str] = {}
        for at, kind in enumerate(prompt.types if self._retention["tools"] else ()):
            if kind.endswith("tool_use"):
                call = prompt.block(exchange.request, at)
                names[as_text(call.get("id"))] = as_text(call.get("name"))
            elif kind.endswith("tool_result"):
                name = names.get(as_text(prompt.block(exchange.request, at).get("tool_use_id")), "")
                if name in self._retention["tools"]:
                    results[prompt.parts[at].loose] = name
        return results


def _lost_summary(held: Held, prompt: Prompt, sight: Sight) -> Iterator[Finding]:
    """A history that opens anew may have been summarised by the application itself."""
    is_same_without_it = prompt.frame.opening == held.opening and not prompt.opens_with_summary
    if held.has_summary and (is_same_without_it or sight.misses_summary):
        yield finding(
            "compaction_block_lost", "/messages", "The latest summary is not in this request.", severity="error"
        )


def _units(field: str, exchange: Exchange, prompt: Prompt, start: int) -> list[list[int]]:
    """From part `start` on, the digests of each tool result, message or turn of thinking."""
    places = range(start, len(prompt.parts))
    if field == "tool_results":
        return [[prompt.parts[at].loose] for at in places if prompt.types[at] in _RESULTS]
    if field == "thinking_turns":
        # The prompt as written lacks what the request's own edit would clear, though the guard widens that edit.
        blocks = message_blocks(exchange.params, prompt.indexes[start]) if places else ()
        thoughts = (block for block in blocks if block.type in THINKING_TYPES)
        turns = groupby(thoughts, lambda block: block.message_index)
        return [[quick_hash(list(map(block.value.get, _THOUGHT))) for block in turn] for _, turn in turns]
    # Thinking and turn-scoped messages can leave a prompt though the application sends them back.
    chosen = [at for at in places if prompt.parts[at].markable]
    return [[prompt.parts[at].loose for at in message] for _, message in groupby(chosen, prompt.indexes.__getitem__)]
