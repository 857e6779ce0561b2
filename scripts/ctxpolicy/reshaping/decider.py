"""Decides the form of a route's requests from hashes and sizes alone, so that a plan decides as the guard does."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import as_list
from ctxpolicy.core.recent import Recent
from ctxpolicy.facts import Facts
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.request.markers import UNFINISHED_TURN, continues_turn
from ctxpolicy.reshaping import CHANGES, SLIDING_WINDOW, STEADY_TOOLS, VOLATILE_SYSTEM, thinking
from ctxpolicy.reshaping.system import Split, system_key
from ctxpolicy.reshaping.tools import Pinned, ToolPins, order_of, spelling_of
from ctxpolicy.reshaping.window import Restored, Slide, WindowHabit, has_room, parts_by_message, slide_between
from ctxpolicy.traffic.conversations import Conversation, Placed
from ctxpolicy.traffic.replies import telling_part

_BYTES_KEPT, _BOUND_BYTES_KEPT = 16 * 2**20, 8 * 2**20
_BYTES_AN_ENTRY, _BYTES_A_PART = 1000, 50


class Call(NamedTuple):
    """A request as written. `caller` stands for who sent it and for whom, and `split` is its system prompt's."""

    exchange: Exchange
    prompt: Prompt
    placed: Placed[Conversation]
    caller: int
    split: Split | None
    copy_schemas: Callable[[], dict[int, bytes]]
    copy_message: Callable[[int], bytes]


class Form(NamedTuple):
    """How a request is changed. Moved lines go behind its last marker, unless `moved_to` names a written message."""

    tools: Pinned | None = None
    split: Split | None = None
    restored: Restored | None = None
    moved_to: int | None = None

    @property
    def applied(self) -> tuple[str, ...]:
        return tuple(name for name, made in zip(CHANGES, (self.tools, self.split, self.restored), strict=True) if made)

    def weight(self) -> int:
        held = (*(self.restored.copies if self.restored else ()), *(self.tools.schemas.values() if self.tools else ()))
        return _BYTES_AN_ENTRY + sum(map(len, held)) + (self.split.characters if self.split else 0)


@dataclass(slots=True, kw_only=True)
class Decision:
    """Once its request is answered, this is what is remembered of the conversation."""

    conversation: str
    prompt: Prompt
    caller: int
    form: Form = Form()  # noqa: RUF009 - a tuple cannot be changed
    binds: bool = False
    thought: bool = False
    # Thinking whose request we saw, by which a later request may be known to be broken as written.
    witnesses: tuple[thinking.Witness, ...] = ()
    slide: Slide | None = None
    has_slid_before: bool = False
    # A copy of each written message, where the next request may drop some.
    copies: tuple[bytes, ...] = ()

    def weight(self) -> int:
        return self.form.weight() + _BYTES_A_PART * len(self.prompt.parts) + sum(map(len, self.copies))


