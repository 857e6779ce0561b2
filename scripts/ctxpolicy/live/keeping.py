"""What a request must still hold of the one before it: a summary, and whatever the user said must stay verbatim.

A fault here blocks a call, so a likeness between two prompts is not enough. A request follows an earlier one only if
it holds that one's reply or summary, or the exchange with which that one ended.
"""

from collections.abc import Hashable, Iterator
from itertools import groupby, islice
from typing import NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding, finding
from ctxpolicy.core.jsonvalue import as_text
from ctxpolicy.core.recent import Recent
from ctxpolicy.live.answers import Answer, answer_at, reply_starts
from ctxpolicy.live.jobs import Job, job_of
from ctxpolicy.policy.shape import Retention
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.request.blocks import THINKING_TYPES
from ctxpolicy.traffic.continuity import owed_summary, summary_in

_RESULTS = ("tool_result", "mcp_tool_result")
_COUNTED = {"tool_results": "tool results", "recent_messages": "messages", "thinking_turns": "turns of thinking"}
# Shorter exchanges, such as "OK" and "Continue", turn up in unrelated conversations.
_DISTINCTIVE_TOKENS = 50
_TURNS_SEARCHED = 20
# A sign that more requests share than this identifies none of them.
_MOST_ALIKE = 8
_SIGNS_A_REQUEST = 2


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


class Follows(NamedTuple):
    """The request goes on from one of `earlier`. `added` is the first part that came after that."""

    earlier: list[Held]
    added: int


class Sight(NamedTuple):
    """`misses_summary` is the simulator's view. Where the model strips old thinking, a prompt does not show it."""

    misses_summary: bool
    sees_old_thinking: bool


class Keeper:
    """Forgets the oldest requests past `capacity`. It takes no lock."""

    def __init__(self, retention: Retention, capacity: int) -> None:
        self._retention = retention
        self._counts = {name: count for name, count in retention.items() if name in _COUNTED and type(count) is int}
        self._held: Recent[Hashable, list[Held]] = Recent(_SIGNS_A_REQUEST * capacity)
        self._has_work = bool(retention["tools"]) or any(self._counts.values())

    def remember(self, exchange: Exchange, prompt: Prompt, answer: Answer) -> None:
        has_summary = owed_summary(exchange) or bool(_summary(exchange, prompt))
        self._has_work |= has_summary
        if not self._has_work:
            return
        newest = {name: _units(name, prompt, prompt.static)[-count:] for name, count in self._counts.items() if count}
        held = Held(job_of(exchange), prompt.opening, has_summary, self.protected(exchange, prompt), newest, answer)
        said = (at for at in reversed(range(prompt.static, len(prompt.parts))) if prompt.parts[at].role != "assistant")
        end, summary = next(said, None), as_text(summary_in(exchange))
        signs = (
            answer.mark(prompt, len(prompt.parts)),
            summary and hash(summary),
            end is not None and _sign(prompt, end),
        )
        for sign in filter(None, signs):
            alike = self._held.get((exchange.conversation, sign), [])
            is_new = len(alike) <= _MOST_ALIKE and held not in alike
            self._held.put((exchange.conversation, sign), [*alike, held] if is_new else alike)

    def objections(self, exchange: Exchange, prompt: Prompt, sight: Sight) -> list[Finding]:
        """Where several earlier requests ended alike, this one need only be true to one of them."""
        if not self._has_work or not (follows := self._follows(exchange, prompt)):
            return []
        returned = answer_at(exchange, prompt.indexes[follows.added]) if follows.added < len(prompt.parts) else Answer()
        found = [
            [
                *_lost_summary(held, prompt, sight),
                *self._lost_results(held, prompt),
                *self._lost_newest(held, returned, prompt, follows.added, sight),
            ]
            for held in follows.earlier
        ]
        return min(found, key=len)

    def _follows(self, exchange: Exchange, prompt: Prompt) -> Follows | None:
        job = job_of(exchange)

        def signed(sign: Hashable) -> list[Held]:
            alike = self._held.get((exchange.conversation, sign), [])
            return [held for held in alike if held.job.goes_on_in(job)] if len(alike) <= _MOST_ALIKE else []

        for at in islice(reply_starts(prompt), _TURNS_SEARCHED):
            mark = answer_at(exchange, prompt.indexes[at]).mark(prompt, at)
            if earlier := signed(mark) or signed(_sign(prompt, at - 1)):
                return Follows(earlier, at)
        earlier = signed(hash(summary)) if (summary := _summary(exchange, prompt)) else []
        return Follows(earlier, prompt.static + 1) if earlier else None

    @staticmethod
    def _lost_results(held: Held, prompt: Prompt) -> Iterator[Finding]:
        present = {part.loose for part in prompt.parts}
        for name in dict.fromkeys(name for digest, name in held.named.items() if digest not in present):
            yield finding("retention_broken", "/retention/tools", f"A result of {name} was changed or left out.")

    def _lost_newest(self, held: Held, returned: Answer, prompt: Prompt, added: int, sight: Sight) -> Iterator[Finding]:
        present, answer = {part.loose for part in prompt.parts}, held.answer
        cut = {"recent_messages": answer.is_cut_in(returned), "thinking_turns": returned.thoughts < answer.thoughts}
        for field, units in held.newest.items():
            still_newest = self._counts[field] - len(_units(field, prompt, added))
            if still_newest < 0 or (field == "thinking_turns" and not sight.sees_old_thinking):
                continue
            is_reply_cut = cut.get(field, False) and answer.is_recognised_in(returned)
            if is_reply_cut or (still_newest and not all(map(present.issuperset, units[-still_newest:]))):
                message = f"One of the newest {self._counts[field]:,} {_COUNTED[field]} was changed or left out."
                yield finding("retention_broken", f"/retention/{field}", message)

    def holds(self, field: str, exchange: Exchange, prompt: Prompt) -> bool:
        """Whether the prompt has anything that this field of `Retention` is about."""
        return bool(self.protected(exchange, prompt) if field == "tools" else _units(field, prompt, prompt.static))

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
    is_same_without_it = prompt.opening == held.opening and "compaction" not in prompt.types
    if held.has_summary and (is_same_without_it or sight.misses_summary):
        yield finding(
            "compaction_block_lost", "/messages", "The latest summary is not in this request.", severity="error"
        )


