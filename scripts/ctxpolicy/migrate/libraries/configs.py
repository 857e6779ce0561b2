"""The deployments in a LiteLLM proxy's YAML. They are judged and never rewritten, as their callers are not seen."""

from collections.abc import Iterator
from typing import Any

import yaml

from ctxpolicy import rules
from ctxpolicy.core.findings import Finding, finding
from ctxpolicy.core.jsonvalue import as_list, as_text, dig, pointer_steps
from ctxpolicy.migrate.calls import exchange_of
from ctxpolicy.migrate.libraries.forms import forms, mended_for
from ctxpolicy.migrate.libraries.reading import CALLERS_ADD
from ctxpolicy.migrate.libraries.translation import Translation
from ctxpolicy.migrate.target import Options
from ctxpolicy.rules.subject import UNRESOLVED
from ctxpolicy.wire.bodies import is_claude

SUFFIXES = (".yaml", ".yml")
_DEEPEST = 6


class Config:
    """`models` are those of the deployments that were judged, and `findings` are by line."""

    def __init__(self, text: str, options: Options) -> None:
        self._options, self._form = options, forms()["deployment"]
        self.models: list[str] = []
        self.findings: list[tuple[int, Finding]] = []
        if self._form.member not in text:
            return
        loader = yaml.SafeLoader("")
        try:
            loader = yaml.SafeLoader(text)
            root = loader.get_single_node()
            # This also puts the members of each `<<` into the nodes.
            config = loader.construct_document(root) if root else None
        except (yaml.YAMLError, RecursionError, ValueError):
            self.findings.append((1, finding("file_not_checked", "", "It could not be read as one YAML document.")))
            return
        drops = dig(config, "litellm_settings", "drop_params") is True
        for index, entry in enumerate(as_list(dig(config, "model_list"))):
            for path, found in self._judged(_plain(dig(entry, self._form.member)), drops):
                steps = ["model_list", str(index), self._form.member, *pointer_steps(path)]
                self.findings.append((_line_of(root, steps), found))

    def _judged(self, settings: Any, drops: bool) -> Iterator[tuple[str, Finding]]:
        target, facts = self._options.target, self._options.facts
        translation = Translation(self._form)
        translation.options["drop_params"] = drops
        translation.add(self._form, settings)
        is_known = translation.finish()
        model = as_text(translation.request["model"])
        if not model or (is_claude(model) and not is_known):
            yield "/model", finding("call_not_checked", "", "The model of this deployment is not known here.")
        if not (is_known and is_claude(model) and target.concerns(model, facts)):
            return
        self.models.append(model)
        providers = (translation.provider,) if translation.provider else ()
        moved = target.moved(exchange_of(translation.request, "create", providers), facts)
        mended = mended_for(facts.model_of(moved).id, translation.mends)
        for found in self._form.library.weighed(rules.check(moved, facts), mended):
            field = "/".join(found.path.split("/")[:2])
            yield translation.origins.get(field, "/model") + found.path.removeprefix(field), found._replace(fix=None)
        for path in translation.unknown:
            yield path, finding("call_not_checked", path, "What this setting does to the request is not known here.")
        yield "/model", finding("call_not_checked", "", CALLERS_ADD)


def _plain(value: Any, depth: int = 0) -> Any:
    """JSON's types only. The depth is bounded, since an alias may hold itself."""
    if depth > _DEEPEST or (isinstance(value, str) and value.startswith("os.environ/")):
        return UNRESOLVED
    if isinstance(value, dict):
        return {str(key): _plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item, depth + 1) for item in value]
    return value if value is None or isinstance(value, str | int | float) else UNRESOLVED


def _line_of(node: Any, steps: list[str]) -> int:
    """That of the nearest part that is written."""
    line: int = node.start_mark.line
    for step in steps:
        if isinstance(node, yaml.MappingNode):
            members = {str(key.value): (key, value) for key, value in node.value}
        else:
            items = node.value if isinstance(node, yaml.SequenceNode) else []
            members = {str(index): (item, item) for index, item in enumerate(items)}
        if step not in members:
            break
        key, node = members[step]
        line = key.start_mark.line
    return line + 1
