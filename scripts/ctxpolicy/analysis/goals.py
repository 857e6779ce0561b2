"""What a user asks of a plan and its policy, which no log can tell."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from decimal import Decimal
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple, cast

from ctxpolicy.analysis.audit.result import Audit, ModelUse
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.policy import defaults
from ctxpolicy.policy.document import opened
from ctxpolicy.policy.migration import migrated
from ctxpolicy.policy.routes import REPAIRS, Repair, RoutePolicy
from ctxpolicy.policy.shape import Retention
from ctxpolicy.policy.stored_shape import Document
from ctxpolicy.policy.structure import field_findings, structure_findings
from ctxpolicy.policy.validator import read_policy

# The section and field of the policy that each requirement sets.
_FIELDS = {
    "keep_results": ("retention", "tool_results"),
    "keep_thinking": ("retention", "thinking_turns"),
    "keep_messages": ("retention", "recent_messages"),
    "keep_tool": ("retention", "tools"),
    "zdr": ("retention", "zero_data_retention"),
    "reserve": ("ledger", "reserve"),
    "safety_margin": ("ledger", "safety_margin"),
    "max_turns": ("bounds", "turns"),
    "max_concurrency": ("bounds", "concurrency"),
    "max_subtasks": ("bounds", "subtasks"),
    "max_seconds": ("bounds", "seconds"),
    "max_compactions": ("bounds", "compactions"),
    "max_conversation_usd": ("bounds", "usd"),
}


class Requirements(NamedTuple):
    """What a drafted policy must keep to. Each is named after the option of `ctxpolicy plan` that states it."""

    keep_results: int | None = None
    keep_thinking: int | None = None
    keep_messages: int | None = None
    keep_tool: str | Sequence[str] | None = None
    zdr: bool | None = None
    reserve: int | None = None
    safety_margin: int | None = None
    max_turns: int | None = None
    max_concurrency: int | None = None
    max_subtasks: int | None = None
    max_seconds: int | None = None
    max_compactions: int | None = None
    max_conversation_usd: str | Decimal | float | None = None

    def as_fields(self, base: Document | None) -> dict[tuple[str, str], object]:
        """Those that are stated, as the policy holds them. The tools to keep add to those of `base`."""
        stated = {name: value for name, value in self._asdict().items() if value is not None}
        if self.keep_tool is not None:
            tools = [self.keep_tool] if isinstance(self.keep_tool, str) else self.keep_tool
            stated["keep_tool"] = list(dict.fromkeys([*Goals(base).retention["tools"], *tools]))
        if self.max_conversation_usd is not None:
            stated["max_conversation_usd"] = str(self.max_conversation_usd)
        for name, value in stated.items():
            if faults := field_findings(*_FIELDS[name], value):
                raise CannotRun(f"--{name.replace('_', '-')}: {faults[0].message}")
        return {_FIELDS[name]: value for name, value in stated.items()}


class Goals(NamedTuple):
    # An existing policy, whose stated choices the new one keeps.
    base: Document | None = None
    # Values by section and field. They outrank `base`.
    stated: Mapping[tuple[str, str], object] = MappingProxyType({})
    # Which of the log's models a report and a review dwell on.
    policy_for: str | None = None
    # Whether the policy may lose information.
    reduce: bool = False
    # A model to price the traffic on, in place of those in the log.
    reprice: str | None = None
    # The changes to a prompt's form that the user allows.
    repairs: tuple[Repair, ...] = ()

    @property
    def retention(self) -> Retention:
        start = deepcopy(opened(self.base).main["retention"] if self.base else defaults.RETENTION)
        return cast(Retention, start | self.section("retention"))

    @property
    def base_routes(self) -> Sequence[RoutePolicy]:
        """Every route of the existing policy."""
        return opened(self.base).routes if self.base else ()

    @property
    def stated_routes(self) -> Sequence[RoutePolicy]:
        """Those that a person wrote or edited, which no plan replaces."""
        return opened(self.base).stated_routes if self.base else ()

    def section(self, name: str) -> dict[str, object]:
        return {field: value for (section, field), value in self.stated.items() if section == name}

    def governed_model(self, audit: Audit) -> ModelUse:
        """A policy's first model: the one asked for, else the existing policy's first, else the costliest."""
        sized = [use for use in audit.models.values() if use.window and use.sample]
        if not sized:
            raise CannotRun(
                "no policy can be drafted: the log has no successful request with a model and a prompt or usage"
            )
        wanted = self.policy_for or (self.base and self.base["models"][0]["id"])
        named = next((use for use in sized if use.sample and wanted in (use.id, use.sample.model)), None)
        if self.policy_for and not named:
            models = ", ".join(use.id for use in sized)
            raise CannotRun(f"--policy-for {self.policy_for}: the log's models are {models}")
        return named or sized[0]


def known_repairs(names: Sequence[str]) -> tuple[Repair, ...]:
    if unknown := [name for name in names if name not in REPAIRS]:
        raise CannotRun(f"--repair {unknown[0]}: the repairs are {' and '.join(REPAIRS)}")
    return tuple(repair for repair in REPAIRS if repair in names)


def sound_policy(source: str | Path | Mapping[str, object]) -> Document:
    """A policy from its file or as it is given, in the present format. It is refused unless it has a policy's shape."""
    name, document = (
        ("the policy", dict(source)) if isinstance(source, Mapping) else (source, read_policy(Path(source)))
    )
    if faults := structure_findings(document):
        raise CannotRun(f"{name}: {faults[0].path}: {faults[0].message}; `ctxpolicy validate` lists every fault")
    return migrated(document)