class Decider:
    """It takes no lock."""

    def __init__(self, facts: Facts, room: float = 1) -> None:
        self._facts = facts
        self._requests = 0
        self._pins, self._window, self._habits = ToolPins(), WindowHabit(), thinking.ThinkingHabits()
        self._latest: Recent[str, Decision] = Recent(int(_BYTES_KEPT * room), Decision.weight)
        # The changed forms that thinking is bound to, by conversation and written prefix.
        self._bound: Recent[tuple[str, int], Form] = Recent(_BOUND_BYTES_KEPT, Form.weight)

    def decide(self, call: Call, wanted: Collection[str]) -> Decision:
        prompt, name = call.prompt, call.placed.conversation.name
        self._requests += 1
        last, reply_at = self._answered(call)
        pinned = self._pins.observe(prompt, call.placed.link is None, call.copy_schemas)
        decision = Decision(conversation=name, prompt=prompt, caller=call.caller)
        self._habits.note_request(prompt, follows_thought=bool(last and last.thought))
        if last:
            self._compare(decision, last, reply_at)
        if not wanted and not self._bound:
            return decision
        decision.binds = thinking.binds(call.exchange, prompt, self._facts.model_of(call.exchange))
        is_broken = self._is_broken(decision, last, reply_at, call) if decision.binds else False
        if not is_broken and (bound := self._bound_form(decision)):
            decision.form = bound
            return decision
        free = [change for change in wanted if is_broken or not decision.binds or self._leaves_thinking_alone(change)]
        tools = _tools_for(prompt, pinned, last, STEADY_TOOLS in free) if pinned and STEADY_TOOLS in wanted else None
        can_move = VOLATILE_SYSTEM in free and call.split and _takes_moved_lines(call)
        decision.form = Form(tools, call.split if can_move else None)
        if SLIDING_WINDOW in wanted and self._window.is_suspected(self._requests) and _owns_history(call):
            decision.copies = _copies(call, last, decision.slide)
            if last and SLIDING_WINDOW in free:
                decision.form = decision.form._replace(restored=self._restored(call, decision, last))
        return decision

    def note_reply(self, decision: Decision, exchange: Exchange) -> None:
        """A call that failed or only warmed the cache is no turn, so its retry is decided as it was."""
        if exchange.has_failed or exchange.params.get("max_tokens") == 0:
            return
        prompt, form, thought = decision.prompt, decision.form, thinking.reply_thought(exchange)
        self._habits.note_reply(exchange)
        if decision.slide and decision.slide.dropped and decision.has_slid_before:
            self._window.note_repeat(self._requests, decision.slide, prompt)
        # The next turn needs only the order of the tools.
        outline = form._replace(tools=Pinned(form.tools.parts, {})) if form.tools else form
        self._latest.put(decision.conversation, replace(decision, form=outline, thought=bool(thought)))
        if decision.binds and thought is not False:
            self._note_binding(decision)

    def _note_binding(self, decision: Decision) -> None:
        prompt, form = decision.prompt, decision.form
        is_changed = _changes_binding(form, prompt)
        if not is_changed and not self._bound:
            return
        key = decision.conversation, thinking.prefix_key(prompt, len(prompt.parts))
        if not is_changed:
            self._bound.take(key)
        elif form.split and form.moved_to is None:
            self._bound.put(key, form._replace(moved_to=prompt.indexes[-1]))
        else:
            self._bound.put(key, form)

    def _answered(self, call: Call) -> tuple[Decision | None, int]:
        """The conversation's latest request and where the reply to it begins, if this one goes on from just that."""
        link, prompt = call.placed.link, call.prompt
        last = self._latest.get(call.placed.conversation.name)
        if not (last and link and link.is_telling and prompt.static < link.reply_at < len(prompt.parts)):
            return None, 0
        is_answered = last.prompt.parts and last.prompt.parts[-1].loose == prompt.parts[link.reply_at - 1].loose
        return (last, link.reply_at) if is_answered else (None, 0)

    def _compare(self, decision: Decision, last: Decision, reply_at: int) -> None:
        old, new = last.prompt, decision.prompt
        before, after = order_of(old.parts[: old.tools]), order_of(new.parts[: new.tools])
        self._habits.note_turn(STEADY_TOOLS, before != after and set(before) == set(after))
        self._habits.note_turn(VOLATILE_SYSTEM, system_key(old) != system_key(new))
        decision.has_slid_before = last.has_slid_before or bool(last.slide and last.slide.dropped)
        decision.witnesses = last.witnesses
        if last.copies or new.indexes[reply_at - 1] < old.indexes[-1]:
            decision.slide = slide_between(old, new, reply_at)

    def _is_broken(self, decision: Decision, last: Decision | None, reply_at: int, call: Call) -> bool:
        """Whether the request's thinking is known to be broken as written. It looks only where that matters."""
        prompt = decision.prompt
        if last is None or not thinking.has_thinking(prompt):
            return False
        old = last.prompt
        is_extended = reply_at == len(old.parts) and prompt.keys[reply_at - 1] == old.keys[-1]
        if is_extended and not (decision.witnesses or call.split):
            return False
        latest = thinking.witness_in(prompt, reply_at, old)
        witnesses = (*decision.witnesses, latest) if latest else decision.witnesses
        broken = next((each for each in reversed(witnesses) if thinking.shows_break(each, prompt)), None)
        decision.witnesses = (broken,) if broken else witnesses[-1:]
        return broken is not None

    def _bound_form(self, decision: Decision) -> Form | None:
        """The changed form that the request's latest thinking answered, if the application has kept its prefix."""
        if not self._bound or not thinking.has_thinking(decision.prompt):
            return None
        form = self._bound.renew((decision.conversation, thinking.latest_prefix(decision.prompt)))
        return None if form and form.restored and form.restored.caller != decision.caller else form

    def _leaves_thinking_alone(self, change: str) -> bool:
        # A window is only ever restored on a route that is seen to slide within its conversations.
        return not self._habits.may_send_back and (change == SLIDING_WINDOW or self._habits.leave_room_for(change))

    def _restored(self, call: Call, decision: Decision, last: Decision) -> Restored | None:
        slide, prompt, held = decision.slide, call.prompt, last.form.restored
        if slide is None or not last.copies or last.caller != call.caller or not _is_certain(call):
            return None
        # Behind another prefix the turns would be written again, not read.
        if _sent_setup(last) != _sent_setup(decision):
            return None
        if slide.dropped:
            if not self._window.explains(self._requests, slide, prompt) or (held and held.head != slide.head):
                return None
            run = slice(slide.head, slide.head + slide.dropped)
            parts = parts_by_message(last.prompt, len(last.prompt.parts))[run]
            held = held or Restored(call.caller, slide.head, (), ())
            held = held._replace(parts=(*held.parts, *parts), copies=held.copies + last.copies[run])
        # The held thinking may be broken, and the request would not have had it.
        if held and held.has_thinking and not thinking.has_thinking(prompt):
            return None
        return held if held and has_room(held, call.exchange, prompt, self._facts.model_of(call.exchange)) else None


