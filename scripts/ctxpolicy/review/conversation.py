"""One agent's conversation. Its history only grows, so each call reads the last one's prompt from the cache."""

from collections.abc import Callable, Sequence
from typing import Any

from ctxpolicy.core.credentials import masked
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.review.caller import Caller, Stopped
from ctxpolicy.review.replies import form_faults, reply_schema, shown_schema
from ctxpolicy.review.tools import Tool, is_error

ANSWER_TOOL = "answer"
MAX_TURNS = {"producer": 16, "verifier": 8}
_ANSWER_ALONE = f"Call {ANSWER_TOOL} once and alone, after you have read the other tools' results."
_ANSWER_USE = "Give your whole answer. Call it alone."
# The last turn's marker is written, and the one before it is read however many blocks lie between them.
_MARKED_TURNS = 2


class Conversation:
    """`heard` is told each tool's name and result."""

    def __init__(
        self,
        caller: Caller,
        role: str,
        system: str,
        tools: Sequence[Tool],
        shape: type,
        heard: Callable[[str, str], None] = lambda name, result: None,
    ) -> None:
        self._caller, self._role, self._system, self._heard = caller, role, system, heard
        self._tools = {tool.name: tool for tool in tools}
        self._schema = reply_schema(shape)
        self._messages: list[JsonObject] = []
        self._answer_id: str | None = None
        self._turns_left = MAX_TURNS[role]

    def ask(self, text: str) -> Any:
        """The agent's answer, in the right form. After an answer, `text` is what is wrong with it."""
        said = [_result(self._answer_id, text, failed=True) if self._answer_id else _text(text)]
        while self._turns_left:
            self._turns_left -= 1
            last = [] if self._turns_left else [_text(f"This is your last turn: call {ANSWER_TOOL} now.")]
            self._messages.append({"role": "user", "content": said + last})
            blocks = self._caller.ask(self._role, self._prompt())
            self._messages.append({"role": "assistant", "content": blocks})
            calls = [block for block in blocks if block["type"] == "tool_use"]
            if [call["name"] for call in calls] == [ANSWER_TOOL] and not form_faults(calls[0]["input"], self._schema):
                self._answer_id = calls[0]["id"]
                return calls[0]["input"]
            said = [self._run(call) for call in calls] or [_text(_ANSWER_ALONE)]
        raise Stopped(f"The {self._role} gave no answer of the right form in {MAX_TURNS[self._role]} turns.")

    def _run(self, call: JsonObject) -> JsonObject:
        name, given = call["name"], call["input"]
        if name == ANSWER_TOOL:
            return _result(call["id"], "\n".join(form_faults(given, self._schema)) or _ANSWER_ALONE, failed=True)
        if name not in self._tools:
            return _result(call["id"], f"There is no tool {name!r}.", failed=True)
        if not is_error(text := masked(self._tools[name].run(given))):
            self._heard(name, text)
        return _result(call["id"], text, is_error(text))

    def _prompt(self) -> JsonObject:
        answer = {"name": ANSWER_TOOL, "description": _ANSWER_USE, "input_schema": self._schema}
        defined: list[JsonObject] = [*(tool.definition for tool in self._tools.values()), answer]
        tools = [each | {"input_schema": shown_schema(each["input_schema"])} for each in defined]
        messages = list(self._messages)
        for place in range(len(messages) - 1, -1, -2)[:_MARKED_TURNS]:
            *earlier, last = messages[place]["content"]
            messages[place] = {"role": "user", "content": [*earlier, last | {"cache_control": {"type": "ephemeral"}}]}
        return {"system": self._system, "tools": tools, "messages": messages}


def _text(text: str) -> JsonObject:
    return {"type": "text", "text": text}


def _result(call_id: str, text: str, failed: bool = False) -> JsonObject:
    return {"type": "tool_result", "tool_use_id": call_id, "content": text} | ({"is_error": True} if failed else {})
