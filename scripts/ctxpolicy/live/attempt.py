"""One request on its way through the guard, and the account of its conversation."""

from dataclasses import dataclass, field
from decimal import Decimal

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding
from ctxpolicy.live.adjustments import Adjustments
from ctxpolicy.live.answers import Answer
from ctxpolicy.policy import observed
from ctxpolicy.policy.spelling import COMPACT
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.traffic.conversations import Conversation

# The API counts a prompt for itself, so one that our estimate puts a little under a trigger may still reach it.
_NEAR_TRIGGER = 0.9


@dataclass(slots=True)
class Account:
    """`occupancy` and `output` are what the last reply reported, and `estimate` is our own size of that request.

    `open_turns` are the requests in flight, and `reserved_usd` the most that they can still cost. `unfinished` is a
    hash of the last prompt, if its reply broke off.
    """

    started: float
    last_start: float
    turns: int = 0
    open_turns: int = 0
    usd: Decimal = Decimal()
    reserved_usd: Decimal = Decimal()
    compactions: int = 0
    pauses: int = 0
    occupancy: int = 0
    output: int = 0
    estimate: int = 0
    message_id: str | None = None
    unfinished: int | None = None


@dataclass(slots=True, eq=False)
class Attempt:
    """`exchange` holds the request as it is sent, and `tokens` the room that it takes in the window.

    `doubts` are the errors that our rules found in it, which are told once the API has answered. `is_warming` marks
    the guard's own requests.
    """

    exchange: Exchange
    prompt: Prompt | None
    conversation: Conversation
    account: Account
    adjustments: Adjustments = field(default_factory=Adjustments)
    answer: Answer = field(default_factory=Answer)
    doubts: list[Finding] = field(default_factory=list)
    tokens: int = 0
    reserved_usd: Decimal = Decimal()
    is_warming: bool = False
    is_open: bool = True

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
