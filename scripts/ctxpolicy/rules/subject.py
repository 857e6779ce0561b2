"""What a rule looks at: one request and the facts that held when it was sent."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding, Severity
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig
from ctxpolicy.facts import Facts, FactSheet
from ctxpolicy.request.blocks import (
    THINKING_TYPES,
    Block,
    blocks_at,
    find_blocks,
    message_blocks,
    nested_blocks,
    role_at,
    tool_blocks,
)
from ctxpolicy.tokens import Tier, TokenCounter

# Stands for a value in source code that is only known at run time.
UNRESOLVED = ...
_NAME_SHOWN = 64
_COMMON_TYPES = ("text", "tool_use", "tool_result", *THINKING_TYPES)


class Judged(NamedTuple):
    """What a rule may skip, having found no fault in it in an earlier request with the same settings."""

    static: bool = False
    messages: int = 0


_NOTHING = Judged()


class Subject:
    """The request may be any JSON, so rules read it through `jsonvalue`.

    The `new_` properties leave out what is `judged`, which keeps a growing conversation cheap to check. A rule may
    use them only where its findings stay the same: if later messages can change the verdict on a block or a tool, it
    looks among `uncommon_blocks`.
    """

    def __init__(
        self,
        exchange: Exchange,
        facts: Facts,
        judged: Judged = _NOTHING,
        counter_of: Callable[[Tier], TokenCounter] = TokenCounter,
    ) -> None:
        self.exchange = exchange
        self.facts = facts
        self.judged = judged
        self.counter_of = counter_of
        self.request: JsonObject = exchange.request or {}
        self.day = exchange.day(facts.today)
        self.model = facts.model_of(exchange)
        self.platform = facts.platform(exchange.provider, self.day)
        self.version = facts.api_version(exchange.api_version, exchange.provider, self.day)
        self.betas = exchange.betas or ()
        self.messages: list[Any] = as_list(self.request.get("messages"))
        self.continues_thread = self.get("thread", "type") == "continue"

    def get(self, *keys: str) -> Any:
        return dig(self.request, *keys)

    def role(self, index: int) -> str:
        return role_at(self.messages, index)

    def blocks_of(self, index: int) -> list[Block]:
        return list(blocks_at(self.messages, index))

    def has_beta_for(self, feature: str) -> bool:
        return any(beta in self.betas for beta in self.facts.betas_for(feature))

    @cached_property
    def tools(self) -> list[Block]:
        return list(tool_blocks(self.request))

    @cached_property
    def new_tools(self) -> list[Block]:
        return [] if self.judged.static else self.tools

    @cached_property
    def new_messages(self) -> list[tuple[int, JsonObject]]:
        return list(enumerate(map(as_object, self.messages[self.judged.messages :]), self.judged.messages))

    @cached_property
    def new_blocks(self) -> list[Block]:
        return list(message_blocks(self.request, self.judged.messages))

    @cached_property
    def new_nested_blocks(self) -> list[Block]:
        """The new blocks and those inside them."""
        return list(nested_blocks(self.new_blocks))

    @cached_property
    def uncommon_blocks(self) -> list[Block]:
        """From the whole history, all but text, thinking, and a client's calls and plain results. Few have many."""
        return find_blocks(self.request, lambda value: value.get("type") not in _COMMON_TYPES or "status" in value)

    @cached_property
    def unknown_betas(self) -> list[str]:
        """Those whose effect the facts do not describe."""
        return [name for name in self.betas if not (beta := self.facts.beta(name)).known or beta.get("unmodelled")]

    @property
    def unless_unknown_beta(self) -> Severity:
        """For what a beta that the facts lack might allow."""
        return "warning" if self.unknown_betas else "error"

    @property
    def thinking_mode(self) -> str:
        """As sent, else the model's default; empty if neither is known."""
        return as_text(self.get("thinking", "type")) or as_text(self.model.get("thinking_default"))

    @property
    def output_format(self) -> tuple[str, JsonObject]:
        """Where the answer's format is given, and what it is; empty if there is none."""
        if current := as_object(self.get("output_config", "format")):
            return "/output_config/format", current
        return "/output_format", as_object(self.get("output_format"))


Findings = Iterator[Finding]
Rule = Callable[[Subject], Findings]


def certainty(sheet: FactSheet, fact: str) -> Severity:
    """Only a verified fact carries an error."""
    return "error" if sheet.is_verified(fact) else "warning"


def quoted(name: object) -> str:
    """A name from the request, cut short so that a message never carries prompt text."""
    text = str(name)
    return f"`{text[:_NAME_SHOWN]}{'...' if len(text) > _NAME_SHOWN else ''}`"
