"""One call to a model: within the budget, streamed, and trusted only once its stop reason and schema are checked."""

import json
from decimal import Decimal
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple, TypedDict

import anthropic
import jsonschema

from ctxpolicy.core.display import money
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_list
from ctxpolicy.core.usage import Tokens, parse_usage
from ctxpolicy.facts import Facts, Model
from ctxpolicy.facts.pricing import Tariff, usage_usd
from ctxpolicy.review.prompts import AgentPrompt
from ctxpolicy.review.replies import reply_schema
from ctxpolicy.tokens import TokenCounter
from ctxpolicy.wire.stream import MessageBuilder

MAX_TOKENS = 16_000
RETRIES = 2
CALL_SECONDS = 300
RUN_SECONDS = 1800
_ANSWER_TOOL = "answer"
_ANSWER_TOOL_USE = "Give your whole answer by calling this, once."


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
    role: str
    model: str
    reference: str | None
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

    def ask(self, prompt: AgentPrompt, shape: type) -> Any:
        """The answer, which has the fields of `shape`."""
        schema = reply_schema(shape)
        name = self._models[prompt.role]
        model = self._facts.model(name, self._provider)
        request = _request(prompt, schema, name, model)
        self._check_budget(request, model)
        builder = MessageBuilder()
        try:
            self._stream(request, builder)
        except anthropic.APIError as error:
            raise Stopped(f"The {prompt.role}'s call failed: {_failure(error)}.") from error
        finally:
            self._book(prompt, name, builder.message() or {})
        return _answer(prompt.role, builder, schema)

    def _check_budget(self, request: JsonObject, model: Model) -> None:
        count = TokenCounter("quick").count(request, model)
        prompt = count.high or count.tokens
        tariff = Tariff.listed(model, prompt)
        most = tariff.usd(Tokens(write_5m=prompt, output=request["max_tokens"])) if tariff.rates else self._max_usd
        if self.usd + most > self._max_usd:
            raise Stopped(f"The next call could pass the budget of {money(self._max_usd)}; {money(self.usd)} is spent.")

    def _stream(self, request: JsonObject, builder: MessageBuilder) -> None:
        for attempts_left in reversed(range(self._own_retries + 1)):
            try:
                with self._client.messages.create(**request, stream=True, timeout=CALL_SECONDS) as events:
                    for event in events:
                        builder.add(event.to_dict(mode="json", warnings=False))
                        if monotonic() > self._deadline:
                            raise Stopped(f"The review passed its limit of {RUN_SECONDS // 60} minutes.")
                return
            except anthropic.APIStatusError as error:
                if not attempts_left or not (error.status_code in (408, 409, 429) or error.status_code >= 500):
                    raise

    def _book(self, prompt: AgentPrompt, model: str, message: JsonObject) -> None:
        usage = parse_usage(message.get("usage"))
        usd = usage_usd(Exchange(model=model, provider=self._provider, usage=usage), self._facts) or Decimal()
        self.usd += usd
        tokens, stop = (usage.tokens if usage else Tokens())._asdict(), message.get("stop_reason")
        self.calls.append(
            Call(role=prompt.role, model=model, reference=prompt.reference, stop_reason=stop, tokens=tokens, usd=usd)
        )


def _request(prompt: AgentPrompt, schema: JsonObject, name: str, model: Model) -> JsonObject:
    shared = {"type": "text", "text": prompt.shared, "cache_control": {"type": "ephemeral"}}
    request: JsonObject = {
        "model": name,
        "max_tokens": min(MAX_TOKENS, model.max_output or MAX_TOKENS),
        "system": prompt.system,
        "messages": [{"role": "user", "content": [shared, {"type": "text", "text": prompt.task}]}],
    }
    if model.get("structured_outputs") and model.is_verified("structured_outputs"):
        return request | {"output_config": {"format": {"type": "json_schema", "schema": schema}}}
    tool = {"name": _ANSWER_TOOL, "description": _ANSWER_TOOL_USE, "input_schema": schema}
    forced = {"tool_choice": {"type": "tool", "name": _ANSWER_TOOL}} if model.get("forced_tool_choice") else {}
    return request | {"tools": [tool], **forced}


def _answer(role: str, builder: MessageBuilder, schema: JsonObject) -> Any:
    message = builder.message() or {}
    stop = message.get("stop_reason")
    if not builder.complete or stop is None:
        raise Stopped(f"The {role}'s reply was cut off.")
    if stop not in ("end_turn", "tool_use"):
        told = {"refusal": "was a refusal", "max_tokens": "was truncated at max_tokens"}
        raise Stopped(f"The {role}'s reply {told.get(stop, f'stopped with {stop}')}.")
    blocks = as_list(message.get("content"))
    inputs = [block.get("input") for block in blocks if block.get("type") == "tool_use"]
    try:
        answer = inputs[0] if inputs else json.loads("".join(block.get("text", "") for block in blocks))
        jsonschema.validate(answer, schema)
    except (ValueError, jsonschema.ValidationError) as error:
        raise Stopped(f"The {role}'s reply does not have the form that was asked for.") from error
    return answer


def _failure(error: anthropic.APIError) -> str:
    if isinstance(error, anthropic.APIStatusError):
        return f"status {error.status_code}, {error.message[:200]}"
    return "no connection"
