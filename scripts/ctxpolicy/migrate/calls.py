"""SDK calls in source code, judged and repaired by the same rules as requests."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from tree_sitter import Node

from ctxpolicy import rules
from ctxpolicy.exchange import SDK_CLIENTS, Exchange
from ctxpolicy.facts import Facts
from ctxpolicy.findings import Finding, Located, finding
from ctxpolicy.jsonvalue import JsonObject, as_text, dig
from ctxpolicy.library import CLIENT_ARGUMENTS
from ctxpolicy.migrate.splices import NotMechanical, Splice, Splicer
from ctxpolicy.migrate.syntax import CALLS, MEMBERS, NAMES, Binding, SourceFile, children_of, descendants, text_of
from ctxpolicy.migrate.target import Target
from ctxpolicy.migrate.values import Evaluation, Written
from ctxpolicy.readers.bodies import beta_names, evident_provider, is_claude
from ctxpolicy.rules.repair import repair, with_edits
from ctxpolicy.rules.subject import UNRESOLVED

_METHODS = "create|stream|parse|count_tokens|countTokens|tool_runner|toolRunner"
_METHOD = re.compile(rf"(?<!threads\.)\bmessages\s*\??\.\s*(?:with_\w+_response\s*\.\s*)?({_METHODS})\b")
_BATCH = re.compile(r"\bmessages\s*\.\s*batches\b")
_ANY_METHOD = re.compile(rf"\.(?:{_METHODS})\(")
_ALIAS = re.compile(r"=[^=\n]{1,200}\.messages\b")
_BOUND = re.compile(r"\.bind\([^()]*\)$")
_HELPER_ARGUMENTS = (*CLIENT_ARGUMENTS, "max_iterations", "compaction_control")
_OTHER_APIS = frozenset(("to", "from", "from_", "body", "thread_id", "role"))
# The arguments on which a change of model can turn.
_DECISIVE = ("model", "max_tokens", "messages", "thinking", "tools", "tool_choice", "output_config", "betas")
# These rest on something being absent, which a value that is not resolved may hold.
_BY_ABSENCE = (
    *("tool_result_orphaned", "tool_call_unanswered", "server_result_orphaned", "server_call_unanswered"),
    *("tool_choice_invalid", "tool_missing", "all_tools_deferred", "tool_reference_unresolved", "mcp_server_mismatch"),
    *("system_message_misplaced", "content_empty", "citations_conflict", "thread_conflict"),
)
_BY_MISSING_MEMBER = ("field_missing", "strict_schema_open", "tool_schema_invalid")


class CallReport(NamedTuple):
    """`model` is the one the call names now, if that is known, and `open` what the splices leave unrepaired."""

    model: str
    line: int
    findings: list[Located]
    open: list[Located]
    splices: list[Splice]


class _Call(NamedTuple):
    node: Node
    method: str
    arguments: JsonObject
    evaluation: Evaluation


def may_call(text: str) -> bool:
    """Whether a file is worth parsing for calls."""
    return bool(_METHOD.search(text) or _BATCH.search(text) or (_ANY_METHOD.search(text) and _ALIAS.search(text)))


class CallChecker:
    def __init__(
        self,
        target: Target,
        facts: Facts,
        unsafe: bool,
        wanted: Callable[[Finding], bool],
        constants: Mapping[str, tuple[SourceFile, Binding] | None],
    ) -> None:
        self._target, self._facts, self._unsafe, self._wanted, self._constants = (
            target,
            facts,
            unsafe,
            wanted,
            constants,
        )

    def reports(self, file: SourceFile) -> Iterator[CallReport]:
        calls = list(filter(None, (self._call(file, *found) for found in _requests(file))))
        followed = set().union(*(call.evaluation.names for call in calls))
        for call in calls:
            yield self._report(file, call, followed)
        for node in descendants(file.root):
            if node.type in MEMBERS and _is_passed_on(node):
                gap = finding("value_unresolved", "", "The SDK's method is handed on; not every call may be checked.")
                found = [Located(str(file.path), node.start_point.row + 1, gap)] * self._wanted(gap)
                yield CallReport("", node.start_point.row + 1, found, found, [])

    def _call(self, file: SourceFile, node: Node, given: Node | None, method: str) -> _Call | None:
        """None for a call to another API, or to a model that stays."""
        evaluation = Evaluation(self._constants)
        value = evaluation.value(file, given, "") if given else {}
        if not isinstance(value, dict):
            value, evaluation.open[""] = {}, Written(file, node)
        value = _with_extra_body(value, evaluation)
        if not _OTHER_APIS.isdisjoint(value) or not (value.keys() & set(_DECISIVE) or evaluation.open):
            return None
        model = as_text(value.get("model"))
        if model and not (is_claude(model) and self._target.takes(model, self._facts)):
            return None
        return _Call(node, method, value, evaluation)

    def _report(self, file: SourceFile, call: _Call, followed: set[int]) -> CallReport:
        node, method, value, evaluation = call
        model = as_text(value.get("model"))
        before = _exchange(value, method, file)
        moved = self._target.moved(before, self._facts)
        # A model that is chosen elsewhere is judged as the target, and left to the user.
        moved.request = before.params | ({"model": moved.model} if model else {})
        evaluation.places[""] = evaluation.places.get("") or Written(file, node)
        # What other code reads too is not this call's to change.
        shared = [
            (holder, written)
            for holder, binding in evaluation.containers
            if (written := binding.values[0]) and (holder is not file or file.readings[binding] - followed)
        ]

        def may_write(splice: Splice) -> bool:
            inside = (holder is splice.file and at.start_byte <= splice.start < at.end_byte for holder, at in shared)
            return not any(inside) and bool(model or not self._target.only)

        return self._repaired(before, moved, evaluation, may_write, node.start_point.row + 1)

    def _repaired(
        self, before: Exchange, moved: Exchange, evaluation: Evaluation, may_write: Callable[[Splice], bool], line: int
    ) -> CallReport:
        def is_sound(found: Finding) -> bool:
            if found.code in _BY_ABSENCE and (evaluation.open or _has_unresolved(before.params)):
                return False
            if found.code == "beta_outdated" and "betas" not in before.params:
                return False  # It is reported at the header's own line.
            is_open = found.path in evaluation.open or found.path.rpartition("/")[0] in evaluation.open
            return self._wanted(found) and not (found.code in _BY_MISSING_MEMBER and is_open)

        def splices_to(after: Exchange) -> list[Splice] | None:
            try:
                made = list(Splicer(evaluation.places, before.params).splices(before.params, after.params))
            except NotMechanical:
                return None
            return made if all(map(may_write, made)) else None

        found = list(filter(is_sound, rules.check(moved, self._facts)))
        by_hand = {each[:3] for each in found if each.fix and splices_to(with_edits(moved, each.fix.edits)) is None}
        mended = repair(moved, self._facts, self._unsafe, lambda each: is_sound(each) and each[:3] not in by_hand)
        splices = splices_to(mended.exchange)
        # A beta that the call does not list has no place to be written.
        unwritten = [each for each in found if each.code.startswith("beta_") and "betas" not in before.params]
        remaining = (
            found if splices is None else [*mended.remaining, *(f for f in found if f[:3] in by_hand), *unwritten]
        )
        gaps = [gap for gap in _gaps(before.params, evaluation) if self._wanted(gap.finding)]
        findings, left = ([_located(each, evaluation) for each in side] + gaps for side in (found, remaining))
        return CallReport(as_text(before.params.get("model")), line, findings, left, splices or [])


def _requests(file: SourceFile) -> Iterator[tuple[Node, Node | None, str]]:
    """Each SDK call and each item of a batch, with the node of its arguments and the method's name."""
    has_batches = _BATCH.search(file.text)
    for node in descendants(file.root):
        function = node.child_by_field_name("function") if node.type in CALLS else None
        if function and (method := _method_of(text_of(function)) or _method_of(_unaliased(file, function))):
            arguments = children_of(node)[-1]
            yield node, arguments if file.is_python else next(iter(children_of(arguments)), None), method
        elif has_batches and node.type in ("pair", "keyword_argument") and _is_batch_item(node):
            yield node, node.child_by_field_name("value"), "create"


