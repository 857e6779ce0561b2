"""A library's arguments as the fields of the request that it sends, each with the argument that it comes from."""

from typing import Any

from ctxpolicy.core.exchange import DEFAULT_PROVIDER
from ctxpolicy.core.jsonvalue import JsonObject, as_object, as_text, dig, pointer
from ctxpolicy.migrate.libraries.conversions import CONVERSIONS, turn_indexes
from ctxpolicy.migrate.libraries.forms import Form, Mend
from ctxpolicy.rules.subject import UNRESOLVED

# What a call such as `anthropic(ID)` evaluates to has these members. No argument can have the second name.
MODEL_ID, MODEL_PLATFORM = "model_name", "on platform"
# These steer the library, and are no fields of the request.
_OPTIONS = ("provider", "drop_params", "method", "url", "version")


class Translation:
    """`origins` lead from a pointer into the request to one into the arguments, as do `homes` for a field not yet set.

    `holders` are the objects of settings that were read, `unresolved` those that the source does not show, and
    `unknown` the arguments that the form lacks. The fields in `converted` are not spelled as in the request.
    """

    def __init__(self, first: Form) -> None:
        self.library, self.provider, self.prefix = first.library, first.provider, ""
        self.request: JsonObject = {}
        self.options: JsonObject = {}
        self.origins: dict[str, str] = {}
        self.homes: dict[str, str] = {}
        self.holders: list[str] = []
        self.unresolved: list[str] = []
        self.unknown: list[str] = []
        self.converted: set[str] = set()
        self.is_claude_only = first.only_claude
        self._form_name = first.name
        self._passed: set[str] = set()

    @property
    def mends(self) -> list[Mend]:
        """Those that this call's options bring about. What is only passed through is not mended."""
        given = {name for name, value in self.options.items() if value is True} | {self._form_name}
        given |= {as_text(self.options.get("provider")), self.prefix[:-1]}
        given.add(f"thinking {as_text(dig(self.request, 'thinking', 'type'))}")
        return [
            mend._replace(fields=[field for field in mend.fields if field not in self._passed])
            for mend in (Mend(**each) for each in self.library.mends)
            if not mend.providers or (self.provider or DEFAULT_PROVIDER) in mend.providers
            if not mend.given or given.intersection(mend.given)
        ]

    def add(self, form: Form, arguments: Any, root: str = "") -> None:
        """Later arguments replace earlier ones, as a method's do those of its object."""
        self._read_holder(form, arguments, root, "")
        if form.forces_tool and self.options.pop("method", form.forces_tool) == form.forces_tool:
            self.options["structured"] = True
            # With thinking on, the tool is only offered.
            if dig(self.request, "thinking", "type") not in ("enabled", "adaptive"):
                self._set("tool_choice", {"type": "tool", "name": UNRESOLVED}, root, is_converted=True)
        if form.asks_last:
            self._set("messages", [{"role": "user", "content": UNRESOLVED}], root, is_converted=True)

    def finish(self) -> bool:
        """False if the call goes to a platform that is not known here."""
        request, library = self.request, self.library
        if not library.verbatim:
            request.setdefault("messages", UNRESOLVED)
        limit, budget = request.get("max_tokens"), dig(request, "thinking", "budget_tokens")
        if library.adds_budget and isinstance(limit, int) and isinstance(budget, int):
            request["max_tokens"] = limit + budget
            self.converted.add("max_tokens")
        if isinstance(model := request.setdefault("model", UNRESOLVED), str):
            self.prefix, request["model"] = library.split(model)
            self.provider = library.prefixes.get(self.prefix, self.provider)
        if "provider" in self.options:
            self.provider = library.platform(as_text(self.options["provider"])) or ""
            self.is_claude_only = self.provider == "anthropic"
            return bool(self.provider)
        # Any other prefix is a gateway's, which has ids and rules of its own.
        return bool(self.provider) or not {"/", ":"} & set(as_text(request["model"]).partition("claude")[0])

    def _read_holder(self, form: Form, holder: Any, root: str, path: str) -> None:
        if not isinstance(holder, dict):
            self.unresolved.append(root + path)
            return
        self.holders.append(root + path)
        if path in form.passes:
            self.homes.setdefault("*", root + path)
        for own, field in form.fields.items():
            if own == f"{path}/{field}":
                self.homes.setdefault(field, root + path)
        # What is passed through wins over a named argument.
        for name, value in sorted(holder.items(), key=lambda member: path + pointer(member[0]) in form.passes):
            self._read_member(form, name, value, root, path)

    def _read_member(self, form: Form, name: str, value: Any, root: str, holder: str) -> None:
        path = holder + pointer(name)
        if path in form.ignores or (value is None and not self.library.verbatim):
            return
        if MODEL_PLATFORM in as_object(value):
            self.provider = value[MODEL_PLATFORM]
            self.is_claude_only = self.provider != "bedrock"
            self._set("model", value.get(MODEL_ID, UNRESOLVED), root + path + pointer(MODEL_ID))
            rest = {key: each for key, each in value.items() if key not in (MODEL_ID, MODEL_PLATFORM)}
            self._read_holder(form, rest, root, path)
        elif path in form.fields:
            self._read_field(form.fields[path], value, root + path)
        elif path in form.holders:
            self._read_holder(form, value, root, path)
        elif holder in form.passes:
            self._set(name, value, root + path)
            self._passed.add(name)
        else:
            self.unknown.append(root + path)

    def _read_field(self, target: str, value: Any, origin: str) -> None:
        field, _, conversion = target.partition(":")
        if field in _OPTIONS:
            self.options[field] = value
        elif not conversion:
            self._set(field, value, origin)
        else:
            converted = CONVERSIONS[conversion](value)
            if conversion == "effort":
                converted = as_object(self.request.get(field)) | converted
            self._set(field, converted, origin, is_converted=True)
            if field == "messages":
                self.origins |= {f"/messages/{new}": f"{origin}/{old}" for new, old in enumerate(turn_indexes(value))}

    def _set(self, field: str, value: Any, origin: str, is_converted: bool = False) -> None:
        self.request[field], self.origins[pointer(field)] = value, origin
        (self.converted.add if is_converted else self.converted.discard)(field)
