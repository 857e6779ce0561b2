import json
from importlib.util import find_spec

import pytest

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.tokens import Anchor, TokenCounter
from tests.rules.cases import SEARCH, THOUGHT, png
from tests.standin import StandIn, pointed_at
from tests.traffic import assistant, body, chat, prose, text, user


def tokens(facts, messages, model="claude-sonnet-4-6", tier="quick"):
    return TokenCounter(tier).count(body(messages, model, system=...), facts.model(model))


@pytest.mark.parametrize(("model", "patches"), [("claude-sonnet-4-6", 1560), ("claude-opus-5", 2691)])
def test_an_image_costs_its_documented_patches(facts, model, patches):
    assert (
        tokens(facts, [user(png(1920, 1080))], model).tokens - tokens(facts, [user(png(28, 28))], model).tokens
        == patches - 1
    )


def test_old_thinking_counts_only_where_the_model_keeps_it(facts):
    thought, bare = (
        [user("Hi"), assistant(*blocks, text("Hi")), user("Hi")] for blocks in ([THOUGHT | {"thinking": prose(50)}], [])
    )
    assert tokens(facts, thought, "claude-haiku-4-5").tokens == tokens(facts, bare, "claude-haiku-4-5").tokens
    assert tokens(facts, thought).tokens > tokens(facts, bare).tokens + 300


def test_what_precedes_a_summary_is_not_counted(facts):
    assert tokens(facts, [*chat(9), assistant({"type": "compaction", "content": "So far."}), user("On.")]).tokens < 150


def test_remote_media_has_no_upper_bound(facts):
    assert (
        tokens(facts, [user({"type": "image", "source": {"type": "url", "url": "https://example.com"}})]).high is None
    )


@pytest.mark.skipif(not find_spec("ctok"), reason="the exact tier needs Python 3.12")
def test_the_quick_bounds_hold_the_exact_count(facts):
    quick, exact = (tokens(facts, chat(9), tier=tier) for tier in ("quick", "exact"))
    assert (quick.tier, exact.tier) == ("quick", "exact")
    assert quick.low <= exact.tokens <= quick.high


def test_an_anchor_leaves_only_the_difference_to_estimate(facts):
    counter, model = TokenCounter("quick"), facts.model("claude-sonnet-5-5")
    later, earlier = (counter.sized(Exchange(request=body(chat(turns))), model) for turns in (9, 8))
    plain, anchored = later.count(), later.count(Anchor(earlier, earlier.count().tokens + 100))
    assert (anchored.tier, anchored.tokens) == ("anchored", plain.tokens + 100)
    assert anchored.high - anchored.low < (plain.high - plain.low) / 4


def test_count_asks_the_api_where_it_can(cli, tmp_path):
    (tmp_path / "log").write_text(f"{json.dumps(body(chat(1)))}\n{json.dumps(body(chat(1), tools=[SEARCH]))}\n")
    with StandIn() as api, pointed_at(api):
        asked, refused = cli("count", tmp_path / "log", "--live", "--format", "json").json["requests"]
    assert (asked["tier"], len(api.received)) == ("api", 1)
    assert "does not take the server tool" in refused["notes"][-1]
    assert "input tokens in all" in cli("count", tmp_path / "log").out
