"""Which of a request's blocks the model is shown."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

from ctxpolicy.core.jsonvalue import JsonObject, as_count, as_list, as_object, as_text, dig
from ctxpolicy.facts import Model
from ctxpolicy.request.blocks import BILLING_HEADER, THINKING_TYPES, Block, edits_in, keeps_all_thinking, role_at


class Survey(NamedTuple):
    # The message and block of the latest summary. The API ignores what comes before.
    start: tuple[int, int]
    cites: bool
    # The place of the first block that is or holds an image, if there is one.
    first_image: str


class History:
    def __init__(self, request: JsonObject, model: Model) -> None:
        self.messages = as_list(request.get("messages"))
        self.model = model
        # A caller that knows which messages hold media, citations or a summary can spare the others a walk.
        self.surveyed: Iterable[int] = range(len(self.messages))
        # By type, without its date.
        self.edits = {as_text(edit.get("type")).rstrip("_0123456789"): edit for edit in edits_in(request)}
        self.clears_tool_uses = "clear_tool_uses" in self.edits

    def role(self, index: int) -> str:
        return role_at(self.messages, index)

    def content(self, index: int) -> list[Any]:
        return as_list(as_object(self.messages[index]).get("content"))

    def shows(self, block: Block) -> bool:
        if block.layer == "tools":
            return not block.value.get("defer_loading")
        if block.layer == "system":
            return not as_text(block.value.get("text")).startswith(BILLING_HEADER)
        index, (start_message, start_block) = block.message_index, self.survey.start
        if index < start_message or (index == start_message and max(block.place, 0) < start_block):
            return False
        if block.type in THINKING_TYPES:
            return index > self.thinking_kept_after
        if block.role == "system" and dig(self.messages[index], "clear_at") == "next_user_message":
            return index > self.last_user_message
        return True

    @cached_property
    def survey(self) -> Survey:
        start, cites, images = (-1, 0), False, []
        for index in self.surveyed:
            for place, block in enumerate(self.content(index)):
                kind = block.get("type") if isinstance(block, dict) else None
                if kind == "compaction":
                    start = (index, place) if block.get("content") else start
                elif kind == "document" or kind == "search_result":
                    cites = cites or bool(dig(block, "citations", "enabled"))
                elif kind == "image":
                    images.append((index, place))
                elif kind == "tool_result" and isinstance(inner := block.get("content"), list):
                    cites = cites or any(dig(item, "citations", "enabled") for item in inner)
                    images += [(index, place) for item in inner if dig(item, "type") == "image"]
        return Survey(start, cites, "/messages/{}/content/{}".format(*images[0]) if images else "")

    @cached_property
    def last_user_message(self) -> int:
        return next((index for index in reversed(range(len(self.messages))) if self.role(index) == "user"), -1)

    @cached_property
    def thinking_kept_after(self) -> int:
        """The message after which thinking stays in the prompt."""
        edit = self.edits.get("clear_thinking", {})
        if keeps_all_thinking(edit):
            return -1
        if turns := as_count(dig(edit, "keep", "value")):
            return self._start_of_last_thinking_turns(turns)
        if self.model.get("keeps_old_thinking") is False:
            return next((index for index in reversed(range(len(self.messages))) if self._opens_turn(index)), -1)
        return -1

    def _start_of_last_thinking_turns(self, turns: int) -> int:
        thought = False
        for index in reversed(range(len(self.messages))):
            thought = thought or any(dig(block, "type") in THINKING_TYPES for block in self.content(index))
            if thought and self._opens_turn(index):
                turns, thought = turns - 1, False
                if not turns:
                    return index
        return -1

    def _opens_turn(self, index: int) -> bool:
        return self.role(index) == "user" and all(dig(block, "type") != "tool_result" for block in self.content(index))
