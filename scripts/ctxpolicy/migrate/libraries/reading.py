"""The library calls in a file. A method, such as `bind_tools`, is read together with the calls that made its object."""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from tree_sitter import Node

from ctxpolicy.core.jsonvalue import as_object, as_text, dig
from ctxpolicy.migrate.calls import Call, Route, exchange_of
from ctxpolicy.migrate.clients import Client
from ctxpolicy.migrate.libraries.arguments import INVOCATIONS, Arguments, called_name, given_to
from ctxpolicy.migrate.libraries.defaults import Defaults
from ctxpolicy.migrate.libraries.forms import Form, forms, forms_called
from ctxpolicy.migrate.libraries.translation import Translation
from ctxpolicy.migrate.project import Project
from ctxpolicy.migrate.values import Evaluation, Written
from ctxpolicy.rewriting.syntax import MEMBERS, WRAPPERS, SourceFile, Spot, children_of, descendants, text_of
from ctxpolicy.wire.bodies import is_claude
from ctxpolicy.wire.urls import destination_of

CALLERS_ADD = "It is a deployment of a router, whose callers may add settings."
_DROPS_PARAMS = re.compile(r"(?m)^[ \t]*litellm\.drop_params ?= ?True")
_API_PATH = re.compile(r"/v1/messages(?![\w/])|/publishers/anthropic/")
_SETS_FIELD = re.compile(r"\b(?:tool_choice|temperature|top_[pk]|thinking|max_tokens|anthropic_thinking)\b")
# These return the model with its request as it was.
_KEEPS_REQUEST = ("with_retry", "withRetry")
_LONGEST_WAY = 30


class _Layer(NamedTuple):
    file: SourceFile
    node: Node
    form: Form


class Libraries:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._defaults = Defaults(project)
        self._spells = cache(lambda file, word: bool(re.search(word, file.text)))

    def calls_in(self, file: SourceFile) -> Iterator[Call]:
        """Only those that are known to be for Claude."""
        for node in descendants(file.root):
            if (layers := self._layers(file, node)) and (call := self._call(layers)):
                yield call

    def candidates(self, file: SourceFile) -> Iterator[Spot]:
        """Where a model is called or set up, whichever it is. Most calls over HTTP are for something else."""
        for node in descendants(file.root):
            form = self._first_form(file, node)
            if form and form.library.key != "http":
                yield file.spot(node)

    def untraced_settings(self, file: SourceFile) -> Iterator[tuple[str, Spot]]:
        """Methods that add settings to an object of unknown origin, with the library that it may be from."""
        for node in descendants(file.root):
            for form in self._forms(file, node):
                sets_field = form.on and (form.forces_tool or any(map(_sets_field, given_to(node))))
                if sets_field and not self._layers(file, node):
                    yield form.on, file.spot(node)

    def _forms(self, file: SourceFile, node: Node) -> list[Form]:
        if node.type not in INVOCATIONS:
            return []
        return forms_called(called_name(self._project, file, node), file.is_python)

    def _first_form(self, file: SourceFile, node: Node) -> Form | None:
        """That of a call which needs no object, or of an entry in a router's list."""
        deployment = forms()["deployment"]
        if file.label(node) == deployment.member and node.child_by_field_name("value"):
            return deployment
        for form in self._forms(file, node):
            is_own = not _is_method(node) and self._spells(
                file, rf"\b(?:def|function|class) {re.escape(file.callee(node))}\b"
            )
            if not form.on and not is_own and self._spells(file, form.library.word):
                return form
        return None

    def _layers(self, file: SourceFile, node: Node) -> list[_Layer]:
        """The call that made the model, and then each method on the way to this one."""
        if not self._forms(file, node):
            form = self._first_form(file, node)
            return [_Layer(file, node, form)] if form else []
        methods: list[tuple[SourceFile, Node]] = []
        outermost = self._first_form(file, node)
        alone = [_Layer(file, node, outermost)] if outermost else []
        for _ in range(_LONGEST_WAY):
            binding = self._project.definition(file, node)
            if binding and binding.value:
                file, node = binding.file, binding.value
            elif node.type in (*WRAPPERS, "await", "await_expression"):
                node = children_of(node)[0]
            elif _is_method(node) and any(form.on for form in self._forms(file, node)):
                methods.insert(0, (file, node))
                node = children_of(children_of(node)[0])[0]
            elif _is_method(node) and called_name(self._project, file, node) in _KEEPS_REQUEST:
                node = children_of(children_of(node)[0])[0]
            else:
                break
        if not (first := self._first_form(file, node)):
            return alone
        later = [_Layer(*at, form) for at in methods for form in self._forms(*at) if form.on == first.library.key]
        return [_Layer(file, node, first), *later] if len(later) == len(methods) else alone

    def _call(self, layers: list[_Layer]) -> Call | None:
        first, (file, node, _) = layers[0].form, layers[-1]
        arguments, translation = Arguments(self._project), Translation(first)
        translation.options["drop_params"] = self._drops_params
        for index, layer in enumerate(layers):
            translation.add(layer.form, _evaluated(arguments, layer, f"/{index}"), f"/{index}")
        if not translation.finish() or (first.library.key == "http" and not self._is_for_api(translation, arguments)):
            return None
        request = translation.request
        if not self._is_for_claude(translation, arguments):
            return None
        # The AI SDK takes a plain string as an id of its gateway.
        if first.library.key == "vercel" and not translation.provider:
            return None
        providers = (translation.provider,) if translation.provider else ()
        exchange = exchange_of(request, "create", providers)
        version = as_text(translation.options.get("version") or dig(request, "extra_headers", "anthropic-version"))
        # A platform's own name for the first version, such as `bedrock-2023-05-31`, is the default.
        if version[:1].isdigit():
            exchange.api_version = version
        places = arguments.places
        read = [*(Written(each.file, each.node) for each in layers), *arguments.makers]
        route = Route(
            first.library,
            translation.mends,
            translation.prefix,
            frozenset(translation.converted),
            {field: places[holder] for field, holder in translation.homes.items()},
            [(path.rpartition("/")[2], places[path].spot) for path in translation.unknown],
            [*read, *filter(None, [places.get("/0/url")])],
        )
        evaluation = _in_request_terms(self._project, arguments, translation, Written(file, node))
        client = Client(providers, CALLERS_ADD if first.member else "")
        return Call(file, node, request, exchange, evaluation, client, route)

    def _is_for_claude(self, translation: Translation, arguments: Arguments) -> bool:
        if isinstance(model := translation.request["model"], str):
            return is_claude(model)
        place = arguments.places.get(translation.origins.get("/model", "none"))
        # Only Claude's bodies have an `anthropic_version`.
        translation.is_claude_only |= translation.library.key == "invoke" and "version" in translation.options
        if translation.is_claude_only or place is None:
            return translation.is_claude_only
        # Such a call is judged as the target and never moved, like the SDK's with a model that is chosen elsewhere.
        likely = self._defaults.of(place.file, place.node)
        prefix, bare = translation.library.split(likely)
        translation.provider = translation.library.prefixes.get(prefix, translation.provider)
        return is_claude(likely) and (bool(translation.provider) or bare.startswith("claude"))

    def _is_for_api(self, translation: Translation, arguments: Arguments) -> bool:
        """By its URL, or by its version header if the source does not show the URL."""
        if translation.request.keys() <= {"model", "extra_headers"}:
            return False
        if isinstance(url := translation.options.get("url"), str) and (destination := destination_of(url)):
            translation.provider = destination.provider
            translation.is_claude_only = bool(destination.provider) and is_claude(destination.model or "claude")
            return destination.endpoint == "messages"
        place = arguments.places.get("/0/url")
        binding = self._project.definition(place.file, place.node) if place else None
        spelled = text_of(binding.value if binding and binding.value else place.node if place else None)
        headers = as_object(translation.request.get("extra_headers"))
        has_version = not isinstance(url, str) and "anthropic-version" in headers and "/messages/" not in spelled
        translation.is_claude_only = has_version or is_claude(spelled)
        translation.provider = "vertex" if "/publishers/anthropic/" in spelled else ""
        return has_version or bool(_API_PATH.search(spelled))

    @cached_property
    def _drops_params(self) -> bool:
        return any(map(_DROPS_PARAMS.search, self._project.texts.values()))


