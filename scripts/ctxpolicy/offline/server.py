"""The simulated API: it judges each request by the project's rules, bills it by its simulator and answers it."""

import json
import re
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import UTC, datetime
from email.utils import formatdate
from itertools import count
from typing import NamedTuple, Self
from urllib.parse import parse_qs

from ctxpolicy import rules
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.facts import Facts
from ctxpolicy.offline.answers import billed_text, message_of, rejection_for
from ctxpolicy.offline.billing import Billing
from ctxpolicy.offline.events import bedrock_chunk, events_of, server_sent
from ctxpolicy.offline.replies import Reply
from ctxpolicy.offline.transport import Answer, Request, Server
from ctxpolicy.wire.bodies import complete
from ctxpolicy.wire.codings import decode
from ctxpolicy.wire.http import Call, exchange_of, kept_headers
from ctxpolicy.wire.parsing import Unreadable, parse_object
from ctxpolicy.wire.reading import Defaults, Reading
from ctxpolicy.wire.stream import message_from
from ctxpolicy.wire.urls import destination_of

# Claude Code asks for this to see whether the API can be reached.
_HELLO_PATH = "/api/hello"
_NOT_SERVED = "Not found. The simulated API serves messages, token counts and the list of models."
_MODELS_PATH = re.compile(r"/v1/models(?:/([^/?]+))?(?:\?.*)?$")


class Received(NamedTuple):
    """`exchange` gains its status, response and usage once the request is answered."""

    path: str
    headers: dict[str, str]
    body: JsonObject
    exchange: Exchange


