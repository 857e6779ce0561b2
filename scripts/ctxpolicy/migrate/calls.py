"""The SDK calls in a file, each with the request that it sends as far as the source shows it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from ctxpolicy.core.exchange import DEFAULT_PROVIDER, Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_text, dig
from ctxpolicy.migrate.bindings import ASSIGNMENTS
from ctxpolicy.migrate.clients import METHODS, Client, Clients
from ctxpolicy.migrate.libraries.forms import Library, Mend
from ctxpolicy.migrate.names import Names
from ctxpolicy.migrate.project import Project
from ctxpolicy.migrate.values import OBJECTS, Evaluation, Written
from ctxpolicy.rewriting.syntax import CALLS, MEMBERS, WRAPPERS, SourceFile, Spot, children_of, descendants, text_of
from ctxpolicy.rules.subject import UNRESOLVED
from ctxpolicy.wire.arguments import CLIENT_ARGUMENTS
from ctxpolicy.wire.bodies import beta_names, evident_provider, is_claude

_METHOD = re.compile(rf"(?<!threads\.)\bmessages\s*\??\.\s*(?:with_\w+_response\s*\.\s*)?({METHODS})\b")
_BATCH = re.compile(r"\bmessages\s*\.\s*batches\b")
_REQUEST_WORD = re.compile(r"\b(?:messages|max_tokens|maxTokens)\b")
_CALL_WORD = re.compile(rf"\b(?:model|getattr|{METHODS})\b")
_LONGEST_CHAIN = 6
_BOUND = re.compile(r"\.bind\([^()]*\)$")
_HELPER_ARGUMENTS = (*CLIENT_ARGUMENTS, "max_iterations", "compaction_control")
_OTHER_APIS = frozenset(("to", "from", "from_", "body", "thread_id", "role"))
_REQUEST_FIELDS = ("model", "max_tokens", "messages", "thinking", "tools", "tool_choice", "output_config", "betas")
_ENDPOINTS = {"count_tokens": "count_tokens", "countTokens": "count_tokens", "batch": "batch"}
_BATCH_CALL = re.compile(r"\bmessages\s*\.\s*batches\s*\.\s*create$")


class Route(NamedTuple):
    """How a call through another library differs from the SDK's.

    `mends` are the library's that apply, and `prefix` stands before the model's id. The `converted` fields are not
    written as the request has them. `homes` are the objects that would take a new field, by its name or `*` for any.
    `unknown` are the arguments that were not understood, and `read` the calls and the URL that were.
    """

    library: Library
    mends: list[Mend]
    prefix: str
    converted: frozenset[str]
    homes: dict[str, Written]
    unknown: list[tuple[str, Spot]]
    read: list[Written]


class Call(NamedTuple):
    """`arguments` hold those of the client too, such as `extra_headers`, and `exchange` only the request's."""

    file: SourceFile
    node: Node
    arguments: JsonObject
    exchange: Exchange
    evaluation: Evaluation
    client: Client
    route: Route | None = None
    # Of an SDK call: where its arguments are written, and the method's name.
    given: Node | None = None
    method: str = ""

    @property
    def spot(self) -> Spot:
        return self.file.spot(self.node)

    @property
    def model(self) -> str:
        """Empty if it is only known at run time."""
        return as_text(self.arguments.get("model"))

    @property
    def sets_model(self) -> bool:
        """False for a method of an object that an earlier call set up."""
        return self.route is None or self.route.read[0].node == self.node

    def spot_of(self, path: str) -> Spot:
        """Where that part of the request is written, or else the nearest part around it."""
        while path not in self.evaluation.places:
            path = path.rpartition("/")[0]
        return self.evaluation.places[path].spot


def may_call(text: str) -> bool:
    """Whether a file is worth parsing for calls."""
    return bool(_REQUEST_WORD.search(text) and (_CALL_WORD.search(text) or _BATCH.search(text)))


def calls_in(project: Project, clients: Clients, file: SourceFile) -> Iterator[Call]:
    for node, given, method in _requests(project.names(file.path)):
        evaluation = Evaluation(project)
        value = evaluation.value(file, given, "") if given else {}
        evaluation.places.setdefault("", Written(file, node))
        if not isinstance(value, dict):
            value, evaluation.open[""] = {}, Written(file, node)
        value = with_extra_body(value, evaluation)
        # Other APIs have a `messages.create` too.
        if _OTHER_APIS.isdisjoint(value) and (value.keys() & set(_REQUEST_FIELDS) or evaluation.open):
            client = clients.of(file, children_of(node)[0] if node.type in CALLS else node)
            exchange = exchange_of(value, method, client.providers)
            yield Call(file, node, value, exchange, evaluation, client, given=given, method=method)


