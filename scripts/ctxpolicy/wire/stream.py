"""A streamed reply, put back together as the message that a plain call would have returned."""

from collections import defaultdict
from collections.abc import Iterable

from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig, is_integer
from ctxpolicy.wire.codings import Decoder
from ctxpolicy.wire.converse import bedrock_usage, from_converse
from ctxpolicy.wire.converse_stream import CONTENT_EVENTS, as_message_events, tagged
from ctxpolicy.wire.frames import AmazonEventStream, Events, ServerSentEvents, framing_of
from ctxpolicy.wire.parsing import Unreadable, parse_json

CUT_OFF = "the stream is cut off; its usage is as far as it got"
_FAULTS_KEPT = 10
_GROWING_FIELDS = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}


class MessageBuilder:
    """Takes parsed events of any shape. Those it does not know, such as `ping`, change nothing."""

    def __init__(self) -> None:
        self.complete = False
        self.started = False
        self._message: JsonObject = {}
        self._blocks: dict[int, JsonObject] = {}
        self._pieces: defaultdict[tuple[int, str], list[str]] = defaultdict(list)

    @property
    def cut_off(self) -> bool:
        """The stream ended with neither its final usage nor an error."""
        return not (self.complete or self._message.get("stop_reason") or "error" in self._message)

    def add(self, event: JsonObject) -> None:
        kind, index = as_text(event.get("type")), event.get("index")
        if kind.startswith("content_block_"):
            if is_integer(index):
                self._add_to_block(kind, index, event)
        elif kind == "message_start":
            self.started = True
            self._message = dict(as_object(event.get("message")))
            self._blocks = dict(enumerate(dict(as_object(block)) for block in as_list(self._message.get("content"))))
            self._pieces.clear()
        elif kind == "message_delta":
            beside = {name: value for name, value in event.items() if name not in ("type", "delta")}
            self._update(as_object(event.get("delta")) | beside)
        elif kind == "message_stop":
            self.complete = True
            if metrics := bedrock_usage(as_object(event.get("amazon-bedrock-invocationMetrics"))):
                self._message["usage"] = metrics | as_object(self._message.get("usage"))
        elif kind == "error":
            self._message["error"] = event.get("error")
        elif kind in CONTENT_EVENTS:
            for each in as_message_events(event, self._blocks):
                self.add(each)
        elif kind in ("messageStop", "metadata"):
            self.complete = kind == "metadata"
            self._update(from_converse(event))

    def message(self) -> JsonObject | None:
        """What has arrived so far. A stream that held only an error gives an error body."""
        if not self.started:
            return {"type": "error", **self._message} if "error" in self._message else self._message or None
        blocks = {index: dict(block) for index, block in sorted(self._blocks.items())}
        for (index, field), pieces in self._pieces.items():
            block = blocks[index]
            block[field] = as_text(block.get(field)) + "".join(pieces)
        return {**self._message, "content": [_with_input(block) for block in blocks.values()]}

    def _update(self, fields: JsonObject) -> None:
        """Counts are running totals, so they replace; null means that the earlier value stands."""
        usage = as_object(self._message.get("usage")) | _stated(as_object(fields.get("usage")))
        self._message |= _stated(fields) | ({"usage": usage} if usage else {})

    def _add_to_block(self, kind: str, index: int, event: JsonObject) -> None:
        if kind == "content_block_start":
            self._forget(index)
            block = self._blocks[index] = dict(as_object(event.get("content_block")))
            if block.get("type") == "fallback" and (model := as_text(dig(block, "to", "model"))):
                self._message["model"] = model
        elif kind == "content_block_stop" and event.get("incomplete"):
            self._forget(index)
        elif kind == "content_block_delta" and index in self._blocks:
            self._add_delta(index, as_object(event.get("delta")))

    def _add_delta(self, index: int, delta: JsonObject) -> None:
        kind, block = as_text(delta.get("type")), self._blocks[index]
        if field := _GROWING_FIELDS.get(kind):
            self._pieces[index, field].append(as_text(delta.get(field)))
        elif kind == "citations_delta":
            block["citations"] = as_list(block.get("citations"))
            block["citations"].append(delta.get("citation"))
        elif kind in ("signature_delta", "compaction_delta"):
            block |= {name: value for name, value in _stated(delta).items() if name != "type"}

    def _forget(self, index: int) -> None:
        self._blocks.pop(index, None)
        for field in _GROWING_FIELDS.values():
            self._pieces.pop((index, field), None)


class StreamAccumulator:
    """Takes a response's bytes as they pass, in any split. It never raises: what it cannot read goes to `faults`."""

    def __init__(self, content_encoding: str = "") -> None:
        self.faults: list[str] = []
        self._decoder = Decoder(content_encoding)
        self._framing: ServerSentEvents | AmazonEventStream | None = None
        self._builder = MessageBuilder()
        self._stopped = False

    def feed(self, chunk: bytes) -> None:
        self._take(self._events_in(chunk))

    def finish(self) -> JsonObject | None:
        """The message as far as it got, the error body, or None if the stream held neither."""
        if self._framing:
            self._take(self._framing.end())
        message = self._builder.message()
        if message and self._builder.cut_off and CUT_OFF not in self.faults:
            self.faults.append(CUT_OFF)
        return message

    def _events_in(self, chunk: bytes) -> Events:
        if data := self._decoder.decode(chunk):
            self._framing = self._framing or framing_of(data)
            yield from self._framing.feed(data)

    def _take(self, events: Events) -> None:
        if self._stopped:
            return
        try:
            for _, event in events:
                if not isinstance(event, Unreadable):
                    self._builder.add(event)
                elif len(self.faults) < _FAULTS_KEPT:
                    self.faults.append(f"an event of the stream: {event}")
        except Unreadable as error:
            self._stopped = True
            self.faults.append(str(error))


def message_from(events: Iterable[object]) -> JsonObject | None:
    builder = MessageBuilder()
    for event in events:
        builder.add(tagged(as_object(event)))
    return builder.message()


def _stated(fields: JsonObject) -> JsonObject:
    return {name: value for name, value in fields.items() if value is not None}


def _with_input(block: JsonObject) -> JsonObject:
    """A tool call's input, parsed. Input that is cut short or invalid stays as text in `partial_json`."""
    if text := block.pop("partial_json", ""):
        try:
            block["input"] = parse_json(as_text(text))
        except Unreadable:
            block["partial_json"] = text
    return block
