"""Signs that a history which is built at run time ends with the assistant's turn.

Every such turn in the source counts, unless another turn follows it in its list or it records a reply.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from ctxpolicy.core.jsonvalue import JsonObject, as_list, dig
from ctxpolicy.migrate.calls import Call
from ctxpolicy.migrate.libraries.arguments import INVOCATIONS, given_to
from ctxpolicy.migrate.libraries.conversions import ROLES
from ctxpolicy.migrate.libraries.forms import knowledge
from ctxpolicy.migrate.project import Project
from ctxpolicy.migrate.values import LISTS, OBJECTS, Evaluation
from ctxpolicy.rewriting.syntax import CALLS, FUNCTIONS, SourceFile, Spot, children_of, descendants, text_of
from ctxpolicy.rules.subject import UNRESOLVED

_SPELLS_ASSISTANT = re.compile(r"""assistant|AIMessage|["']ai["']""")


class _Turns(NamedTuple):
    """The messages written in a file, in order, and the first that may be a prefill."""

    starts: list[int]
    roles: list[str]
    prefill: Spot | None


class Prefills:
    def __init__(self, project: Project, calls: list[Call]) -> None:
        self._project, self._calls = project, calls
        self._turns = cache(self._turns_in)
        self._near = cache(self._prefill_near)

    def possible_at(self, call: Call, request: JsonObject, may_change: bool) -> Spot | None:
        """For what the rules cannot see in `request`, which is the call's after its repairs.

        `may_change` if other code gets hold of its messages.
        """
        if call.exchange.endpoint == "count_tokens":
            return None
        messages = as_list(request.get("messages"))
        if messages and isinstance(role := dig(messages[-1], "role"), str):
            if role == "assistant" and dig(messages[-1], "content") is UNRESOLVED:
                return call.spot
            if not may_change:
                return None
        turns = self._turns(call.file.path)
        last = bisect_left(turns.starts, call.node.end_byte) - 1
        if last >= 0 and turns.roles[last] == "assistant" and turns.starts[last] >= _function_of(call.node).start_byte:
            return turns.prefill or call.spot
        return self._near(call.file.path)

    def _prefill_near(self, path: Path) -> Spot | None:
        """In the file, in one that it imports, or in one that imports it."""
        paths = (path, *self._project.imported_by(path), *self._importers.get(path, ()))
        return next(filter(None, (self._turns(each).prefill for each in paths)), None)

    @cached_property
    def _importers(self) -> dict[Path, list[Path]]:
        importers = defaultdict(list)
        for path, text in self._project.texts.items():
            if _SPELLS_ASSISTANT.search(text):
                for imported in self._project.imported_by(path):
                    importers[imported].append(path)
        return importers

    @cached_property
    def _asking(self) -> set[str]:
        """The names by which a model is asked: the SDK's methods in use, and the functions around them."""
        functions = {text_of(_name_of(_function_of(call.node))) for call in self._calls}
        return (functions | {_callee(call.file, call.node) for call in self._calls}) - {""}

    def _turns_in(self, path: Path) -> _Turns:
        file = self._project.file(path)
        starts, roles, prefill = [], [], None
        asked: Node | None = None
        for node in descendants(file.root):
            if _callee(file, node) in self._asking:
                asked = node
            members = self._members(file, node) if node.type in OBJECTS else self._short_turn(file, node)
            role = members.get("role")
            if isinstance(role, str):
                starts.append(node.start_byte)
                roles.append(role)
            if role == "assistant" and not prefill and _is_last(node):
                is_reply = not isinstance(members.get("content"), str) and _follows(node, asked)
                prefill = None if is_reply else file.spot(node)
        return _Turns(starts, roles, prefill)

    def _short_turn(self, file: SourceFile, node: Node) -> dict[str, object]:
        """As LangChain takes one: `AIMessage(text)`, or a role and a text in a list of messages."""
        parts = children_of(node) if node.type in (*LISTS, *INVOCATIONS) else []
        if node.type in INVOCATIONS:
            role, parts = knowledge()["values"]["turns"].get(file.callee(node)), given_to(node)[:1]
        else:
            is_pair = len(parts) == 2 and node.parent is not None and node.parent.type in (*LISTS, "argument_list")
            role = ROLES.get(file.tail(parts[0])[1:-1]) if is_pair and parts[0].type == "string" else None
        if not (role and parts):
            return {}
        content = parts[-1].child_by_field_name("value") or parts[-1]
        return {"role": role, "content": Evaluation(self._project).value(file, content, "")}

    def _members(self, file: SourceFile, holder: Node) -> dict[str, object]:
        pairs = (each for each in holder.named_children if each.type in ("pair", "keyword_argument"))
        named = {file.label(pair): children_of(pair)[-1] for pair in pairs if children_of(pair)}
        if "role" not in named:
            return {}
        keys = named.keys() & {"role", "content"}
        return {key: Evaluation(self._project).value(file, named[key], "") for key in keys}


def _follows(turn: Node, asked: Node | None) -> bool:
    """Whether the model has answered earlier in the turn's function."""
    return asked is not None and _function_of(turn).start_byte <= asked.start_byte < asked.end_byte <= turn.start_byte


def _callee(file: SourceFile, node: Node) -> str:
    return file.callee(node).rpartition(".")[2].strip() if node.type in CALLS else ""


def _name_of(function: Node) -> Node | None:
    """An arrow function has its name from its declaration."""
    holder = function.parent if function.type == "arrow_function" else function
    return holder.child_by_field_name("name") if holder else None


def _is_last(node: Node) -> bool:
    if node.parent is None or node.parent.type not in LISTS:
        return True
    following = node.next_named_sibling
    while following and following.type == "comment":
        following = following.next_named_sibling
    return following is None


def _function_of(node: Node) -> Node:
    """The whole file for a node outside any function."""
    while (parent := node.parent) and node.type not in FUNCTIONS:
        node = parent
    return node