class SimulatedApi(ABC):
    """Answers with `replies` in order, and then as the subclass decides. A rejected request uses up no reply.

    `name` goes into the ids. `provider` is the platform behind `/v1/messages`; the paths of Bedrock, Vertex and Foundry
    name their own.
    """

    def __init__(self, facts: Facts, replies: Iterable[Reply], name: str) -> None:
        self.facts = facts
        self.clock: Callable[[], float] = time.time
        self.provider: str | None = None
        self._name = name
        self._replies = deque(replies)
        self._billing = Billing(facts)
        self._numbers = count(1)
        self._lock = threading.Lock()
        self._server = Server(self._answer, self._failed)
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    @abstractmethod
    def _unscripted(self, received: Received, number: int) -> Reply:
        """The reply once the script has run out. It is made on the request's own thread, outside the lock."""

    @abstractmethod
    def _failed(self, error: BaseException) -> None:
        """A fault of the server's own has dropped a connection."""

    def _arrived(self, received: Received) -> None:  # noqa: B027
        """Called under the lock, so in the order of arrival."""

    def _scripted(self, received: Received) -> Reply | None:
        return self._replies.popleft() if self._replies else None

    def _content(self, received: Received, reply: Reply, number: int) -> list[JsonObject]:
        return reply.blocks

    def _answer(self, request: Request) -> Answer:
        method, path, headers, data = request
        if method in ("GET", "HEAD"):
            if path.partition("?")[0].endswith(_HELLO_PATH):
                return self._json(200, {"message": "hello"})
            if listing := _MODELS_PATH.search(path):
                return self._list_models(listing[1], path)
        if method != "POST" or destination_of(path) is None:
            return self._refuse(404, _NOT_SERVED)
        provider = "foundry" if path.startswith("/anthropic/") else None
        try:
            body = parse_object(decode(data, headers.get("content-encoding", "")))
            exchange = exchange_of(Call(path, headers, body), Defaults(self.provider or provider, betas=()))
        except Unreadable as error:
            return self._refuse(400, f"The request body: {error}")
        if exchange is None or exchange.request is None:
            return self._refuse(404, _NOT_SERVED)
        return self._serve(Received(path, headers, body, exchange))

    def _serve(self, received: Received) -> Answer:
        exchange = received.exchange
        with self._lock:
            number = next(self._numbers)
            exchange.id = f"req_{self._name}_{number:06}"
            exchange.time = exchange.first_byte_time = self.clock()
            self._arrived(received)
            reply = self._rejection(exchange) or self._token_count(exchange) or self._scripted(received)
        reply = reply or self._unscripted(received, number)
        response: JsonObject | None
        if reply.status != 200 or exchange.endpoint == "count_tokens":
            answer, response = self._json(reply.status, reply.fields), reply.fields
        else:
            answer, response = self._deliver(received, reply, self._message(received, reply, number))
        answer.headers.update({"request-id": exchange.id, **reply.headers})
        exchange.status, exchange.response, exchange.headers = reply.status, response, kept_headers(answer.headers)
        complete(exchange, Reading())
        return answer

    def _rejection(self, exchange: Exchange) -> Reply | None:
        return rejection_for(rules.check(exchange, self.facts))

    def _token_count(self, exchange: Exchange) -> Reply | None:
        if exchange.endpoint != "count_tokens":
            return None
        name = "inputTokens" if exchange.provider == "bedrock" else "input_tokens"
        return Reply(fields={name: self._billing.count(exchange)})

    def _message(self, received: Received, reply: Reply, number: int) -> JsonObject:
        exchange = received.exchange
        warms_only = exchange.params.get("max_tokens") == 0
        blocks = [] if warms_only else self._content(received, reply, number)
        with self._lock:
            billed = self._billing.charge(replace(exchange), billed_text(blocks))
        return message_of(f"{self._name}_{number:06}", exchange, reply, blocks, billed)

    def _deliver(self, received: Received, reply: Reply, message: JsonObject) -> tuple[Answer, JsonObject | None]:
        """The answer, and the response as the client will have seen it."""
        on_bedrock = received.path.endswith("/invoke-with-response-stream")
        cut = reply.cut_after is not None
        if not (on_bedrock or received.body.get("stream")):
            answer = self._json(200, message)
            half = answer.chunks[0][: len(answer.chunks[0]) // 2]
            return (answer._replace(chunks=[half], cut=True), None) if cut else (answer, message)
        events = events_of(message)[: reply.cut_after]
        if reply.stream_error:
            error = {"type": "error", "error": {"type": reply.stream_error, "message": "Scripted failure"}}
            events = [*(events if cut else events[:-2]), error]
        kind = "application/vnd.amazon.eventstream" if on_bedrock else "text/event-stream; charset=utf-8"
        chunks = list(map(bedrock_chunk if on_bedrock else server_sent, events))
        return Answer(
            200, self._headers(kind), chunks, cut and not (reply.stream_error or reply.closes_cleanly)
        ), message_from(events)

    def _models(self) -> list[JsonObject]:
        return [self._model_info(name) for name in self.facts.model_ids]

    def _list_models(self, wanted: str | None, path: str) -> Answer:
        models = self._models()
        if wanted is None:
            stages = parse_qs(path.partition("?")[2]).get("lifecycle[]", ["active", "deprecated"])
            models = [model for model in models if (model.get("lifecycle") or "active") in stages]
            first, last = (models[0]["id"], models[-1]["id"]) if models else (None, None)
            return self._json(200, {"data": models, "has_more": False, "first_id": first, "last_id": last})
        found = [model for model in models if model["id"] in (wanted, self.facts.model(wanted).id)]
        return self._json(200, found[0]) if found else self._refuse(404, f"model: {wanted}")

    def _model_info(self, name: str) -> JsonObject:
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

    def _refuse(self, status: int, message: str) -> Answer:
        return self._json(status, Reply.error(status, message).fields)

    def _json(self, status: int, document: JsonObject) -> Answer:
        return Answer(status, self._headers("application/json"), [json.dumps(document).encode()])

    def _headers(self, content_type: str) -> dict[str, str]:
        return {"content-type": content_type, "date": formatdate(self.clock(), usegmt=True)}
