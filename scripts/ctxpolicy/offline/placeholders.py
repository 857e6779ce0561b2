"""Replies that keep a program going. A tool call really acts, so one is made only where it was asked for by name."""

import base64
import json
import logging
import shlex
import threading
from collections.abc import Collection
from itertools import groupby
from typing import Any

from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig
from ctxpolicy.offline.instances import NoInstance, instance_of

log = logging.getLogger("ctxpolicy")

_NOTICES_GIVEN = 20
_TOOLS_SUGGESTED = 8


class Placeholders:
    """`tools` may be called, each once in a user turn, in this order. Threads may share it."""

    def __init__(self, tools: Collection[str]) -> None:
        self._allowed = list(dict.fromkeys(tools))
        self._never_offered = set(tools)
        self._told: set[str] = set()
        self._lock = threading.Lock()

    def blocks(self, request: JsonObject, serial: str) -> list[JsonObject]:
        """`serial` goes into the text, so that no two conversations look like one."""
        offered = {as_text(tool.get("name")): tool for tool in map(as_object, as_list(request.get("tools")))}
        schema = dig(request, "output_config", "format", "schema") or dig(request, "output_format", "schema")
        name = self._tool_to_call(request, offered)
        try:
            if name:
                return [{"type": "tool_use", "name": name, "input": _input_for(offered[name], serial)}]
            if isinstance(schema, dict):
                return [{"type": "text", "text": json.dumps(instance_of(schema, serial))}]
        except NoInstance:
            owner = f"the tool {name!r}" if name else "an output format"
            self._tell(f"No placeholder could be made for {owner}, so the reply was text. Script it with --replies.")
        return [{"type": "text", "text": f"Simulated reply {serial}."}]

    def note_tools(self, request: JsonObject) -> None:
        self._never_offered -= {as_text(dig(tool, "name")) for tool in as_list(request.get("tools"))}

    def report_never_offered(self) -> None:
        """Most likely the name was misspelled."""
        for name in sorted(self._never_offered):
            self._tell(f"--call-tool {shlex.quote(name)}: no request offered a tool of that name.")

    def _tool_to_call(self, request: JsonObject, offered: Collection[str]) -> str | None:
        choice = dig(request, "tool_choice", "type")
        if choice == "tool":
            name = as_text(dig(request, "tool_choice", "name"))
            return name if name in offered else None
        if choice == "none":
            return None
        allowed = [name for name in self._allowed if name in offered]
        due = _not_called_this_turn(allowed, as_list(request.get("messages")), must_call=choice == "any")
        if choice == "any" and not due:
            self._suggest([name for name in offered if name and name not in allowed])
        return due[0] if due else None

    def _suggest(self, names: list[str]) -> None:
        if not names:
            return
        options = [f"--call-tool {shlex.quote(name)}" for name in names if name.isprintable()]
        more = " or another" if len(options) > _TOOLS_SUGGESTED else ""
        self._tell(
            "A request demands a tool call (tool_choice any) and got text, because a tool that is called really runs. "
            f"To let the program go on, pass {' or '.join(options[:_TOOLS_SUGGESTED])}{more}."
        )

    def _tell(self, notice: str) -> None:
        with self._lock:
            if notice in self._told or len(self._told) >= _NOTICES_GIVEN:
                return
            self._told.add(notice)
        log.warning("%s", notice)


def _input_for(tool: JsonObject, serial: str) -> Any:
    """The input of a tool that the API defines is not ours to guess."""
    if not isinstance(schema := tool.get("input_schema"), dict):
        raise NoInstance
    return instance_of({"type": "object"} | schema, serial)


def _not_called_this_turn(names: list[str], messages: list[Any], must_call: bool) -> list[str]:
    due = names
    for is_reply, run in groupby(messages, lambda message: dig(message, "role") == "assistant"):
        blocks = [as_object(block) for message in run for block in as_list(dig(message, "content"))]
        types = [block.get("type") for block in blocks]
        if is_reply:
            called = [block.get("name") for block in blocks if block.get("type") == "tool_use"]
            due = [name for name in due if name not in called]
        # Text beside a tool result is mostly an agent's reminder, and to call again there would never end. But where
        # every answer is a tool call, the user's next question arrives beside the last result.
        elif "tool_result" not in types or (must_call and not due and "text" in types):
            due = names
    return due


def completed(blocks: list[JsonObject], request: JsonObject, serial: str) -> list[JsonObject]:
    """With an id for each tool call, and the thinking that the API wants back when thinking has a budget."""
    blocks = [
        {**block, "id": f"toolu_offline_{serial}_{index}"} if block["type"] == "tool_use" else block
        for index, block in enumerate(blocks)
    ]
    if dig(request, "thinking", "type") != "enabled":
        return blocks
    thought = "" if dig(request, "thinking", "display") == "omitted" else "Simulated thinking."
    signature = base64.b64encode(f"simulated {serial}".encode()).decode()
    return [{"type": "thinking", "thinking": thought, "signature": signature}, *blocks]
