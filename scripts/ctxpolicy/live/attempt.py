"""One request on its way through the engine, and the account of its conversation."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding
from ctxpolicy.live.adjustments import Adjustments
from ctxpolicy.live.course import EDITS, Course
from ctxpolicy.policy import observed
from ctxpolicy.policy.routes import Strategy
from ctxpolicy.policy.spelling import COMPACT
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.reshaping.requests import Reshaped
from ctxpolicy.traffic.conversations import Conversation
from ctxpolicy.traffic.turns import Link

# The API counts a prompt for itself, so one that our estimate puts a little under a trigger may still reach it.
_NEAR_TRIGGER = 0.9


class Imagined(NamedTuple):
    """The keep-alives that a guard in shadow would send after a request."""

    start: float
    interval: int
    most: int
    usd_each: float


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
    imagined: Imagined | None = None


@dataclass(slots=True, eq=False)
class Attempt:
    """`exchange` holds the request as it is sent, and `written` as the application wrote it."""

    exchange: Exchange
    written: Exchange
    account: Account
    course: Course
    link: Link | None = None
    # The prompts as sent and as written. In shadow `other_prompt` is that with our changes, and otherwise as written.
    prompt: Prompt | None = None
    written_prompt: Prompt | None = None
    other_prompt: Prompt | None = None
    # Where the route is being learned: reshaped, but with the application's own markers.
    own_prompt: Prompt | None = None

    strategy: Strategy = Strategy()  # noqa: RUF009 - a tuple cannot be changed
    is_learned: bool = False
    # The route's count when the strategy was chosen.
    setbacks: int = 0
    reshaped: Reshaped | None = None
    adjustments: Adjustments = field(default_factory=Adjustments)
    # The request with our changes, which in shadow is not the one sent, and their names.
    changed: Exchange | None = None
    changes: tuple[str, ...] = ()
    # This is the original of a request that the API rejected with these changes.
    rejected_changes: tuple[str, ...] = ()

    # Our rules' findings, if they were needed before sending. They are told once the API has answered.
    findings: list[Finding] | None = None
    # The room that it takes in the window, and the most that it can cost.
    tokens: int = 0
    reserved_usd: Decimal = Decimal()
    # Once it has ended: what it cost, and how much of that was for missing the cache.
    usd: Decimal = Decimal()
    lost_usd: Decimal = Decimal()
    # It is one of the engine's own requests. After another, `keep_alives` of those may follow.
    is_warming: bool = False
    keep_alives: int = 0
    may_warm: bool = True

    @property
    def is_changed_to_save(self) -> bool:
        """Stated edits are made for their own sake, whatever they cost."""
        return any(name != EDITS for name in self.changes)

    @property
    def is_reshaped(self) -> bool:
        return bool(self.reshaped and self.reshaped.applied)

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