def unfollowed_calls(clients: Clients, file: SourceFile) -> Iterator[tuple[Spot, str]]:
    """Where the SDK may be called with arguments that `calls_in` does not give, and why."""
    batches, has_items = [], False
    for node in descendants(file.root):
        has_items = has_items or _is_batch_item(file, node)
        if node.type in MEMBERS and _BATCH_CALL.search(_spelled(file, node)):
            batches.append(file.spot(node))
        elif node.type in MEMBERS and _is_passed_on(file, node):
            yield file.spot(node), "The SDK's method is handed on; not every call may be checked."
        elif node.type in MEMBERS and _is_resource_passed_on(file, node) and clients.is_from_sdk(file, node):
            yield file.spot(node), "The SDK's `messages` is handed on; not every call may be checked."
    if not has_items:
        yield from ((spot, "The items of this batch are made elsewhere.") for spot in batches)


def unsent_requests(project: Project, file: SourceFile, followed: set[int]) -> Iterator[Spot]:
    """Arguments and objects that have the shape of a request, and that no SDK call was found to take."""
    for node in descendants(file.root):
        if node.type not in OBJECTS or node.id in followed:
            continue
        members = {file.label(each): each for each in children_of(node)}
        if "model" in members and any(map(_REQUEST_WORD.fullmatch, members)):
            given = members["model"].child_by_field_name("value") or members["model"]
            model = Evaluation(project).value(file, given, "")
            if not isinstance(model, str) or is_claude(model):
                yield file.spot(node)


def _requests(names: Names) -> Iterator[tuple[Node, Node | None, str]]:
    """Each SDK call and each item of a batch, with the node of its arguments and the method's name."""
    file = names.file
    has_batches = _BATCH.search(file.text)
    for node in descendants(file.root):
        function = node.child_by_field_name("function") if node.type in CALLS else None
        if function and (method := _method_of(_spelled(file, function)) or _method_of(_unaliased(names, function))):
            arguments = children_of(node)[-1]
            yield node, arguments if file.is_python else next(iter(children_of(arguments)), None), method
        elif has_batches and _is_batch_item(file, node):
            yield node, node.child_by_field_name("value"), "batch"


def _spelled(file: SourceFile, node: Node) -> str:
    """The end of a chain such as `a.b.c`, without the comments, line breaks and casts between its links."""
    links: list[str] = []
    while node.type in (*MEMBERS, *WRAPPERS) and len(links) < _LONGEST_CHAIN and (parts := children_of(node)):
        if node.type in MEMBERS:
            links.append(text_of(parts[-1]))
        node = parts[0]
    return ".".join([file.tail(node), *reversed(links)])


def _method_of(spelled: str) -> str | None:
    return next((match[1] for match in _METHOD.finditer(spelled) if match.end() == len(spelled)), None)


def _unaliased(names: Names, function: Node) -> str:
    """The function's name, with an alias of it or of its object spelled out."""
    owner = children_of(function)[:1] if function.type in MEMBERS else []
    for name in (function, *owner):
        if (binding := names.binding(name)) and binding.value:
            return _BOUND.sub("", _spelled(names.file, binding.value)) + text_of(function).removeprefix(text_of(name))
    return ""


def with_extra_body(arguments: JsonObject, evaluation: Evaluation) -> JsonObject:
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


def _is_batch_item(file: SourceFile, member: Node) -> bool:
    if file.label(member) != "params" or member.parent is None:
        return False
    return any(file.label(each) == "custom_id" for each in children_of(member.parent))


def _is_passed_on(file: SourceFile, member: Node) -> bool:
    if _method_of(_spelled(file, member)) is None or (holder := member.parent) is None:
        return False
    if holder.type in MEMBERS:
        return text_of(children_of(holder)[-1]) in ("bind", "call", "apply")
    return holder.type not in CALLS and holder.child_by_field_name("left") != member


def _is_resource_passed_on(file: SourceFile, member: Node) -> bool:
    """Giving it a second name does not count, since calls through that name are followed."""
    holder = member.parent
    if holder is None or holder.type in (*MEMBERS, *WRAPPERS, *ASSIGNMENTS, "variable_declarator"):
        return False
    return file.tail(children_of(member)[-1]) == "messages"


def exchange_of(arguments: JsonObject, method: str, clients: tuple[str, ...]) -> Exchange:
    request = {key: value for key, value in arguments.items() if key not in _HELPER_ARGUMENTS}
    if method not in ("create", "count_tokens", "batch") and not isinstance(request.get("output_format"), dict):
        # The helpers take a class there, and send it as `output_config.format`.
        request.pop("output_format", None)
    listed, header = request.get("betas"), dig(arguments, "extra_headers", "anthropic-beta")
    named = [*(listed if isinstance(listed, list) else [listed]), header]
    is_known = UNRESOLVED not in named and any(named)
    exchange = Exchange(request=request, model=as_text(request.get("model")))
    exchange.endpoint = _ENDPOINTS.get(method, "messages")
    exchange.betas = beta_names(named) if is_known else None
    # An id in a platform's spelling says more than a plain client somewhere in the file.
    is_clear = len(clients) == 1 and clients[0] != DEFAULT_PROVIDER
    exchange.provider = clients[0] if is_clear else evident_provider(exchange.model, exchange)
    return exchange
