"""A made-up application with the policy's model and settings, which holds one conversation."""

from dataclasses import replace
from itertools import count

from ctxpolicy.core.jsonvalue import JsonObject, as_list
from ctxpolicy.drills.rig import Call, Rig
from ctxpolicy.drills.subject import Subject
from ctxpolicy.offline.replies import Reply
from ctxpolicy.policy.spelling import EDIT_PATHS, context_edits
from ctxpolicy.policy.stated import is_stated
from ctxpolicy.tokens import TokenCounter

TOOL = "drill_lookup"
MARKER = {"type": "ephemeral"}
# Over the least that any model caches.
SYSTEM_TOKENS = 5000
_SENTENCE = "Row 17 of the ledger has 4 crates, 93 jars and 260 lids.\n"
_CHUNK_TOKENS = 4000


def text(words: str) -> JsonObject:
    return {"type": "text", "text": words}


def user(*blocks: JsonObject) -> JsonObject:
    return {"role": "user", "content": list(blocks)}


def assistant(*blocks: JsonObject) -> JsonObject:
    return {"role": "assistant", "content": list(blocks)}


def tool(name: str) -> JsonObject:
    schema = {"type": "object", "properties": {"row": {"type": "integer"}}}
    return {"name": name, "description": "Looks up a row of the ledger.", "input_schema": schema}


class Application:
    """`fields` is all of a request but its messages. Its history always ends where a request can be sent."""

    def __init__(self, subject: Subject, *tools: str) -> None:
        view = subject.view
        self.rig, self.subject = Rig(subject), subject
        self._serials = count(1)
        self._tokens_a_character = TokenCounter("quick").text(_SENTENCE * 30, subject.model) / len(_SENTENCE * 30)
        self.fields: JsonObject = {
            "model": view["target"]["model"],
            "max_tokens": view["request"]["max_tokens"],
            "tools": [tool(name) for name in dict.fromkeys((TOOL, *view["retention"]["tools"], *tools))],
            "system": [text(f"You keep the books of a warehouse.\n{self.words(SYSTEM_TOKENS)}")],
            **_settings(subject),
        }
        self.messages = [user(self.question())]

    @property
    def request(self) -> JsonObject:
        return self.fields | {"messages": list(self.messages)}

    @property
    def size(self) -> int:
        return self.rig.upstream.count(self.rig.exchange(self.request))

    def words(self, tokens: int) -> str:
        length = max(1, round(tokens / self._tokens_a_character))
        return (_SENTENCE * (length // len(_SENTENCE) + 1))[:length].strip()

    def filler(self, tokens: int) -> list[JsonObject]:
        """The blocks repeat one text, so that a million tokens are counted as quickly as a few thousand."""
        chunks, rest = divmod(tokens, _CHUNK_TOKENS)
        return [text(self.words(_CHUNK_TOKENS))] * chunks + ([text(self.words(rest))] if rest else [])

    def question(self) -> JsonObject:
        return text(f"Question {next(self._serials)}: what does the ledger say of the next row, and is it in stock?")

    def reply(self, calling: str | None = None, thinks: bool = False) -> Reply:
        """No two are alike, since the guard tells conversations apart by their replies."""
        number = next(self._serials)
        blocks = [text(f"Answer {number}: the ledger has that row, and I have checked it against the stock list.")]
        if thinks or self.fields.get("thinking", {}).get("type") == "enabled":
            blocks.insert(0, {"type": "thinking", "thinking": f"Thought {number}.", "signature": f"c2ln{number:08}"})
        if calling:
            blocks.append({"type": "tool_use", "id": f"toolu_{number:06}", "name": calling, "input": {"row": number}})
        return Reply(blocks)

    def send(self, reply: Reply | None = None) -> Call:
        """The history stays as it is."""
        return self.rig.call(self.request, reply or self.reply())

    def turn(self, reply: Reply | None = None, result_tokens: int = 0, pause: float = 1) -> Call:
        """Sends the history and, if that is answered, goes on from the reply."""
        call = self.send(reply)
        if call.body and call.is_answered:
            self.go_on(call.body["content"], result_tokens)
        self.rig.pause(pause)
        return call

    def go_on(self, blocks: list[JsonObject], result_tokens: int = 0) -> None:
        """Appends a reply, and the tools' results or else the next question."""
        results = [
            {
                "type": "tool_result",
                "tool_use_id": block["id"],
                "content": [text(f"Result of {block['id']}."), *self.filler(result_tokens)],
            }
            for block in blocks
            if block["type"] == "tool_use"
        ]
        self.messages += [assistant(*blocks), user(*results or [self.question()])]

    def grow_to(self, tokens: int) -> None:
        """Pads the last message until the whole history has about this size."""
        # The second and third rounds make up for the framing of the blocks that the first one added.
        for share in (0.9, 0.98, 1):
            if (missing := tokens - self.size) > 0:
                self.add(self.filler(round(share * missing)))

    def add(self, blocks: list[JsonObject]) -> None:
        self.messages[-1] = user(*as_list(self.messages[-1]["content"]), *blocks)

    def fully(self, reply: Reply) -> Reply:
        """Billed as if it ran to `max_tokens`."""
        return replace(reply, usage={"output_tokens": self.fields["max_tokens"]})


def _settings(subject: Subject) -> JsonObject:
    view, settings = subject.view, subject.view["request"]
    fields: JsonObject = {}
    if settings["thinking"] != "default":
        budget = {"budget_tokens": settings["thinking_budget"]} if settings["thinking"] == "enabled" else {}
        fields["thinking"] = {"type": settings["thinking"], **budget}
    if settings["effort"] != "default":
        fields["output_config"] = {"effort": settings["effort"]}
    if own := [edit for edit in context_edits(view) if not is_stated(view, EDIT_PATHS[edit["type"]])]:
        fields["context_management"] = {"edits": own}
    return fields