def _method_of(spelled: str) -> str | None:
    return next((match[1] for match in _METHOD.finditer(spelled) if match.end() == len(spelled)), None)


def _unaliased(file: SourceFile, function: Node) -> str:
    """The function's name, with an alias of it or of its object spelled out."""
    owner = children_of(function)[:1] if function.type in MEMBERS else []
    for name in (function, *owner):
        binding = file.binding(name) if name.type in NAMES else None
        if binding and len(binding.values) == 1:
            return _BOUND.sub("", text_of(binding.values[0])) + text_of(function).removeprefix(text_of(name))
    return ""


def _with_extra_body(arguments: JsonObject, evaluation: Evaluation) -> JsonObject:
    """The SDK sends the members of `extra_body` as fields of the request."""
    extra = arguments.get("extra_body")
    if not (isinstance(extra, dict) and extra.keys().isdisjoint(arguments)):
        if extra:
            evaluation.open.setdefault("", evaluation.places["/extra_body"])
        return arguments
    for table in (evaluation.places, evaluation.open):
        inside = {path.removeprefix("/extra_body"): at for path, at in table.items() if path.startswith("/extra_body")}
        table.update(inside | table)
    return arguments | extra


def _is_batch_item(member: Node) -> bool:
    members = children_of(member.parent or member)
    labels = {each: text_of(each.child(0) or each).strip("\"'") for each in members}
    return labels[member] == "params" and "custom_id" in labels.values()


