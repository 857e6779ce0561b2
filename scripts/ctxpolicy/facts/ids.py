"""Model ids as each platform writes them. Matching is exact: a new id never borrows an old model's facts."""

import re
from typing import NamedTuple

from ctxpolicy.facts.statements import Table

# Claude Code marks a model used with the long window this way in its own logs.
_CLIENT_SUFFIX = "[1m]"


class Spelling(NamedTuple):
    """`bare` is the id without its `wrapper`: an ARN, a profile or a resource path."""

    wrapper: str
    bare: str
    has_profile: bool = False
    is_regional: bool = False


class ModelIds:
    def __init__(self, models: Table, platforms: Table) -> None:
        self._models = models
        self._platforms = platforms
        forms = {self._last(name, "id_form") or "{id}" for name in platforms.names}
        self._wrappers = sorted({self._last(name, "id_wrapper") for name in platforms.names} - {""})
        self._canonical = {form.replace("{id}", name): name for form in forms for name in models.names}
        for name in models.names:
            for ids in models.values(name, "ids"):
                self._canonical.update({spelled: name for spelled in ids.values() if spelled})
            for aliases in models.values(name, "aliases"):
                self._canonical.update(dict.fromkeys(aliases, name))

    def unwrap(self, text: str) -> Spelling:
        text = text.removesuffix(_CLIENT_SUFFIX)
        if text not in self._canonical:
            for wrapper in self._wrappers:
                if (match := re.match(wrapper, text)) and match.end():
                    parts = match.groupdict()
                    return Spelling(
                        match[0], text[match.end() :], bool(parts.get("profile")), bool(parts.get("region"))
                    )
        return Spelling("", text)

    def canonical(self, text: str) -> str | None:
        return self._canonical.get(self.unwrap(text).bare)

    def native(self, model_id: str, provider: str) -> str | None:
        """The platform's own id for the model, without a wrapper; None where it is not offered."""
        stated = {key: value for ids in self._models.values(model_id, "ids") for key, value in ids.items()}
        form = self._last(provider, "id_form") or "{id}"
        usual = form.replace("{id}", stated.get("anthropic") or model_id)
        native: str | None = stated.get(provider, usual)
        return native

    def is_native(self, text: str, provider: str) -> bool:
        """Whether the platform takes the id as it is written."""
        spelling, model_id = self.unwrap(text), self.canonical(text) or text
        if spelling.wrapper and not self.takes_wrapper(text, provider):
            return False
        native = self.native(model_id, provider)
        aliases = [alias for names in self._models.values(model_id, "aliases") for alias in names]
        # An alias counts where ids are written as on the Claude API, and anywhere if it is a full ARN of the user's.
        takes_aliases = native == self.native(model_id, "anthropic") or spelling.bare.startswith("arn:")
        return spelling.bare == native or (takes_aliases and spelling.bare in aliases)

    def takes_wrapper(self, text: str, provider: str) -> bool:
        wrapper = self._last(provider, "id_wrapper")
        return bool(wrapper and re.match(wrapper, text))

    def _last(self, provider: str, fact: str) -> str:
        statements = self._platforms.statements(provider).get(fact)
        return str(statements[-1]["value"] or "") if statements else ""
