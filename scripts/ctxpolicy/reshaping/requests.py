"""Gives a live request the form that was decided for it."""

import marshal
import threading
from collections.abc import Collection
from functools import partial
from typing import Any, NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_list
from ctxpolicy.facts import Facts
from ctxpolicy.prompt.parts import PLAIN_STRING, Digests
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.request.markers import automatic_marker, marker_addition, marker_removals, marker_ttl
from ctxpolicy.request.patch import patched
from ctxpolicy.reshaping.decider import Call, Decider, Decision, Form
from ctxpolicy.reshaping.notes import caller_key, notes_on
from ctxpolicy.reshaping.system import Split, SystemLines, heirs_of_markers
from ctxpolicy.reshaping.tools import Pinned
from ctxpolicy.traffic.conversations import Conversation, Placed

_SCHEMA_FIELDS = ("input_schema", "input_examples")


class Reshaped(NamedTuple):
    """`request` is ready for markers, and lacks the moved lines until `finished`. `notes` go into the fingerprint.

    `applied` may name a change that is no longer wanted, where thinking is bound to the form that it gave.
    """

    request: JsonObject
    applied: tuple[str, ...]
    notes: JsonObject
    decision: Decision


class RequestReshaper:
    """One for each route. Threads may share it. `digests` must be those with which the prompts are made."""

    def __init__(self, facts: Facts, digests: Digests | None = None, room: float = 1) -> None:
        self._digests = digests or Digests()
        self._lines, self._decider = SystemLines(self._digests), Decider(facts, room)
        self._lock = threading.Lock()

    def reshape(
        self, written: Exchange, prompt: Prompt, placed: Placed[Conversation], wanted: Collection[str], caller: str
    ) -> Reshaped:
        request = written.params
        sender = caller_key(caller, request, self._digests)
        copy_schemas, copy_message = partial(_copy_schemas, request, prompt), partial(_copy_message, request)
        with self._lock:
            split = self._lines.observe(written, prompt)
            call = Call(written, prompt, placed, sender, split, copy_schemas, copy_message)
            decision = self._decider.decide(call, wanted)
        applied = decision.form.applied
        formed = _in_form(request, prompt, decision.form) if applied else request
        return Reshaped(formed, applied, notes_on(prompt, sender, split), decision)

    def finished(self, reshaped: Reshaped, marked: JsonObject) -> JsonObject:
        """The request to send, with the moved lines behind its last marker."""
        form = reshaped.decision.form
        if form.split is None or form.moved_to is not None:
            return marked
        # The automatic marker would land on the moved lines, where nothing is ever read.
        automatic = automatic_marker(marked)
        if automatic and not marker_ttl(automatic.block.value):
            marked = patched(marked, [marker_addition(automatic.block, marked["cache_control"])])
        *earlier, last = marked["messages"]
        return _unmarked(marked) | {"messages": [*earlier, _ending_with(last, form.split.moved)]}

    def note_reply(self, reshaped: Reshaped, exchange: Exchange) -> None:
        """Call it when the call has ended, well or badly."""
        if exchange.response is None and exchange.usage is None and exchange.status is None:
            return
        with self._lock:
            self._decider.note_reply(reshaped.decision, exchange)


def _in_form(request: JsonObject, prompt: Prompt, form: Form) -> JsonObject:
    request, messages = dict(request), as_list(request.get("messages"))
    if form.tools:
        request["tools"] = _pinned_tools(request["tools"], prompt, form.tools)
    if form.split:
        request["system"] = _steady_system(request["system"], prompt, form.split)
    if form.split and form.moved_to is not None:
        messages = request["messages"] = list(messages)
        messages[form.moved_to] = _ending_with(messages[form.moved_to], form.split.moved)
    if form.restored:
        head = form.restored.head
        request["messages"] = [*messages[:head], *map(marshal.loads, form.restored.copies), *messages[head:]]
    return request


def _pinned_tools(written: list[Any], prompt: Prompt, pinned: Pinned) -> list[Any]:
    """Markers keep their positions, and so do deferred tools, which are not in the prompt."""
    slots = prompt.parts[: prompt.tools]
    by_digest = {part.loose: part for part in slots}
    tools = list(written)
    for slot, target in zip(slots, pinned.parts, strict=True):
        source = by_digest[target.loose]
        tool = _unmarked(written[source.place])
        if source.digest != target.digest:
            tool |= marshal.loads(pinned.schemas[target.loose])
        if slot.ttl:
            tool["cache_control"] = written[slot.place]["cache_control"]
        tools[slot.place] = tool
    return tools


def _steady_system(written: Any, prompt: Prompt, split: Split) -> Any:
    if isinstance(written, str):
        return next(iter(split.texts.values()))
    # A bound form may come from a request that wrote the same text as a plain string.
    texts = {0: split.texts[PLAIN_STRING]} if PLAIN_STRING in split.texts else split.texts
    blocks = [block | {"text": texts[place]} if place in texts else block for place, block in enumerate(written)]
    for emptied, heir in heirs_of_markers(split, prompt).items():
        if marker_ttl(blocks[emptied]) and not marker_ttl(blocks[heir]):
            blocks[heir] = blocks[heir] | {"cache_control": blocks[emptied]["cache_control"]}
    return [block for place, block in enumerate(blocks) if texts.get(place) != ""]


def _ending_with(message: JsonObject, text: str) -> JsonObject:
    content = message["content"]
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return message | {"content": [*blocks, {"type": "text", "text": text}]}


def _unmarked(holder: JsonObject) -> JsonObject:
    return {name: value for name, value in holder.items() if name != "cache_control"}


def _copy_schemas(request: JsonObject, prompt: Prompt) -> dict[int, bytes]:
    tools = {part.loose: request["tools"][part.place] for part in prompt.parts[: prompt.tools]}
    return {
        digest: marshal.dumps({name: tool[name] for name in _SCHEMA_FIELDS if name in tool})
        for digest, tool in tools.items()
    }


def _copy_message(request: JsonObject, index: int) -> bytes:
    """Serialised, so that neither the application nor a later request can change it."""
    alone = {"messages": [request["messages"][index]]}
    return marshal.dumps(patched(alone, marker_removals(alone))["messages"][0])