def _tools_for(prompt: Prompt, pinned: Pinned, last: Decision | None, may_reorder: bool) -> Pinned | None:
    written = prompt.parts[: prompt.tools]
    order = order_of(pinned.parts)
    if last:
        # The conversation's history is cached behind the tools as they were last sent.
        sent = last.form.tools.parts if last.form.tools else last.prompt.parts[: last.prompt.tools]
        if spelling_of(sent) == spelling_of(written):
            return None
        if sorted(order_of(sent)) == sorted(order):
            order = order_of(sent)
    # Thinking is not bound to the order of keys, so that is pinned in any case.
    chosen = pinned.in_order(order if may_reorder else order_of(written))
    return chosen if spelling_of(chosen.parts) != spelling_of(written) else None


def _changes_binding(form: Form, prompt: Prompt) -> bool:
    is_reordered = form.tools and order_of(form.tools.parts) != order_of(prompt.parts[: prompt.tools])
    return bool(is_reordered or form.split or form.restored)


def _takes_moved_lines(call: Call) -> bool:
    request, parts = call.exchange.params, call.prompt.parts
    if request.get("thread") or request.get("compaction") or request.get(UNFINISHED_TURN) or continues_turn(request):
        return False
    # A last message that is empty has no part, and is no place for them.
    written = as_list(request.get("messages"))
    return parts[-1].role == "user" and (not written or len(written) == call.prompt.indexes[-1] + 1)


def _owns_history(call: Call) -> bool:
    """The server neither keeps, edits nor summarises the history."""
    request, prompt = call.exchange.params, call.prompt
    is_managed = any(request.get(name) for name in ("thread", "compaction", "context_management"))
    return not is_managed and len(prompt.parts) > prompt.static and not prompt.opens_with_summary


def _is_certain(call: Call) -> bool:
    """The request can go on from one conversation only, and carries the very reply that was given there."""
    link = call.placed.link
    if link is None or any(turn.conversation != call.placed.conversation.name for turn in link.turns):
        return False
    reply = list(takewhile(lambda part: part.role == "assistant", call.prompt.parts[link.reply_at :]))
    keys = link.turns[0].reply_keys
    return bool(reply) and (not keys or telling_part(reply).loose in keys)


def _copies(call: Call, last: Decision | None, slide: Slide | None) -> tuple[bytes, ...]:
    known: tuple[bytes, ...] = ()
    # Thinking is outside the overlap that was compared, so the application may have taken some out since.
    if last and slide and not thinking.has_thinking(last.prompt):
        known = last.copies[: slide.head] + last.copies[slide.head + slide.dropped :]
    return (*known, *map(call.copy_message, range(len(known), call.prompt.indexes[-1] + 1)))


def _sent_setup(decision: Decision) -> tuple[object, ...]:
    """Equal where the cache sees the same before the messages."""
    prompt, form = decision.prompt, decision.form
    left = {each.place: each.digest if each.share else None for each in form.split.remainders} if form.split else {}
    system = [left.get(part.place, part.digest) for part in prompt.parts[prompt.tools : prompt.static]]
    tools = spelling_of(form.tools.parts if form.tools else prompt.parts[: prompt.tools])
    return prompt.frame.keyed_on, tools, list(filter(None, system))
