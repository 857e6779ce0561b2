"""A log as it would have been had Claude Code compacted it sooner. Only sizes are modelled, never answers."""

from collections.abc import Mapping, Sequence
from math import inf
from typing import NamedTuple

from ctxpolicy.analysis.plan.reduction import SUMMARY_TOKENS, resized, rewritten
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.packet import packet_json
from ctxpolicy.request.markers import TTL_1H
from ctxpolicy.tuning.steps import Step, chain_by_counts, link


class Compacted(NamedTuple):
    """`steps` include the summary calls. `summary_usd` is the rest of their cost: the instruction and the output."""

    steps: list[Step]
    compactions: int
    summary_usd: float
    context_kept: float


class Breaks(NamedTuple):
    """The pauses before which compacting would have paid, and the smallest prompt among them."""

    pauses: int = 0
    usd: float = 0.0
    least_tokens: int = 0


def client_facts(name: str) -> JsonObject:
    facts: JsonObject = packet_json("knowledge/claude-code.json")[name]
    return facts


def trigger_of(window: int) -> int:
    """The size of prompt at which the client compacts."""
    return window - int(client_facts("window")["headroom_tokens"])


def compacted(steps: Sequence[Step], trigger: float, lifetimes: Sequence[int], summary_lifetime: int) -> Compacted:
    """`lifetimes` has one for each step. A conversation that stays below a finite `trigger` is left out."""
    reaching = {step.conversation for step in steps if step.total >= trigger or trigger == inf}
    starts, rebuilt_tokens = _starts(steps), client_facts("after_compaction")["tokens"]
    # For each conversation: its latest prompt's size as recorded, and the request that stands for it.
    latest: dict[str, tuple[int, Step]] = {}
    sent: list[Step] = []
    compactions, summary_usd, kept = 0, 0.0, 0

    def send(request: Step, last: Step | None, lifetime: int) -> Step:
        request.own = dict.fromkeys(chain_by_counts(request, last).spots.values(), lifetime)
        sent.append(request)
        return request

    for step, lifetime in zip(steps, lifetimes, strict=True):
        if step.conversation not in reaching:
            kept += step.total
            continue
        recorded, last = latest.get(step.conversation, (step.total, None))
        growth = step.total - recorded
        # A history that shrank in the recording is replaced by what the client then sent, unless ours is shorter.
        size = step.total if last is None else min(step.total, last.total + max(growth, 0))
        request = resized(step, size, max(step.shared - (step.total - size), min(step.shared, step.static)))
        if size >= trigger:
            last = send(request, last, summary_lifetime)
            compactions, summary_usd = compactions + 1, summary_usd + _summary_usd(request)
            # The last turn stays whole, however long it is.
            history = max(rebuilt_tokens, SUMMARY_TOKENS + growth)
            request = rewritten(request, min(size, (step.static or starts[step.by_subagent]) + history))
        latest[step.conversation] = step.total, send(request, last, lifetime)
        kept += request.total
    return Compacted(link(sent), compactions, summary_usd, kept / max(1, sum(step.total for step in steps)))


def before_breaks(steps: Sequence[Step], lifetimes: Sequence[int]) -> Breaks:
    """What /compact before each pause of over an hour saves on the request after it, less the summary call."""
    starts, rebuilt_tokens = _starts(steps), client_facts("after_compaction")["tokens"]
    latest: dict[str, Step] = {}
    savings, sizes = [], []
    for step, lifetime in zip(steps, lifetimes, strict=True):
        last, latest[step.conversation] = latest.get(step.conversation), step
        if last is None or step.by_subagent or step.time - last.time <= TTL_1H:
            continue
        still_written = max(step.read, (step.static or starts[False]) + rebuilt_tokens)
        write = step.rates.write_1h if lifetime == TTL_1H else step.rates.write_5m
        saving = (step.shared - still_written) * write - last.total * last.rates.read - _summary_usd(last)
        if saving > 0:
            savings.append(saving)
            sizes.append(last.total)
    return Breaks(len(savings), sum(savings), min(sizes, default=0))


def _summary_usd(step: Step) -> float:
    instruction: int = client_facts("window")["instruction_tokens"]
    return instruction * step.rates.uncached + SUMMARY_TOKENS * step.rates.output


def _starts(steps: Sequence[Step]) -> Mapping[bool, int]:
    """Where a log does not size the tools and system prompt, the shortest prompt of that kind of agent stands in."""
    return {kind: min((step.total for step in steps if step.by_subagent == kind), default=0) for kind in (False, True)}