def _sign(prompt: Prompt, end: int) -> Hashable:
    """Names a request that ends with this part, in a way that survives later changes to its tool results."""
    reply = next((at for at in reversed(range(prompt.static, end)) if prompt.parts[at].role == "assistant"), end)
    if prompt.types[reply] == "tool_use":
        # A call's id is unique.
        return prompt.scope, prompt.parts[reply].loose
    is_distinctive = sum(prompt.parts[at].tokens for at in {reply, end}) >= _DISTINCTIVE_TOKENS
    return prompt.scope, *(
        prompt.digests[reply : end + 1] if is_distinctive else [hash(tuple(prompt.digests[: end + 1]))]
    )


def _units(field: str, prompt: Prompt, start: int) -> list[list[int]]:
    """From part `start` on, the digests of each tool result, message or turn of thinking."""
    places = range(start, len(prompt.parts))
    if field == "tool_results":
        return [[prompt.parts[at].loose] for at in places if prompt.types[at] in _RESULTS]
    if field == "thinking_turns":
        chosen = [at for at in places if prompt.types[at] in THINKING_TYPES]
    else:
        # Thinking and turn-scoped messages can leave a prompt though the application sends them back.
        chosen = [at for at in places if prompt.parts[at].markable]
    return [[prompt.parts[at].loose for at in message] for _, message in groupby(chosen, prompt.indexes.__getitem__)]


def _summary(exchange: Exchange, prompt: Prompt) -> str:
    """A summary hides all that came before it, so it is the first part of the history."""
    if prompt.types[prompt.static : prompt.static + 1] != ["compaction"]:
        return ""
    return as_text(prompt.block(exchange.request, prompt.static).get("content"))
