"""Sends a seed's traffic through the real SDK and a guard, and compares each route's bill with that as written.

More seeds than the gate runs, with the worst listed: `python -m tests.never_worse.trial FIRST LAST`.
"""

import json
import logging
import random
import sys
from collections import defaultdict
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

import anthropic
import httpx2

from ctxpolicy import Guard
from tests.never_worse.biller import ONE_HOUR, BadRequestError, Biller, Charge, blocks_of
from tests.never_worse.mixes import mix_for
from tests.traffic import NOON

# A route may cost this share more, and so many of its largest prompts, uncached, in each process that serves it.
SHARE, PROMPTS, PROMPTS_WITH_HOUR_MARKERS = 0.02, 0.5, 2.5
_TICK_SECONDS = 10


@dataclass
class RouteBill:
    written_usd: float = 0
    sent_usd: float = 0
    keep_alive_usd: float = 0
    largest_prompt_usd: float = 0
    moved_to_an_hour: bool = False
    workers: set = field(default_factory=set)

    @property
    def prompts_lost(self):
        """Beyond the share, for each process."""
        return (self.sent_usd - self.written_usd * (1 + SHARE)) / self.largest_prompt_usd / len(self.workers)

    @property
    def prompts_allowed(self):
        return PROMPTS_WITH_HOUR_MARKERS if self.moved_to_an_hour else PROMPTS


def optimizing(clock):
    return Guard(optimize=True, clock=clock)


class Trial:
    def __init__(self, mix, new_guard=optimizing):
        self.routes, self.faults = defaultdict(RouteBill), []
        self._now, self._call = 0.0, None
        self._biller, self._biller_as_written = Biller(), Biller()
        chance = random.Random(len(mix.calls))
        with ExitStack() as stack:
            self._guards = [stack.enter_context(new_guard(lambda: NOON + self._now)) for _ in range(mix.workers)]
            clients = [stack.enter_context(self._client(guard)) for guard in self._guards]
            for call in mix.calls:
                self._wait_until(call.time)
                self._send(call, chance.choice(clients))
            # Keep-alives after the last turn are paid for too.
            self._wait_until(self._now + 2 * ONE_HOUR)
        for name, bill in self.routes.items():
            if bill.prompts_lost > bill.prompts_allowed:
                self.faults.append(f"{name} is dearer by {bill.prompts_lost:.2f} prompts")

    def _client(self, guard):
        http = httpx2.Client(transport=httpx2.MockTransport(self._answer))
        options = {"api_key": "dummy", "base_url": "http://127.0.0.1", "max_retries": 0}
        return anthropic.Anthropic(**options, http_client=http, middleware=[guard])

    def _wait_until(self, time):
        while self._now < time:
            self._now = min(time, self._now + _TICK_SECONDS)
            for guard in self._guards:
                guard.send_due_keep_alives()

    def _send(self, call, client):
        self._call, model = call, call.request["model"]
        bill, charge = (
            self.routes[call.request["stop_sequences"][0]],
            self._biller_as_written.charge(call.request, call.time),
        )
        bill.written_usd += charge.usd(model)
        bill.largest_prompt_usd = max(bill.largest_prompt_usd, Charge(0, 0, 0, sum(charge)).usd(model))
        bill.workers.add(id(client))
        # A rejection is noted where it is given, since the guard may hide it by sending again.
        with suppress(anthropic.BadRequestError):
            client.messages.create(**call.request)

    def _answer(self, arrived):
        request = json.loads(arrived.content)
        try:
            charge = self._biller.charge(request, self._now)
        except BadRequestError as reason:
            self.faults.append(f"a 400 at {self._now:.0f} s: {reason}")
            error = {"type": "invalid_request_error", "message": str(reason)}
            return httpx2.Response(400, json={"type": "error", "error": error})
        bill, usd = self.routes[request["stop_sequences"][0]], charge.usd(request["model"])
        bill.sent_usd += usd
        if request["max_tokens"] == 0:
            bill.keep_alive_usd += usd
            return httpx2.Response(200, json=_message(request, [], charge, self._now))
        bill.moved_to_an_hour |= _asks_for_an_hour(request) and not _asks_for_an_hour(self._call.request)
        if _as_read(request) != _as_read(self._call.request):
            self.faults.append(f"an altered prompt at {self._now:.0f} s")
        return httpx2.Response(200, json=_message(request, self._call.reply, charge, self._now))


def _asks_for_an_hour(request):
    return request.get("cache_control", {}).get("ttl") == "1h" or any(
        each[2] == ONE_HOUR for each in blocks_of(request)
    )


def _as_read(request):
    """The order of the tools is the guard's to choose."""
    blocks = [(speaker, block) for speaker, block, _ in blocks_of(request)]
    tools = {block["name"]: block for speaker, block in blocks if speaker == "tools"}
    return request["model"], len(blocks), tools, [each for each in blocks if each[0] != "tools"]


def _message(request, content, charge, now):
    usage = {
        "input_tokens": charge.uncached,
        "cache_read_input_tokens": charge.read,
        "cache_creation_input_tokens": charge.written_5m + charge.written_1h,
        "cache_creation": {
            "ephemeral_5m_input_tokens": charge.written_5m,
            "ephemeral_1h_input_tokens": charge.written_1h,
        },
        "output_tokens": len(json.dumps(content)) // 4 if content else 0,
    }
    stop = "max_tokens" if not content else "tool_use" if content[-1]["type"] == "tool_use" else "end_turn"
    message = {"id": f"msg_{now:.3f}_{sum(charge)}", "type": "message", "role": "assistant", "model": request["model"]}
    return message | {"content": content, "stop_reason": stop, "usage": usage}


def main(first, last):
    logging.disable(logging.WARNING)
    rows, failed = [], 0
    for seed in range(first, last + 1):
        mix = mix_for(seed)
        trial = Trial(mix)
        failed += bool(trial.faults)
        for fault in trial.faults:
            print(f"seed {seed}: {fault}", flush=True)
        rows += [(seed, name, bill, mix.habits[name]) for name, bill in trial.routes.items()]
    rows.sort(key=lambda row: row[2].prompts_lost / row[2].prompts_allowed, reverse=True)
    for seed, name, bill, habits in rows[:10]:
        print(
            f"seed {seed}, {name}, {len(bill.workers)} workers: {bill.sent_usd / bill.written_usd:.3f} of the bill, "
            f"{bill.prompts_lost:.2f} of {bill.prompts_allowed} prompts, "
            f"{bill.keep_alive_usd / bill.largest_prompt_usd:.2f} on keep-alives",
            *(f"\n    {list(each.values())}" for each in habits),
        )
    sent, written = (sum(getattr(row[2], name) for row in rows) for name in ("sent_usd", "written_usd"))
    dearer = sum(row[2].sent_usd > row[2].written_usd * (1 + SHARE) for row in rows)
    print(f"{failed} seeds failed; {dearer} of {len(rows)} routes are over the share; {sent / written:.3f} of the bill")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
