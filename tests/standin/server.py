"""The simulated API as tests need it: it keeps what it receives, and has clients and a clock."""

import os
from unittest.mock import patch

from ctxpolicy.facts import load_facts
from ctxpolicy.offline import DUMMY_KEY
from ctxpolicy.offline.replies import Reply
from ctxpolicy.offline.server import SimulatedApi


class Clock:
    """Time that passes only when told to. It starts at noon UTC on 2027-01-01."""

    def __init__(self, start=1_798_804_800.0):
        self._now = start

    def __call__(self):
        return self._now

    def advance(self, seconds):
        self._now += seconds


def pointed_at(api):
    """A context in which a client made from the environment finds the stand-in, a dummy key and nothing else."""
    others = {name: value for name, value in os.environ.items() if not name.startswith(("ANTHROPIC_", "CLAUDE_"))}
    return patch.dict(os.environ, others | {"ANTHROPIC_API_KEY": DUMMY_KEY, "ANTHROPIC_BASE_URL": api.url}, clear=True)


class StandIn(SimulatedApi):
    """Answers with `replies` in order, then with `respond(received)`, then with "OK".

    A rejected request uses up no reply. `respond` runs on the request's own thread, outside the lock. An exception
    in it drops that connection and is raised again when the `with` block ends. `provider` is the platform behind
    `/v1/messages`; the paths of Bedrock, Vertex and Foundry name their own. `models` replaces what `/v1/models` lists.
    """

    def __init__(
        self,
        replies=(),
        respond=None,
        *,
        facts=None,
        clock=None,
        gzip=False,
        enforce_rules=True,
        provider=None,
        models=None,
    ):
        super().__init__(facts or load_facts(), replies, "standin")
        self.clock = clock or self.clock
        self.respond = respond or (lambda received: Reply())
        self.enforce_rules = enforce_rules
        self.provider = provider
        self.models = models
        self.received = []
        self._failures = []
        self._server.gzip = gzip

    def __exit__(self, *exception):
        super().__exit__(*exception)
        if self._failures:
            raise self._failures[0]

    @property
    def exchanges(self):
        return [received.exchange for received in self.received]

    def queue(self, *replies):
        self._replies.extend(replies)

    def client(self, **options):
        from anthropic import Anthropic

        return Anthropic(api_key=DUMMY_KEY, base_url=self.url, **options)

    def async_client(self, **options):
        from anthropic import AsyncAnthropic

        return AsyncAnthropic(api_key=DUMMY_KEY, base_url=self.url, **options)

    def _arrived(self, received):
        self.received.append(received)

    def _unscripted(self, received, number):
        return self.respond(received)

    def _failed(self, error):
        self._failures.append(error)

    def _rejection(self, exchange):
        return super()._rejection(exchange) if self.enforce_rules else None

    def _models(self):
        return super()._models() if self.models is None else self.models
