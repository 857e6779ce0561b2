"""Record an agent that misses its cache, plan, and run it again under the guard. Billing is simulated.

From the repository's root: scripts/check.sh --python examples/guard-loop/loop.py
"""

import logging
import sys
import tempfile
from decimal import Decimal
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import ctxpolicy
from tests.standin import Clock, StandIn
from tests.traffic import DAY, prose

# Seconds after each turn. The long ones outlast a five-minute cache entry.
PAUSES = (20, 30, 400, 20, 20, 450, 30, 20, 30, 500, 20, 3000)


def agent(client, wait):
    """An ordinary loop with automatic caching. It knows nothing of the guard."""
    for task in range(3):
        messages = []
        for turn, pause in enumerate(PAUSES):
            messages.append({"role": "user", "content": prose(90, f"{task} {turn}")})
            reply = client.messages.create(
                model="claude-opus-5-5",
                max_tokens=1024,
                cache_control={"type": "ephemeral"},
                system=prose(200),
                messages=messages,
            )
            messages.append({"role": "assistant", "content": reply.content})
            wait(pause)


def run(folder, name, policy=None):
    clock, trace = Clock(), folder / f"{name}.jsonl"
    guard = ctxpolicy.Guard(policy, record=trace, key_file=folder / "hash.key", clock=clock)

    def wait(seconds):
        for _ in range(seconds // 5):
            clock.advance(5)
            guard.send_due_keep_alives()

    with StandIn(clock=clock) as api, guard:
        agent(api.client(middleware=[guard]), wait)
    return ctxpolicy.plan(trace, day=DAY)


def main() -> tuple[Decimal, Decimal, Decimal]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        before = run(folder, "watched")
        after = run(folder, "guarded", before.policy)
    recorded, planned, guarded = before.recorded.input_usd, before.lossless.input_usd, after.recorded.input_usd
    print("Simulated billing, input only")
    print(f"  as recorded:     ${recorded:.4f}, ${before.audit.totals.lost_usd:.4f} of it lost to misses")
    print(f"  as planned:      ${planned:.4f}")
    print(f"  under the guard: ${guarded:.4f}, ${after.audit.totals.lost_usd:.4f} lost")
    return recorded, planned, guarded


if __name__ == "__main__":
    logging.basicConfig(format="%(name)s: %(message)s")
    main()
