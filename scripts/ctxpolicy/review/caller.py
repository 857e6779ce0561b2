"""One call to a model: within the budget and the time limit, and trusted only once its stop reason is checked."""

from decimal import Decimal
from pathlib import Path
from threading import Event, Thread
from time import monotonic
from typing import Any, NamedTuple, TypedDict

import anthropic

from ctxpolicy.core.display import money
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_list
from ctxpolicy.core.usage import Tokens, parse_usage
from ctxpolicy.facts import Facts, Model
from ctxpolicy.facts.pricing import Tariff, usage_usd
from ctxpolicy.tokens import TokenCounter
from ctxpolicy.wire.stream import MessageBuilder

# Thinking counts against it, and may be several times as long as the answer.
MAX_TOKENS = 48_000
RETRIES = 2
CALL_SECONDS = 600
RUN_SECONDS = 1800


class Stopped(Exception):
    """The review cannot go on. The text is the reason, for the report."""


class CallOptions(NamedTuple):
    """`models` are by role. `record` and `replay` name a cassette."""

    provider: str
    models: dict[str, str]
    max_usd: Decimal
    record: Path | None = None
    replay: Path | None = None


class Call(TypedDict):
    """`tools` are those that the reply called."""

    role: str
    model: str
    tools: list[str]
    stop_reason: str | None
    tokens: dict[str, int]
    usd: Decimal


class Caller:
    def __init__(self, client: Any, facts: Facts, options: CallOptions) -> None:
        self.calls: list[Call] = []
        self.usd = Decimal()
        provider = options.provider
        self._client, self._provider, self._facts, self._max_usd = client, provider, facts, options.max_usd
        # A replay's client must not retry a request that the cassette lacks, so recorded failures are retried here.
        self._own_retries = RETRIES if options.replay else 0
        self._deadline = monotonic() + RUN_SECONDS
        self._models = {role: facts.spelling(name, provider, name) or name for role, name in options.models.items()}
        for name in self._models.values():
            if facts.model(name, provider).rates() is None:
                raise CannotRun(f"no price is known for {name}, so --max-usd cannot be kept; state one with --facts")

    def ask(self, role: str, prompt: JsonObject) -> list[JsonObject]:
        """The blocks of the reply to a request's `system`, `tools` and `messages`."""
        name = self._models[role]
        model = self._facts.model(name, self._provider)
        request = {"model": name, "max_tokens": min(MAX_TOKENS, model.max_output or MAX_TOKENS), **prompt}
        self._check_budget(request, model)
        builder = MessageBuilder()
        try:
            self._stream_in_time(role, request, builder)
        except anthropic.APIError as error:
            raise Stopped(f"The {role}'s call failed: {_failure(error)}.") from error
        finally:
            self._book(role, name, builder.message() or {})
        return _blocks(role, builder)

    def _check_budget(self, request: JsonObject, model: Model) -> None:
        count = TokenCounter("quick").count(request, model)
        prompt = count.high or count.tokens
        tariff = Tariff.listed(model, prompt)
        most = tariff.usd(Tokens(write_5m=prompt, output=request["max_tokens"])) if tariff.rates else self._max_usd
        if self.usd + most > self._max_usd:
            raise Stopped(f"The next call could pass the budget of {money(self._max_usd)}; {money(self.usd)} is spent.")

    def _stream_in_time(self, role: str, request: JsonObject, builder: MessageBuilder) -> None:
        """The SDK's timeout starts again with every byte and it hides pings, so the clock is kept by another thread."""
        given_up, errors = Event(), list[Exception]()

        def work() -> None:
            try:
                self._stream(request, builder, given_up)
            except Exception as error:
                errors.append(error)

        left = self._deadline - monotonic()
        worker = Thread(target=work, daemon=True)
        if left > 0:
            worker.start()
            worker.join(min(CALL_SECONDS, left))
        if left <= 0 or worker.is_alive():
            given_up.set()
            self._client.close()
            if left < CALL_SECONDS:
                raise Stopped(f"The review passed its limit of {RUN_SECONDS // 60} minutes.")
            raise Stopped(f"The {role}'s call passed its limit of {CALL_SECONDS} seconds.")
        if errors:
            raise errors[0]

    def _stream(self, request: JsonObject, builder: MessageBuilder, given_up: Event) -> None:
        for attempts_left in reversed(range(self._own_retries + 1)):
            try:
                with self._client.messages.create(**request, stream=True, timeout=2 * CALL_SECONDS) as events:
                    for event in events:
                        if given_up.is_set():
                            return
                        builder.add(event.to_dict(mode="json", warnings=False))
                return
            except anthropic.APIStatusError as error:
                if not attempts_left or not (error.status_code in (408, 409, 429) or error.status_code >= 500):
                    raise

    def _book(self, role: str, model: str, message: JsonObject) -> None:
        usage = parse_usage(message.get("usage"))
        usd = usage_usd(Exchange(model=model, provider=self._provider, usage=usage), self._facts) or Decimal()
        self.usd += usd
        tokens, stop = (usage.tokens if usage else Tokens())._asdict(), message.get("stop_reason")
        tools = [block["name"] for block in as_list(message.get("content")) if block.get("type") == "tool_use"]
        self.calls.append(Call(role=role, model=model, tools=tools, stop_reason=stop, tokens=tokens, usd=usd))


def _blocks(role: str, builder: MessageBuilder) -> list[JsonObject]:
    message = builder.message() or {}
    stop = message.get("stop_reason")
    if not builder.complete or stop is None:
        raise Stopped(f"The {role}'s reply was cut off.")
    if stop not in ("end_turn", "tool_use"):
        told = {"refusal": "was a refusal", "max_tokens": "was truncated at max_tokens"}
        raise Stopped(f"The {role}'s reply {told.get(stop, f'stopped with {stop}')}.")
    if not (blocks := as_list(message.get("content"))):
        raise Stopped(f"The {role}'s reply was empty.")
    return list(blocks)


def _failure(error: anthropic.APIError) -> str:
    if isinstance(error, anthropic.APIStatusError):
        return f"status {error.status_code}, {error.message[:200]}"
    return "no connection"
