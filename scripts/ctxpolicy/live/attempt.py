"""One request on its way through the engine, and the account of its conversation."""

from dataclasses import dataclass, field
from decimal import Decimal

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding
from ctxpolicy.live.adjustments import Adjustments
from ctxpolicy.policy import observed
from ctxpolicy.policy.spelling import COMPACT
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.traffic.conversations import Conversation
from ctxpolicy.traffic.turns import Link

# The API counts a prompt for itself, so one that our estimate puts a little under a trigger may still reach it.
_NEAR_TRIGGER = 0.9


@dataclass(slots=True, eq=False)
class Account(Conversation):
    """A conversation with what its bounds are checked against. Keep-alives count only towards `usd`."""

    started: float
    last_start: float
    turns: int = 0
    pauses: int = 0
    usd: Decimal = Decimal()
    # The requests in flight, and the most that they can still cost.
    open_turns: int = 0
    reserved_usd: Decimal = Decimal()
    # What the last reply reported, and our own size of its request.
    occupancy: int = 0
    output: int = 0
    estimate: int = 0
    message_id: str | None = None
    # The last reply broke off, so a retry takes its turn.
    is_unfinished: bool = False


@dataclass(slots=True, eq=False)
class Attempt:
    """`exchange` holds the request as it is sent, and `tokens` the room that it takes in the window.

    `doubts` are the errors that our rules found in it, which are told once the API has answered. `is_warming` marks
    the engine's own requests.
    """

    exchange: Exchange
    prompt: Prompt | None
    account: Account
    link: Link | None = None
    adjustments: Adjustments = field(default_factory=Adjustments)
    doubts: list[Finding] = field(default_factory=list)
    tokens: int = 0
    reserved_usd: Decimal = Decimal()
    is_warming: bool = False

    @property
    def compacts(self) -> bool:
        return self._is_summarised(1.0)

    @property
    def may_compact(self) -> bool:
        return self._is_summarised(_NEAR_TRIGGER)

    def _is_summarised(self, share_of_trigger: float) -> bool:
        if self.exchange.params.get("compaction"):
            return True
        edit = observed.edit_of(self.exchange.params, COMPACT)
        return bool(edit) and self.tokens >= share_of_trigger * observed.compaction_trigger(edit)
