"""What a user says about a policy that no log can tell."""

from collections.abc import Mapping
from copy import deepcopy
from types import MappingProxyType
from typing import NamedTuple, cast

from ctxpolicy.policy import defaults
from ctxpolicy.policy.shape import Caching, Policy, Retention
from ctxpolicy.policy.stated import is_stated


class Wishes(NamedTuple):
    """`stated` maps a section and field to a value, and outranks `base`, an existing policy."""

    base: Policy | None = None
    stated: Mapping[tuple[str, str], object] = MappingProxyType({})
    model: str | None = None

    @property
    def retention(self) -> Retention:
        start = deepcopy(self.base["retention"] if self.base else defaults.RETENTION)
        return cast(Retention, start | self.section("retention"))

    @property
    def caching(self) -> Caching | None:
        """What a person wrote in the existing policy, which no plan replaces."""
        return self.base["caching"] if self.base and is_stated(self.base, "/caching") else None

    def section(self, name: str) -> dict[str, object]:
        return {field: value for (section, field), value in self.stated.items() if section == name}
