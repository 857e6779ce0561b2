"""Made-up traffic, billed by the simulator: the examples' logs and the tests' fixtures."""

import random
from dataclasses import replace
from datetime import date

from ctxpolicy.cache.simulator import Simulator
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.facts import load_facts
from ctxpolicy.readers import trace_line
from ctxpolicy.readers.formats.trace import tokens_json
from ctxpolicy.tokens import TokenCounter
from ctxpolicy.wire.bodies import complete
from ctxpolicy.wire.reading import Reading

DAY = date(2027, 1, 1)
NOON = 1_798_804_800.0
MARK = {"type": "ephemeral"}
_SUBJECTS = ("The depot", "Each parcel", "A late order", "The night shift", "Every invoice", "The returns desk")
_VERBS = ("records", "checks", "holds", "forwards", "needs", "reports")
_OBJECTS = ("a signed receipt", "the customs form", "its tracking code", "the weekly total", "a second label")
_ENDINGS = ("before noon", "on request", "when stock runs low", "after inspection", "within two days")


def prose(sentences, seed=0):
    chance = random.Random(seed)
    parts = (_SUBJECTS, _VERBS, _OBJECTS, _ENDINGS)
    return " ".join(" ".join(map(chance.choice, parts)) + "." for _ in range(sentences))


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def user(*content):
    return _message("user", content)


def assistant(*content):
    return _message("assistant", content)


def _message(role, content):
    is_plain = len(content) == 1 and isinstance(content[0], str)
    return {"role": role, "content": content[0] if is_plain else list(content)}


def tool(name="search", **fields):
    return {"name": name, "input_schema": {"type": "object", "properties": {}}, **fields}


def call(id="toolu_1", name="search", **fields):
    return {"type": "tool_use", "id": id, "name": name, "input": {}, **fields}


def result(id="toolu_1", **fields):
    return {"type": "tool_result", "tool_use_id": id, "content": "Done", **fields}


def chat(turns, seed=0):
    """A history that ends with the user's turn of this number."""
    said = [prose(12, f"{seed} {n}") for n in range(2 * turns - 1)]
    return [(assistant if n % 2 else user)(words) for n, words in enumerate(said)]


def body(messages, model="claude-sonnet-5-5", **fields):
    """A request with automatic caching. `...` leaves a field out."""
    whole = {
        "model": model,
        "max_tokens": 4096,
        "cache_control": MARK,
        "system": prose(120),
        "messages": messages,
        **fields,
    }
    return {key: value for key, value in whole.items() if value is not ...}


def at(seconds, request, **fields):
    exchange = Exchange(id=f"t{seconds}", time=NOON + seconds, request=request, betas=(), **fields)
    return complete(exchange, Reading())


def billed(exchanges, output=300):
    """In order of time, each with a response whose usage is what the simulator predicts."""
    simulator, answered = Simulator(load_facts(today=DAY), TokenCounter("quick")), []
    for number, exchange in enumerate(sorted(exchanges, key=lambda each: each.time), 1):
        tokens = simulator.observe(replace(exchange)).predicted._replace(output=output)
        reply = {"id": f"msg_simulated_{number}", "stop_reason": "end_turn", "usage": tokens_json(tokens)}
        changed = replace(exchange, id=f"r{number}", status=200, response=reply | (exchange.response or {}))
        answered.append(complete(changed, Reading()))
    return answered


def write_trace(path, exchanges):
    path.write_text("".join(map(trace_line, exchanges)), encoding="utf-8")
    return path
