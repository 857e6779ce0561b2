"""What a rule looks at: one request and the facts that held when it was sent."""

from collections.abc import Callable, Iterable
from functools import cached_property

from ctxpolicy.blocks import Block, message_blocks, static_blocks
from ctxpolicy.exchange import Exchange
from ctxpolicy.facts import Facts
from ctxpolicy.findings import Finding
from ctxpolicy.jsonvalue import JsonObject, as_list, as_object


class Subject:
    """The request may be any JSON, so rules read it through `jsonvalue`.

    `judged_messages` is how many leading messages an earlier call already judged, with the same tools, system and
    settings. Rules about single blocks skip those, which keeps a growing conversation cheap to check.
    """

    def __init__(self, exchange: Exchange, facts: Facts, judged_messages: int = 0) -> None:
        self.exchange = exchange
        self.facts = facts
        self.judged_messages = judged_messages
        self.request: JsonObject = exchange.request or {}
        self.day = exchange.day(facts.today)
        self.model = facts.model_of(exchange)
        self.platform = facts.platform(exchange.provider, self.day)

    @cached_property
    def messages(self) -> list[JsonObject]:
        return [as_object(message) for message in as_list(self.request.get("messages"))]

    @cached_property
    def static_blocks(self) -> list[Block]:
        return list(static_blocks(self.request))

    @cached_property
    def tools(self) -> list[Block]:
        return [block for block in self.static_blocks if block.layer == "tools"]

    @cached_property
    def new_blocks(self) -> list[Block]:
        return list(message_blocks(self.request, self.judged_messages))


Rule = Callable[[Subject], Iterable[Finding]]
