"""Values that libraries spell in their own way, as far as a change of model can turn on them."""

import re
from collections.abc import Callable
from typing import Any

from ctxpolicy.core.jsonvalue import JsonObject, as_object, as_text, dig
from ctxpolicy.rules.subject import UNRESOLVED

ROLES = {
    **dict.fromkeys(("user", "human", "tool"), "user"),
    **dict.fromkeys(("assistant", "ai"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
}
DATED_TYPE = re.compile(r"_20\d{6}$")
_CHOICES = {"auto": "auto", "none": "none", "any": "any", "required": "any"}


def turn_indexes(turns: Any) -> list[int]:
    """Those that stay among the messages. Each library moves the others to `system`."""
    listed = turns if isinstance(turns, list) else []
    return [index for index, turn in enumerate(listed) if dig(_turn(turn), "role") != "system"]


def _turns(turns: Any) -> Any:
    if isinstance(turns, str):
        return _prompt(turns)
    return [_turn(turns[index]) for index in turn_indexes(turns)] or UNRESOLVED


def _prompt(prompt: Any) -> Any:
    return _turns(prompt) if isinstance(prompt, list) else [{"role": "user", "content": _text(prompt)}]


def _turn(turn: Any) -> Any:
    if isinstance(turn, str):
        turn = ["user", turn]
    if isinstance(turn, list) and len(turn) == 2:
        turn = {"role": turn[0], "content": turn[1]}
    role = ROLES.get(as_text(dig(turn, "role")))
    return {"role": role, "content": _text(turn.get("content"))} if role else UNRESOLVED


def _text(content: Any) -> Any:
    """Only text is read. Libraries convert other blocks, and clean up empty ones, each in its own way."""
    if isinstance(content, list) and all(isinstance(dig(block, "text"), str) for block in content):
        content = "".join(block["text"] for block in content)
    return content if isinstance(content, str) and content.strip() else UNRESOLVED


def _tools(tools: Any) -> Any:
    """A function stands for any tool of the user's own, whose schema the library writes."""
    if not isinstance(tools, list | dict):
        return UNRESOLVED
    listed = tools.values() if isinstance(tools, dict) else tools
    return [tool if _is_anthropics(tool) else _own_tool(index) for index, tool in enumerate(listed)]


def _is_anthropics(tool: Any) -> bool:
    kind = dig(tool, "type")
    return kind is UNRESOLVED or bool(DATED_TYPE.search(as_text(kind)))


def _own_tool(index: int) -> JsonObject:
    return {"name": f"tool_{index}", "input_schema": {"type": "object"}}


def _choice(choice: Any) -> Any:
    if isinstance(choice, str):
        return {"type": _CHOICES[choice]} if choice in _CHOICES else {"type": "tool", "name": choice}
    given = as_object(choice)
    # Converse names the kind by its only key.
    kind = as_text(given.get("type", next(iter(given), None)))
    if kind in ("tool", "function"):
        name = given.get("name") or given.get("toolName") or dig(given, kind, "name")
        return {"type": "tool", "name": name or UNRESOLVED}
    return {"type": _CHOICES[kind]} if kind in _CHOICES else UNRESOLVED


def _budget(thinking: Any) -> Any:
    if not isinstance(thinking, dict):
        return UNRESOLVED
    return {"budget_tokens" if key == "budgetTokens" else key: value for key, value in thinking.items()}


CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "turns": _turns,
    "prompt": _prompt,
    "tools": _tools,
    "choice": _choice,
    "budget": _budget,
    "effort": lambda effort: {"effort": effort},
}
