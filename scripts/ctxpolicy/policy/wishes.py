"""What a user says about a policy that no log can tell."""

from collections.abc import Mapping
from copy import deepcopy
from types import MappingProxyType
from typing import NamedTuple, cast

from ctxpolicy.policy.shape import Policy, Retention

NO_RETENTION: Retention = {
    "tools": [],
    "tool_results": 0,
    "thinking_turns": 0,
    "recent_messages": 0,
    "operator_messages": True,
    "zero_data_retention": False,
}


class Wishes(NamedTuple):
    """`stated` maps a section and field to a value, and outranks `base`, an existing policy."""

    base: Policy | None = None
    stated: Mapping[tuple[str, str], object] = MappingProxyType({})
    model: str | None = None

    @property
    def retention(self) -> Retention:
        start = deepcopy(self.base["retention"] if self.base else NO_RETENTION)
        return cast(Retention, start | self.section("retention"))

    def section(self, name: str) -> dict[str, object]:
        return {field: value for (section, field), value in self.stated.items() if section == name}
