"""A prompt that extends its predecessor is the prompt that a fresh builder makes."""

from hypothesis import given
from hypothesis import strategies as st

from ctxpolicy.prompt.builder import PromptBuilder
from ctxpolicy.tokens import TokenCounter
from tests.traffic import MARK, assistant, at, body, call, result, text, tool, user

COUNTER = TokenCounter("quick")
THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
IMAGE = {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}
MESSAGES = (
    user("Hello."),
    user(text("Hello.", cache_control=MARK)),
    user(IMAGE),
    user(result("a")),
    user(result("a", cache_control=MARK), result("b")),
    assistant("Fine."),
    assistant(THOUGHT, text("Fine.")),
    assistant(call("a"), call("b", "other")),
    assistant({"type": "compaction", "content": "So far."}),
    {"role": "system", "content": "Be brief.", "clear_at": "next_user_message"},
    {"role": "user", "content": []},
)
SETTINGS = (
    {},
    {"system": ...},
    {"tools": [tool()]},
    {"tools": [tool()], "tool_choice": {"type": "any"}},
    {"model": "claude-haiku-4-5"},
    {"speed": "fast"},
)
# Each step cuts messages from the start and from the end, adds some, and picks its settings.
steps = st.tuples(
    st.sampled_from((0, 0, 0, 2)),
    st.integers(0, 2),
    st.lists(st.sampled_from(MESSAGES), max_size=6),
    st.sampled_from(SETTINGS),
)


def seen(prompt):
    lists = (prompt.parts, prompt.indexes, prompt.keys, prompt.sizes, prompt.types, prompt.positions(prompt.markers))
    return prompt.frame, prompt.markers, *map(list, lists)


@given(st.lists(steps, max_size=8))
def test_whatever_came_before(facts, changes):
    builder, messages = PromptBuilder(facts, COUNTER), []
    for first, dropped, added, settings in changes:
        messages = messages[first : max(0, len(messages) - dropped)] + added
        exchange = at(0, body(messages, **settings))
        assert seen(builder.prompt_of(exchange)) == seen(PromptBuilder(facts, COUNTER).prompt_of(exchange))


def test_only_what_is_new_is_hashed(facts, monkeypatch):
    builder, hashed = PromptBuilder(facts, COUNTER), []
    history = [(assistant if number % 2 else user)(f"Turn {number}") for number in range(41)]
    builder.prompt_of(at(0, body(history[:39])))
    monkeypatch.setattr(builder.digests, "of", lambda words: hashed.append(words) or 0)
    builder.prompt_of(at(0, body(history)))
    assert hashed == ["assistant Turn 39", "user Turn 40"]
