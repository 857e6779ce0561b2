"""Seeded clients, and a stand-in for the guard and the API that signs thinking as the documentation describes."""

import json
import random
from dataclasses import replace
from hashlib import sha256

from ctxpolicy.cache.simulator import Simulator
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.prompt.fingerprint import fingerprint_of
from ctxpolicy.reshaping import CHANGES
from ctxpolicy.reshaping.requests import RequestReshaper
from ctxpolicy.tokens import TokenCounter
from ctxpolicy.traffic.conversations import Conversation, Conversations
from ctxpolicy.traffic.replies import STORED_KEYS

BINDING, FREE = "claude-sonnet-5-5", "claude-sonnet-4-6"
COUNTER = TokenCounter("quick")
MARKER = {"cache_control": {"type": "ephemeral"}}
WORDS = ["river", "stone", "lantern", "copper", "meadow", "harbour", "signal", "winter", "garden", "thread"]


def words(rng, count):
    return " ".join(rng.choices(WORDS, k=count))


def text(value):
    return {"type": "text", "text": value}


RULES = "\n".join(words(random.Random(line), 30) for line in range(12))
TOOLS = [
    {"name": name, "input_schema": {"type": "object", "properties": {key: {"type": "string"} for key in "abcd"}}}
    for name in WORDS[:6]
]


def with_keys_shuffled(rng, tool):
    properties = tool["input_schema"]["properties"]
    return tool | {"input_schema": {"type": "object", "properties": dict(rng.sample(list(properties.items()), 4))}}


def copied(value):
    return json.loads(json.dumps(value))


def blocks(content):
    return [text(content)] if isinstance(content, str) else content


def signature(request, end):
    """Of the tools, the system prompt and the first `end` messages, apart from markers, key order and thinking."""
    layers = [request.get("tools", []), blocks(request.get("system", []))]
    layers += [blocks(message["content"]) for message in request["messages"][:end]]
    bare = [[block | {"cache_control": 0} for block in layer if block.get("type") != "thinking"] for layer in layers]
    return sha256(json.dumps(bare, sort_keys=True).encode()).hexdigest()


def is_broken(request):
    return any(
        block["type"] == "thinking" and block["signature"] != signature(request, index)
        for index, message in enumerate(request["messages"])
        for block in blocks(message["content"])
    )


class Worker:
    def __init__(self, facts):
        self.conversations = Conversations(Conversation)
        self.simulator = Simulator(facts, COUNTER, conversations=self.conversations)
        self.reshaper = RequestReshaper(facts, self.simulator.digests)


class Wire:
    """Calls go round the workers. Each list has an entry for each call."""

    def __init__(self, facts, wanted=CHANGES, workers=1):
        self.facts, self.wanted = facts, wanted
        self.workers = [Worker(facts) for _ in range(workers)]
        self.written, self.reshaped, self.sent, self.traced = [], [], [], []

    def restart(self):
        self.workers = [Worker(self.facts) for _ in self.workers]

    def call(self, request, reply, caller="", status=200):
        worker, before = self.workers[len(self.sent) % len(self.workers)], copied(request)
        exchange = Exchange(time=1_798_848_000 + 10 * len(self.sent), model=request["model"], request=request)
        prompt = worker.simulator.prompt(exchange)
        placed = worker.conversations.place(exchange, prompt)
        reshaped = worker.reshaper.reshape(exchange, prompt, placed, self.wanted, caller)
        sent = worker.reshaper.finished(reshaped, reshaped.request)
        assert json.dumps(request) == json.dumps(before)
        signed = {"signature": signature(sent, len(sent["messages"]))}
        content = [block | signed if block["type"] == "thinking" else block for block in reply]
        exchange.status, exchange.response = status, {"content": content} if status == 200 else None
        worker.reshaper.note_reply(reshaped, exchange)
        worker.simulator.settle(exchange, prompt, placed)
        fingerprint = fingerprint_of(prompt, request, worker.simulator.digests) | reshaped.notes
        fingerprint[STORED_KEYS] = worker.simulator.reply(exchange).keys
        outline = exchange.response and {"content": [{"type": block["type"]} for block in content]}
        stored = json.loads(json.dumps(fingerprint))
        self.traced.append(replace(exchange, request=None, response=outline, fingerprint=stored))
        self.written.append(replace(exchange, request=before))
        self.reshaped.append(reshaped)
        self.sent.append(copied(sent))
        return content

    @property
    def applied(self):
        return [each.applied for each in self.reshaped]


def converse(wire, seed=0, turns=6, model=BINDING, *, shape=None, thinks=None, uses_tools=False, caller=None):
    """`shape(request, turn)` gives the request as the application writes it, and `thinks(turn)` when the model does."""
    rng = random.Random(seed)
    messages = [{"role": "user", "content": [text(words(rng, 40))]}]
    for turn in range(turns):
        request = {"model": model, "max_tokens": 100, "tools": TOOLS, "system": RULES, "messages": list(messages)}
        reply, answer = [text(words(rng, 40))], [text(words(rng, 40))]
        if uses_tools:
            reply.append({"type": "tool_use", "id": f"toolu_{seed}_{turn}", "name": "river", "input": {}})
            answer = [{"type": "tool_result", "tool_use_id": reply[-1]["id"], "content": words(rng, 40)}]
        if thinks and thinks(turn):
            reply.insert(0, {"type": "thinking", "thinking": words(rng, 20)})
        content = wire.call(request | (shape(request, turn) if shape else {}), reply, caller(turn) if caller else "")
        messages += [{"role": "assistant", "content": content}, {"role": "user", "content": answer}]


def shuffled(seed, every=1):
    return lambda request, turn: {"tools": random.Random(f"{seed} {turn // every}").sample(TOOLS, len(TOOLS))}


def stamped(seed, every=1):
    return lambda request, turn: {"system": f"Current time: {seed:02}:{turn // every:02}\n{RULES}"}


def windowed(size, step=1, head=0):
    """Keeps `size` earlier turns, dropping `step` at a time, behind the first `head` messages."""

    def shape(request, turn):
        dropped = -(-max(0, turn - size) // step) * step
        return {"messages": request["messages"][:head] + request["messages"][head + 2 * dropped :]}

    return shape


def together(*shapes):
    return lambda request, turn: {name: value for shape in shapes for name, value in shape(request, turn).items()}
