"""A counter that remembers messages must give what a fresh walk over the whole request gives."""

from random import Random

import pytest

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.tokens import Anchor, Layout, TokenCounter
from ctxpolicy.tokens.total import SizedPrompt
from tests.rules.cases import THOUGHT
from tests.traffic import assistant, body, chat, prose, text, user


def call(name):
    return {"type": "tool_use", "id": name, "name": name, "input": {}}


def result(name, content="Done."):
    return {"type": "tool_result", "tool_use_id": name, "content": content}


# Few enough that each comes back in many surroundings, and each sized by something outside itself.
MESSAGES = [
    user("Hello."),
    user(result("find")),
    user(result("find"), result("fetch_the_page"), text("And then?")),
    user(result("find", [{"type": "tool_reference", "tool_name": "find"}])),
    assistant(call("find")),
    assistant(call("fetch_the_page")),
    assistant(THOUGHT, text("Yes.")),
    assistant(text("Before."), {"type": "compaction", "content": "So far."}),
    {"role": "system", "content": "Be brief.", "clear_at": "next_user_message"},
]
SETTINGS = [
    {},
    {"tools": [{"name": "find", "description": prose(1), "input_schema": {}}]},
    {"tools": [{"name": "find", "description": prose(9), "input_schema": {}, "defer_loading": True}]},
    {"context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": {"value": 1}}]}},
]


@pytest.mark.parametrize("seed", range(3))
def test_remembering_changes_no_count(facts, seed):
    random, counter = Random(seed), TokenCounter("quick")
    models = [facts.model(name) for name in ("claude-haiku-4-5", "claude-opus-5-5")]
    messages, anchor, fresh_anchor = [], None, None
    for _ in range(500):
        messages = [*messages[random.choice((0, 0, 1, 2)) :], random.choice(MESSAGES)][-8:]
        request, model = body(messages, **random.choice(SETTINGS)), random.choice(models)
        remembered = counter.sized(Exchange(request=request), model)
        fresh = SizedPrompt(counter.layout(request, model))
        assert remembered.count() == fresh.count()
        assert remembered.count(anchor) == fresh.count(fresh_anchor)
        anchor, fresh_anchor = Anchor(remembered, 500), Anchor(fresh, 500)


def test_only_new_messages_are_walked(facts, monkeypatch):
    counter, model, walked = TokenCounter("quick"), facts.model("claude-opus-5-5"), []
    history = [*chat(20), assistant(call("find")), user(result("find"))]
    counter.sized(Exchange(request=body(history)), model)
    block_tally = Layout.block_tally
    monkeypatch.setattr(Layout, "block_tally", lambda self, block: walked.append(block) or block_tally(self, block))
    counter.sized(Exchange(request=body([*history, assistant("Found."), user("Thanks.")])), model)
    assert [block.message_index for block in walked] == [len(history), len(history) + 1]
