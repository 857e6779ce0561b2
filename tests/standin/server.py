"""The stand-in's API: it judges each request by the project's rules, bills it by its simulator and answers it."""

import json
import os
import re
import threading
import time
from collections import deque
from dataclasses import replace
from datetime import UTC, datetime
from email.utils import formatdate
from itertools import count
from typing import NamedTuple
from unittest.mock import patch

from ctxpolicy import rules
from ctxpolicy.cache.simulator import Simulator
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import pointer_steps
from ctxpolicy.core.usage import Tokens
from ctxpolicy.facts import load_facts
from ctxpolicy.readers.formats.trace import tokens_json
from ctxpolicy.tokens import TokenCounter
from ctxpolicy.wire.bodies import complete
from ctxpolicy.wire.http import Call, exchange_of, kept_headers
from ctxpolicy.wire.parsing import Unreadable, parse_object
from ctxpolicy.wire.reading import Defaults, Reading
from ctxpolicy.wire.stream import message_from
from tests.standin import wire
from tests.standin.replies import Reply
from tests.standin.transport import Answer, Server

DUMMY_KEY = "stand-in-key"
_MODELS_PATH = re.compile(r"/v1/models(?:/([^/?]+))?(?:\?.*)?$")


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


class Received(NamedTuple):
    """`exchange` gains its status, response and usage once the request is answered."""

    path: str
    headers: dict[str, str]
    body: dict
    exchange: Exchange


class StandIn:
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
        self.facts = facts or load_facts()
        self.clock = clock or time.time
        self.respond = respond or (lambda received: Reply())
        self.enforce_rules = enforce_rules
        self.provider = provider
        self.models = models
        self.received = []
        self._replies = deque(replies)
        self._counter = TokenCounter("quick")
        self._simulator = Simulator(self.facts, self._counter)
        self._numbers = count(1)
        self._lock = threading.Lock()
        self._server = Server(self._answer, gzip)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()
        if self._server.failures:
            raise self._server.failures[0]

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

    def _answer(self, method, path, headers, data):
        if method != "POST":
            listing = _MODELS_PATH.search(path)
            return self._list_models(listing[1]) if listing else self._refuse(404, "Not found")
        provider = "foundry" if path.startswith("/anthropic/") else None
        try:
            body = parse_object(data)
            exchange = exchange_of(Call(path, headers, body), Defaults(self.provider or provider, betas=()))
        except Unreadable as error:
            return self._refuse(400, f"The request body: {error}")
        if exchange is None:
            return self._refuse(404, "Not found")
        received = Received(path, headers, body, exchange)
        with self._lock:
            number = next(self._numbers)
            exchange.id = f"req_standin_{number:06}"
            exchange.time = exchange.first_byte_time = self.clock()
            self.received.append(received)
            reply = self._rejection(exchange) or self._token_count(exchange)
            reply = reply or (self._replies.popleft() if self._replies else None)
        reply = reply or self.respond(received)
        if reply.status != 200 or exchange.endpoint == "count_tokens":
            answer, response = self._json(reply.status, reply.fields), reply.fields
        else:
            answer, response = self._deliver(received, reply, self._message(exchange, reply, number))
        answer.headers.update({"request-id": exchange.id, **reply.headers})
        exchange.status, exchange.response, exchange.headers = reply.status, response, kept_headers(answer.headers)
        complete(exchange, Reading())
        return answer

    def _rejection(self, exchange):
        for finding in rules.check(exchange, self.facts) if self.enforce_rules else ():
            if finding.severity == "error":
                place = ".".join(pointer_steps(finding.path)) or "request"
                return Reply.error(400, f"{place}: {finding.message} ({finding.code})")
        return None

    def _token_count(self, exchange):
        if exchange.endpoint != "count_tokens":
            return None
        name = "inputTokens" if exchange.provider == "bedrock" else "input_tokens"
        return Reply(fields={name: self._input_tokens(exchange)})

    def _input_tokens(self, exchange):
        return self._counter.count(exchange.request, self.facts.model_of(exchange), exchange.betas).tokens

    def _message(self, exchange, reply, number):
        warms_only = exchange.request.get("max_tokens") == 0
        blocks = [] if warms_only else reply.blocks
        written = "".join(block.get("text") or block.get("thinking") or json.dumps(block) for block in blocks)
        with self._lock:
            billed = self._simulator.observe(replace(exchange)).predicted or Tokens(self._input_tokens(exchange))
            output = self._counter.text(written, self.facts.model_of(exchange)) if written else 0
        calls_a_tool = any(block["type"] == "tool_use" for block in blocks)
        usual_stop = "max_tokens" if warms_only else "tool_use" if calls_a_tool else "end_turn"
        return {
            "id": f"msg_standin_{number:06}",
            "type": "message",
            "role": "assistant",
            "model": exchange.model,
            "content": blocks,
            "stop_reason": reply.stop_reason or usual_stop,
            "stop_sequence": None,
            "usage": {**tokens_json(billed._replace(output=output)), "service_tier": "standard", **reply.usage},
            **reply.fields,
        }

    def _deliver(self, received, reply, message):
        """The answer, and the response as the client will have seen it."""
        on_bedrock = received.path.endswith("/invoke-with-response-stream")
        cut = reply.cut_after is not None
        if not (on_bedrock or received.body.get("stream")):
            answer = self._json(200, message)
            half = answer.chunks[0][: len(answer.chunks[0]) // 2]
            return (answer._replace(chunks=[half], cut=True), None) if cut else (answer, message)
        events = wire.events_of(message)[: reply.cut_after]
        if reply.stream_error:
            error = {"type": "error", "error": {"type": reply.stream_error, "message": "Scripted failure"}}
            events = [*(events if cut else events[:-2]), error]
        kind = "application/vnd.amazon.eventstream" if on_bedrock else "text/event-stream; charset=utf-8"
        chunks = list(map(wire.bedrock_chunk if on_bedrock else wire.server_sent, events))
        return Answer(
            200, self._headers(kind), chunks, cut and not (reply.stream_error or reply.closes_cleanly)
        ), message_from(events)

    def _list_models(self, wanted):
        models = [self._model_info(name) for name in self.facts.model_ids] if self.models is None else self.models
        if wanted is None:
            first, last = (models[0]["id"], models[-1]["id"]) if models else (None, None)
            return self._json(200, {"data": models, "has_more": False, "first_id": first, "last_id": last})
        found = [model for model in models if model["id"] in (wanted, self.facts.model(wanted).id)]
        return self._json(200, found[0]) if found else self._refuse(404, f"model: {wanted}")

    def _model_info(self, name):
        model = self.facts.model(name)
        return {
            "type": "model",
            "id": name,
            "display_name": name,
            "created_at": datetime.fromtimestamp(0, UTC).isoformat(),
            "lifecycle": model.lifecycle,
            "max_input_tokens": model.window,
            "max_tokens": model.max_output,
        }

    def _refuse(self, status, message):
        return self._json(status, Reply.error(status, message).fields)

    def _json(self, status, document):
        return Answer(status, self._headers("application/json"), [json.dumps(document).encode()])

    def _headers(self, content_type):
        return {"content-type": content_type, "date": formatdate(self.clock(), usegmt=True)}
