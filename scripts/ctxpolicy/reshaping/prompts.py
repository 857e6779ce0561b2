"""Gives a logged prompt the form that the guard would have given its request."""

from collections.abc import Collection

from ctxpolicy.cache.outcome import Outcome
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.facts import Facts
from ctxpolicy.prompt.parts import Digests, Part
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.reshaping.decider import Call, Decider, Form
from ctxpolicy.reshaping.notes import caller_key, noted_caller, noted_split
from ctxpolicy.reshaping.system import Split, SystemLines, heirs_of_markers, moved_tokens, system_key
from ctxpolicy.traffic.conversations import Conversation, Conversations
from ctxpolicy.traffic.replies import Reply


class PromptReshaper:
    """One for each route and set of changes. Give it every request in order. `applied` is of the latest."""

    def __init__(self, facts: Facts, digests: Digests | None = None) -> None:
        self.applied: tuple[str, ...] = ()
        self._digests = digests or Digests()
        self._lines, self._decider = SystemLines(self._digests), Decider(facts)
        # An outcome names its conversation, but not how surely it goes on from an earlier request.
        self._conversations = Conversations(Conversation)
        self._latest: Prompt | None = None

    def reshape(self, exchange: Exchange, outcome: Outcome, wanted: Collection[str]) -> Prompt:
        """The prompt to put markers on. Moved lines count in `frame.tail`. The outcome must have a prompt."""
        prompt = outcome.prompt
        if prompt is None:
            raise ValueError("only a request whose prompt the log holds can be reshaped")
        if exchange.request is None:
            caller, split = noted_caller(exchange.fingerprint), noted_split(exchange.fingerprint, prompt)
        else:
            caller, split = caller_key("", exchange.request, self._digests), self._lines.observe(exchange, prompt)
        placed = self._conversations.place(exchange, prompt)
        call = Call(exchange, prompt, placed, caller, split, copy_schemas=dict, copy_message=lambda _: b"")
        decision = self._decider.decide(call, wanted)
        self._decider.note_reply(decision, exchange)
        self._conversations.remember(placed, exchange, prompt, Reply(outcome.turn.reply_keys if outcome.turn else ()))
        self.applied = decision.form.applied
        if not self.applied:
            return prompt
        self._latest = _in_form(prompt, decision.form, self._latest)
        return self._latest


def _in_form(prompt: Prompt, form: Form, alike: Prompt | None) -> Prompt:
    frame, tools, system = prompt.frame, prompt.parts[: prompt.tools], prompt.parts[prompt.tools : prompt.static]
    history = list(zip(prompt.indexes[prompt.static :], prompt.parts[prompt.static :], strict=True))
    if form.tools:
        slots = zip(tools, form.tools.parts, strict=True)
        tools = [part._replace(place=slot.place, ttl=slot.ttl) for slot, part in slots]
    if form.split:
        system, moved = _steady_system(prompt, form.split), moved_tokens(form.split, prompt)
        if form.moved_to is None:
            frame = frame._replace(tail=frame.tail + moved)
        else:
            at = sum(index <= form.moved_to for index, _ in history)
            before = history[at - 1][1]
            lines = _rewritten(before, system_key(prompt), moved)._replace(type="text", ttl=0, place=before.place + 1)
            history.insert(at, (form.moved_to, lines))
    if form.restored:
        head, messages = form.restored.head, form.restored.parts
        history = [
            *((index, part) for index, part in history if index < head),
            *((index, part._replace(ttl=0)) for index, parts in enumerate(messages, head) for part in parts),
            *((index + len(messages), part) for index, part in history if index >= head),
        ]
        frame = frame._replace(opening=history[0][1].digest)
    parts = [*tools, *system, *(part for _, part in history)]
    return Prompt(frame, parts, [-1] * (len(tools) + len(system)) + [index for index, _ in history], alike)


def _steady_system(prompt: Prompt, split: Split) -> list[Part]:
    parts = {part.place: part for part in prompt.parts[prompt.tools : prompt.static]}
    for emptied, heir in heirs_of_markers(split, prompt).items():
        parts[heir] = parts[heir]._replace(ttl=parts[heir].ttl or parts[emptied].ttl)
    emptied_places = [each.place for each in split.remainders if not each.share]
    for place, digest, share in split.remainders:
        if place in parts:
            parts[place] = _rewritten(parts[place], digest, round(parts[place].tokens * share))
    return [
        part._replace(place=place - sum(each < place for each in emptied_places))
        for place, part in parts.items()
        if place not in emptied_places
    ]


def _rewritten(part: Part, digest: int, tokens: int) -> Part:
    return part._replace(digest=digest, loose=digest, head=digest, tail=digest, tokens=tokens)