def _is_method(node: Node) -> bool:
    return node.type in INVOCATIONS and children_of(node)[0].type in MEMBERS


def _sets_field(argument: Node) -> bool:
    return argument.type == "dictionary_splat" or any(
        each.type in ("keyword_argument", "pair") and _SETS_FIELD.search(text_of(each.named_child(0)))
        for each in descendants(argument)
    )


def _evaluated(arguments: Arguments, layer: _Layer, root: str) -> object:
    if layer.form.member:
        return arguments.value(layer.file, children_of(layer.node)[-1], root)
    return arguments.of(layer.file, layer.node, layer.form.positional, root)


def _in_request_terms(project: Project, arguments: Arguments, translation: Translation, call: Written) -> Evaluation:
    """The same evaluation, with pointers into the request in place of those into the arguments."""
    fields = {own: path for path, own in translation.origins.items()} | dict.fromkeys(translation.holders, "")

    def moved(own: str) -> str | None:
        start = own
        while start and start not in fields:
            start = start.rpartition("/")[0]
        # Below a holder, only what was read as a field has a place in the request.
        return fields[start] + own[len(start) :] if start and (fields[start] or start == own) else None

    evaluation = Evaluation(project)
    evaluation.visited, evaluation.aliases = arguments.visited, arguments.aliases
    evaluation.places = {path: at for own, at in arguments.places.items() if (path := moved(own))} | {"": call}
    for path, own in translation.origins.items():
        evaluation.places.setdefault(path, arguments.places.get(own, call))
    evaluation.open = {path: at for own, at in arguments.open.items() if (path := moved(own)) is not None}
    if translation.unresolved:
        evaluation.open[""] = arguments.places[translation.unresolved[0]]
    evaluation.leads = {path: lead for own, lead in arguments.leads.items() if (path := moved(own))}
    evaluation.objects = [(path, name) for own, name in arguments.objects if (path := moved(own)) is not None]
    evaluation.settings = [(path, name) for own, name in arguments.settings if (path := moved(own))]
    return evaluation