def _is_passed_on(member: Node) -> bool:
    holder = member.parent
    if holder is None or holder.type in (*CALLS, *MEMBERS) or holder.child_by_field_name("left") == member:
        return False
    return _method_of(text_of(member)) is not None


def _exchange(arguments: JsonObject, method: str, file: SourceFile) -> Exchange:
    request = {key: value for key, value in arguments.items() if key not in _HELPER_ARGUMENTS}
    if method not in ("create", "count_tokens") and not isinstance(request.get("output_format"), dict):
        # The helpers take a class there, and send it as `output_config.format`.
        request.pop("output_format", None)
    listed, header = request.get("betas"), dig(arguments, "extra_headers", "anthropic-beta")
    named = [*(listed if isinstance(listed, list) else [listed]), header]
    is_known = UNRESOLVED not in named and any(named)
    exchange = Exchange(
        request=request, model=as_text(request.get("model")), betas=beta_names(named) if is_known else None
    )
    exchange.endpoint = "count_tokens" if method.startswith("count") else "messages"
    clients = [name for name, client in SDK_CLIENTS.items() if re.search(rf"{client}\(", file.text)]
    exchange.provider = clients[0] if len(clients) == 1 else evident_provider(exchange.model, exchange)
    return exchange


def _has_unresolved(value: Any) -> bool:
    if isinstance(value, dict):
        return any(_has_unresolved(item) for key, item in value.items() if key not in ("text", "system", "model"))
    return value is UNRESOLVED or (isinstance(value, list) and any(map(_has_unresolved, value)))


def _located(found: Finding, evaluation: Evaluation) -> Located:
    path = found.path or "/betas" * found.code.startswith("beta_")
    while path not in evaluation.places:
        path = path.rpartition("/")[0]
    place = evaluation.places[path]
    return Located(str(place.file.path), place.line, found)


def _gaps(request: JsonObject, evaluation: Evaluation) -> Iterator[Located]:
    for name in _DECISIVE:
        value = request.get(name)
        if value is UNRESOLVED or (isinstance(value, list) and UNRESOLVED in value):
            yield _located(finding("value_unresolved", f"/{name}", f"`{name}` is only known at run time."), evaluation)
    if spread := evaluation.open.get(""):
        gap = finding("value_unresolved", "", "Some arguments are only known at run time.")
        yield Located(str(spread.file.path), spread.line, gap)
