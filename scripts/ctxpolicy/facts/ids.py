"""Model ids as each platform writes them. Matching is exact: a new id never borrows an old model's facts."""

import re
from typing import NamedTuple

from ctxpolicy.facts.statements import Table

# Claude Code marks a model used with the long window this way in its own logs.
_CLIENT_SUFFIX = "[1m]"
GLOBAL = "global"
# Stands for a region that the id implies without naming it.
_OWN_REGION = "in-region"


class Spelling(NamedTuple):
    """`bare` is the id without its `wrapper`: an ARN, a profile or a resource path."""

    wrapper: str
    bare: str
    has_profile: bool = False
    region: str | None = None


class ModelIds:
    def __init__(self, models: Table, platforms: Table) -> None:
        self._models = models
        self._platforms = platforms
        forms = {self._platform_fact(name, "id_form") or "{id}" for name in platforms.names}
        self._wrappers = sorted({self._platform_fact(name, "id_wrapper") for name in platforms.names} - {""})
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
                    return Spelling(match[0], text[match.end() :], bool(parts.get("profile")), parts.get("region"))
        return Spelling("", text)

    def region(self, text: str, provider: str, recorded: str | None = None) -> str | None:
        """Where a call to this id is served: `GLOBAL`, a region or a geography. None where nothing says."""
        if named := self.unwrap(text).region:
            return named
        # Only these platforms price by region. Elsewhere it is just the place where the call came in.
        if recorded and self._platform_fact(provider, "partner_operated"):
            return recorded.lower()
        if self._platform_fact(provider, "bare_id_is_regional") and self.takes_wrapper(text, provider):
            return _OWN_REGION
        return None

    def canonical(self, text: str) -> str | None:
        return self._canonical.get(self.unwrap(text).bare)

    def native(self, model_id: str, provider: str) -> str | None:
        """The platform's own id for the model, without a wrapper; None where it is not offered."""
        stated = {key: value for ids in self._models.values(model_id, "ids") for key, value in ids.items()}
        form = self._platform_fact(provider, "id_form") or "{id}"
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
        wrapper = self._platform_fact(provider, "id_wrapper")
        return bool(wrapper and re.match(wrapper, text))

    def _platform_fact(self, provider: str, fact: str) -> str:
        statements = self._platforms.statements(provider).get(fact)
        return str(statements[-1]["value"] or "") if statements else ""
