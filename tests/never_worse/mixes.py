"""A seed's traffic: a few features that run side by side, most of which change their habits on the way."""

import random
from itertools import count
from typing import NamedTuple

from tests.cache.test_routes import writing
from tests.never_worse.biller import MODELS
from tests.traffic import assistant, call, result, text, tool, user

PAUSES = {
    "fast": lambda chance: chance.uniform(3, 40),
    "human": lambda chance: chance.choice([20, 60, 200, 400, 900, 2500]) * chance.uniform(0.7, 1.3),
    "about five minutes": lambda chance: chance.uniform(240, 360),
    "slow": lambda chance: chance.uniform(400, 3000),
    "over an hour": lambda chance: chance.uniform(3700, 6000),
    "rarely long": lambda chance: 1500 if chance.random() < 0.1 else 25,
}
CHOICES = {
    "shape": ["chat", "agent", "wide agent", "window", "one shot", "document"],
    "markers": ["none", "none", "automatic", "system", "both ends", "both ends for an hour", "first block", "four"],
    "pauses": list(PAUSES),
    "system": ["fixed", "fixed", "fixed", "clock", "passages"],
    "shuffles": [False, False, True],
}


class Call(NamedTuple):
    time: float
    request: dict
    reply: list


class Mix(NamedTuple):
    """`habits` has each feature's, in order. A request names its feature in `stop_sequences`, which routes ignore."""

    workers: int
    calls: list[Call]
    habits: dict[str, list[dict]]


def mix_for(seed):
    chance, calls, habits = random.Random(seed), [], {}
    for name in ("first", "second", "third")[: chance.randint(1, 3)]:
        feature = _Feature(name, chance)
        habits[name] = [{kind: chance.choice(options) for kind, options in CHOICES.items()}]
        for _ in range(chance.choice([0, 1, 1, 2])):
            changed = chance.sample(list(CHOICES), chance.randint(1, 3))
            habits[name].append(habits[name][-1] | {kind: chance.choice(CHOICES[kind]) for kind in changed})
        for habit in habits[name]:
            calls += feature.calls(habit, chance.randint(6, 36))
    return Mix(chance.choice([1, 1, 2, 4]), sorted(calls, key=lambda each: each.time), habits)


class _Feature:
    def __init__(self, name, chance):
        self._name, self._chance, self._ids = name, chance, count()
        self._model, self._now = chance.choice(list(MODELS)), chance.uniform(0, 600)
        self._system = self._words(chance.choice([0, 1, 20, 60, 200]))
        self._tools = [tool(f"{name}_{n}", description=self._words(4)) for n in range(chance.choice([0, 0, 2, 8]))]

    def calls(self, habit, wanted):
        made, overlaps = [], self._chance.random() < 0.4
        while len(made) < wanted:
            start = self._now
            made += self._conversation(habit)
            if overlaps:
                self._now = start + (self._now - start) * self._chance.uniform(0.1, 0.6)
        return made

    def _words(self, sentences):
        return writing(self._chance.random(), sentences)

    def _conversation(self, habit):
        chance, shape = self._chance, habit["shape"]
        opening = text(self._words(chance.randint(30, 120) if shape in ("one shot", "document") else 3))
        history = [user(opening)]
        for _ in range(1 if shape == "one shot" else chance.randint(2, 10)):
            if shape == "document":
                history = [user(opening, text(self._words(1)))]
            reply, answer = self._turn(shape)
            yield Call(self._now, self._request(habit, history[-7:] if shape == "window" else history), reply)
            history = [*history, assistant(*reply), user(*answer)]
            self._now += PAUSES[habit["pauses"]](chance)

    def _turn(self, shape):
        """The model's reply, and what the application answers."""
        if "agent" not in shape or not self._tools:
            return [text(self._words(self._chance.randint(2, 15)))], [text(self._words(self._chance.randint(1, 8)))]
        ids = [f"toolu_{self._name}_{next(self._ids)}" for _ in range(11 if shape == "wide agent" else 1)]
        reply = [block for each in ids for block in (text(self._words(1)), call(each, self._tools[0]["name"]))]
        return reply, [result(each, content=self._words(self._chance.randint(11, 40) // len(ids))) for each in ids]

    def _request(self, habit, history):
        system = self._system
        if habit["system"] == "clock":
            system = f"Clock: {self._now:.0f}\n{system}"
        elif habit["system"] == "passages":
            system = f"{system}\n{self._words(12)}"
        tools = self._chance.sample(self._tools, len(self._tools)) if habit["shuffles"] else self._tools
        request = {"model": self._model, "max_tokens": 1024, "stop_sequences": [self._name], "messages": history}
        request |= ({"system": [text(system)]} if system else {}) | ({"tools": tools} if tools else {})
        return _marked(request, habit["markers"])


def _marked(request, style):
    marker = {"cache_control": {"type": "ephemeral"} | ({"ttl": "1h"} if "hour" in style else {})}
    if style in ("none", "automatic"):
        return request if style == "none" else request | marker
    messages = [message | {"content": list(message["content"])} for message in request["messages"]]
    system = list(request.get("system", []))
    places = {
        "system": [(system, -1)],
        "first block": [(messages[0]["content"], 0)],
        "four": [(system, -1), *((message["content"], -1) for message in messages[::2][-3:])],
    }.get(style, [(system, -1), (messages[-1]["content"], -1)])
    for blocks, at in places:
        if blocks:
            blocks[at] = blocks[at] | marker
    return request | {"messages": messages} | ({"system": system} if system else {})
