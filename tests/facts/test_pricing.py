"""Prices worked out from the pricing page. In USD per million tokens:

                input   read   5m write   1h write   output
    Sonnet 4.6   3      0.30     3.75       6          15
    Sonnet 5.5   2      0.10     2.50       4          10     reads cost 0.20 before 2026-10-07
    Opus 5.5     4      0.20     5          8          20
    Opus 4.8     5      0.50     6.25      10          25
    Fable 5.1   10      0.25    12.50      20          50
    Haiku 5.5    0.10   0.01     0.125      0.20        0.50  five times that for prompts over 100,000 tokens

A batch costs 0.5 times as much, US-only and regional inference 1.1 times, and fast mode twice. A search costs $0.01.
"""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.usage import ModelCall, Tokens, Usage
from ctxpolicy.facts import Model
from ctxpolicy.facts.pricing import TARIFFS_KEPT, PriceList, Tariff, usage_usd

SONNET_4_6, SONNET, OPUS, HAIKU = "claude-sonnet-4-6", "claude-sonnet-5-5", "claude-opus-5-5", "claude-haiku-5-5"
FABLE, OPUS_4_8 = "claude-fable-5-1", "claude-opus-4-8"
MILLION = Tokens(uncached=1_000_000)
EVERY_CLASS = Tokens(uncached=1000, read=20_000, write_5m=300, write_1h=4000, output=50)


def moment(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


@pytest.fixture
def prices(facts):
    return PriceList(facts)


@pytest.fixture
def cost(prices):
    """One price list serves a whole test, so that a tariff kept under too coarse a key shows."""

    def of(model, usage, **fields):
        usd = prices.usd(Exchange(model=model, **fields), usage if isinstance(usage, Usage) else Usage(usage))
        return None if usd is None else f"{usd.normalize():f}"

    return of


def test_each_class_has_its_price(prices, cost):
    tariff = prices.tariff(Exchange(model=SONNET_4_6), Usage(EVERY_CLASS), 0)
    assert tariff.usd_by_class(EVERY_CLASS, 3) == {
        "uncached": Decimal("0.003"),  # 1,000 x 3
        "read": Decimal("0.006"),  # 20,000 x 0.30
        "write_5m": Decimal("0.001125"),  # 300 x 3.75
        "write_1h": Decimal("0.024"),  # 4,000 x 6
        "output": Decimal("0.00075"),  # 50 x 15
        "web_search": Decimal("0.03"),
    }
    assert tariff.usd_by_class(EVERY_CLASS)["web_search"] == 0
    assert tariff.usd(EVERY_CLASS) == Decimal("0.034875")
    assert cost(SONNET_4_6, EVERY_CLASS) == "0.034875"


def test_web_searches_are_charged_once_and_without_discount(cost):
    assert cost(SONNET, Usage(MILLION, web_searches=7)) == "2.07"
    assert cost(SONNET, Usage(MILLION, web_searches=7, service_tier="batch")) == "1.07"
    twice = (ModelCall("message", None, MILLION),) * 2
    assert cost(SONNET, Usage(MILLION, twice, web_searches=7)) == "4.07"


def test_multipliers_apply_and_stack(cost):
    assert cost(OPUS, Usage(MILLION, service_tier="standard", inference_geo="global", speed="standard")) == "4"
    assert cost(OPUS, MILLION) == "4"
    assert cost(OPUS, Usage(MILLION, service_tier="batch")) == "2"
    assert cost(OPUS, MILLION, endpoint="batch") == "2"
    assert cost(OPUS, Usage(MILLION, inference_geo="us")) == "4.4"
    assert cost(OPUS, Usage(MILLION, speed="fast")) == "8"
    assert cost(OPUS, Usage(MILLION, inference_geo="us", speed="fast")) == "8.8"
    assert cost(OPUS, Usage(MILLION, service_tier="batch", inference_geo="us")) == "2.2"
    assert cost(SONNET_4_6, Usage(EVERY_CLASS, service_tier="batch")) == "0.0174375"  # 0.034875 / 2


def test_regional_prices(cost):
    arn = "arn:aws:bedrock:eu-west-2:123456789012:inference-profile/"
    path = "projects/p/locations/{}/publishers/anthropic/models/claude-sonnet-4-6"
    cases = [
        ("bedrock", "global.anthropic.claude-sonnet-4-6", None, "3"),
        ("bedrock", "global.anthropic.claude-sonnet-4-6", "us-east-1", "3"),
        ("bedrock", "eu.anthropic.claude-sonnet-4-6", None, "3.3"),
        ("bedrock", "anthropic.claude-sonnet-4-6", None, "3.3"),
        ("bedrock", f"{arn}global.anthropic.claude-sonnet-4-6", None, "3"),
        ("bedrock", f"{arn}eu.anthropic.claude-sonnet-4-6", None, "3.3"),
        ("bedrock", "arn:aws:bedrock:eu-west-2::foundation-model/anthropic.claude-sonnet-4-6", None, "3.3"),
        # The name in a reply says nothing of the profile that was called.
        ("bedrock", SONNET_4_6, None, "3"),
        ("bedrock", SONNET_4_6, "us", "3.3"),
        ("bedrock-mantle", "anthropic.claude-opus-5-5", None, "4.4"),
        ("bedrock-mantle", "anthropic.claude-opus-5-5", "global", "4"),
        ("vertex", SONNET_4_6, None, "3"),
        ("vertex", SONNET_4_6, "GLOBAL", "3"),
        ("vertex", SONNET_4_6, "eu", "3.3"),
        ("vertex", SONNET_4_6, "us-east5", "3.3"),
        ("vertex", path.format("global"), None, "3"),
        ("vertex", path.format("europe-west1"), None, "3.3"),
        ("anthropic", SONNET_4_6, "us-east5", "3"),
        ("aws", SONNET_4_6, "us-west-2", "3"),
        # The premium began with the 4.5 models.
        ("bedrock", "us.anthropic.claude-sonnet-4-20250514-v1:0", None, "3"),
        ("vertex", "claude-sonnet-4@20250514", "us-east5", "3"),
    ]
    got = [(*case[:3], cost(case[1], MILLION, provider=case[0], region=case[2])) for case in cases]
    assert got == cases


def test_another_model_is_served_in_the_region_of_the_request(cost):
    usage = Usage(MILLION, (ModelCall("message", OPUS, MILLION),))
    assert cost("us.anthropic.claude-sonnet-4-6", usage, provider="bedrock") == "4.4"
    assert cost("global.anthropic.claude-sonnet-4-6", usage, provider="bedrock") == "4"


def test_the_long_prompt_tier_begins_after_its_boundary(prices, cost):
    assert cost(HAIKU, Tokens(100_000, output=1000)) == "0.0105"  # 100,000 x 0.10 + 1,000 x 0.50
    assert cost(HAIKU, Tokens(100_001, output=1000)) == "0.0525005"  # 100,001 x 0.50 + 1,000 x 2.50
    assert cost(HAIKU, Tokens(1, 60_000, 30_000, 10_000)) == "0.0317505"  # 0.5 + 3,000 + 18,750 + 10,000
    assert cost(HAIKU, Usage(Tokens(200_000), service_tier="batch")) == "0.05"
    tariff = prices.tariff(Exchange(model=HAIKU), Usage(MILLION), 0)
    assert (tariff.long_above, tariff.long.rates.uncached) == (100_000, Decimal("0.5"))
    assert tariff.model.rates().uncached == tariff.model.rates(100_000).uncached == Decimal("0.1")


def test_prices_are_those_of_the_day(cost):
    reads = Tokens(read=1_000_000)
    assert cost(SONNET, reads, time=moment("2026-10-06T23:59:59")) == "0.2"
    assert cost(SONNET, reads, time=moment("2026-10-07T00:00:00")) == "0.1"
    assert cost(SONNET, reads) == "0.1"
    # Sonnet 4.6 cost $6 past 200,000 tokens until 2026-03-13.
    assert cost(SONNET_4_6, MILLION, time=moment("2026-03-12T12:00")) == "6"
    assert cost(SONNET_4_6, MILLION, time=moment("2026-03-13T12:00")) == "3"


def test_one_tariff_serves_a_day(prices):
    def tariff(time):
        return prices.tariff(Exchange(model=SONNET, time=time and moment(time)), Usage(MILLION), 0)

    assert tariff("2026-12-01T00:00:00") is tariff("2026-12-01T23:59:59")
    assert [tariff(time).day for time in ("2026-12-01T23:59:59", "2026-12-02", None)] == [
        date(2026, 12, 1),
        date(2026, 12, 2),
        None,
    ]
    assert tariff(None).long is None
    # Totals are kept by tariff, so each must serve as a key.
    assert len({tariff(None), tariff("2026-12-01"), tariff("2026-12-01T09:00")}) == 2


def test_an_unknown_price_is_no_price(prices, cost):
    assert cost("claude-sonnet-9", MILLION) is None
    assert cost(None, MILLION) is None
    assert cost(SONNET_4_6, Usage(MILLION, speed="fast")) is None
    assert cost("claude-haiku-4-5", Usage(MILLION, inference_geo="us")) is None
    calls = (ModelCall("message", None, MILLION), ModelCall("advisor_message", "claude-sonnet-9", MILLION))
    assert cost(SONNET, Usage(MILLION, calls)) is None
    unknown = prices.tariff(Exchange(model="claude-sonnet-9"), Usage(MILLION), 0)
    assert (unknown.rates, unknown.lost_usd(500, MILLION)) == (None, 0)
    assert set(unknown.usd_by_class(EVERY_CLASS, 2).values()) == {0}


@pytest.mark.parametrize(
    ("lost", "usd"),
    [
        (0, "0"),
        (1000, "0.0057"),  # 1,000 x (6 - 0.30)
        (4100, "0.023145"),  # 4,000 x 5.70 + 100 x (3.75 - 0.30)
        (4400, "0.024105"),  # 22,800 + 300 x 3.45 + 100 x (3 - 0.30)
        (9999, "0.026535"),  # 22,800 + 1,035 + 1,000 x 2.70: no more is lost than was paid for
    ],
)
def test_lost_tokens_cost_their_class_less_a_read(prices, lost, usd):
    tariff = prices.tariff(Exchange(model=SONNET_4_6), Usage(EVERY_CLASS), 0)
    assert tariff.lost_usd(lost, EVERY_CLASS) == Decimal(usd)


def test_an_iteration_is_priced_at_its_own_model(cost):
    calls = (
        ModelCall("message", None, Tokens(1000, output=100)),  # 2,000 + 1,000
        ModelCall("advisor_message", OPUS, Tokens(5000, output=1000)),  # 20,000 + 20,000
        ModelCall("message", None, Tokens(2000, output=200)),  # 4,000 + 2,000
    )
    assert cost(SONNET, Usage(Tokens(3000, output=300), calls)) == "0.049"


def test_a_compaction_is_billed_and_each_iteration_has_its_own_tier(cost):
    calls = (
        ModelCall("compaction", None, Tokens(150_000, output=2000)),  # 150,000 x 0.50 + 2,000 x 2.50
        ModelCall("message", None, Tokens(3000, output=100)),  # 3,000 x 0.10 + 100 x 0.50
    )
    assert cost(HAIKU, Usage(calls[1].tokens, calls)) == "0.08035"


def refused(category, time="2026-12-01"):
    return {"stop_reason": "refusal", "response": {"stop_details": {"category": category}}, "time": moment(time)}


def test_a_refusal_before_any_output_is_free_outside_the_billed_categories(cost):
    assert cost(FABLE, MILLION, **refused("cyber")) == "0"
    assert cost(FABLE, MILLION, **refused(None)) == "0"
    assert cost(FABLE, MILLION, **refused("bio")) == "10"
    assert cost(FABLE, MILLION, **refused("bio", "2026-09-23")) == "0"  # None was billed before 2026-09-24.
    assert cost(FABLE, MILLION._replace(output=1000), **refused("cyber")) == "10.05"
    assert cost(FABLE, MILLION, **refused("cyber") | {"stop_reason": "max_tokens"}) == "10"


def test_a_refusal_frees_only_the_last_call(cost):
    calls = (ModelCall("compaction", None, MILLION), *(ModelCall("message", None, MILLION),) * 2)
    assert cost(FABLE, Usage(MILLION, calls), **refused("cyber")) == "20"


def test_a_fallback_bills_the_model_that_answered(cost):
    def fell_back(category, *calls, **fields):
        blocks = [
            {"type": "text", "trigger": {"category": "bio"}},
            {"type": "fallback", "trigger": {"category": category}},
        ]
        return cost(FABLE, Usage(MILLION, calls), response={"content": blocks}, **fields)

    declined, answered = ModelCall("message", FABLE, MILLION), ModelCall("fallback_message", OPUS_4_8, MILLION)
    assert fell_back("cyber", declined, answered) == "5"
    assert fell_back("bio", declined, answered) == "15"
    assert fell_back("cyber", declined._replace(tokens=MILLION._replace(output=1000)), answered) == "15.05"
    assert fell_back("cyber", declined, answered, answered) == "5"
    assert fell_back("cyber", ModelCall("compaction", None, MILLION), declined, answered) == "15"
    assert fell_back("cyber", declined, answered, stop_reason="refusal") == "0"


def test_the_cost_of_a_recorded_exchange(facts):
    assert usage_usd(Exchange(model=SONNET, usage=Usage(MILLION)), facts) == 2
    assert usage_usd(Exchange(model=SONNET), facts) is None


def test_a_models_limits(facts):
    model = facts.model("claude-haiku-4-5")
    assert (model.window, model.max_output, model.cache_minimum) == (200_000, 64_000, 4096)
    assert (model.tokenizer, model.tier_threshold) == ("old", None)
    assert facts.model("us.anthropic.claude-haiku-4-5-20251001-v1:0", "bedrock").id == model.id
    assert facts.model(SONNET).id == "claude-sonnet-5-5"


def stating(day, provider="anthropic", **values):
    source = {"source": "test", "checked": "2026-01-01", "platforms": ["anthropic"]}
    stated = {name: [source | {"value": value}] for name, value in values.items()}
    return Model("m", stated, provider, date.fromisoformat(day))


def test_a_model_is_global_unless_told_otherwise():
    price = {"input": "1", "read": "2", "write_5m": "3", "write_1h": "4", "output": "5"}
    assert stating("2026-06-01", price=price, regional_multiplier="1.1").rates() == (1, 2, 3, 4, 5)


DATES = {"deprecated_on": "2026-04-14", "retires_on": "2026-06-15"}


@pytest.mark.parametrize(
    ("day", "values", "lifecycle"),
    [
        ("2026-04-13", DATES, "active"),
        ("2026-04-14", DATES, "deprecated"),
        ("2026-06-15", DATES, "deprecated"),
        ("2026-06-16", DATES, "retired"),
        ("2026-06-16", DATES | {"state": "active"}, "retired"),
        ("2026-05-01", DATES | {"state": "active"}, "active"),
        ("2026-05-01", {"state": "deprecated"}, "deprecated"),
        ("2026-05-01", {"deprecated_on": "2026-04-14"}, "deprecated"),
        ("2026-05-01", {"retires_on": "2026-06-15"}, "deprecated"),
        ("2026-05-01", {"retires_on": None}, "active"),
        ("2026-05-01", {"window": 1}, "active"),
        ("2026-05-01", {}, None),
        # Bedrock sets its own dates, so an end elsewhere leaves its state unknown.
        ("2026-06-15", DATES | {"provider": "bedrock"}, "active"),
        ("2026-06-16", DATES | {"provider": "bedrock"}, None),
    ],
)
def test_lifecycle(day, values, lifecycle):
    assert stating(day, **values).lifecycle == lifecycle


def test_a_plans_floats_follow_the_list_prices_and_the_tier_of_the_grown_prompt(prices):
    tariff = prices.tariff(Exchange(model=SONNET_4_6), Usage(MILLION), 0)
    assert tariff.input_usd(Tokens(1000, 2000, 3000, 4000, 5000)) == pytest.approx(0.003 + 0.0006 + 0.01125 + 0.024)
    tiered = prices.tariff(Exchange(model=HAIKU), Usage(MILLION), 0)
    assert [tiered.input_usd(Tokens(80_000), growth) for growth in (1, 1.5)] == pytest.approx([0.008, 0.06])
    assert tiered.waived().input_usd(Tokens(200_000)) == 0


def test_the_price_list_forgets_old_tariffs_and_prices_them_as_before(facts):
    prices = PriceList(facts)
    first = prices.tariff(Exchange(model=SONNET), Usage(MILLION), 0)
    for number in range(TARIFFS_KEPT):
        prices.tariff(Exchange(model=f"model-{number}"), Usage(MILLION), 0)
    again = prices.tariff(Exchange(model=SONNET), Usage(MILLION), 0)
    assert again is not first
    assert again.rates == first.rates


def test_a_listed_tariff_depends_on_the_prompts_length(facts):
    haiku = facts.model(HAIKU)
    assert Tariff.listed(haiku).usd(MILLION) == Decimal("0.10")
    assert Tariff.listed(haiku, 100_001).usd(MILLION) == Decimal("0.50")


def test_another_tariff_takes_the_place_of_the_requests_own_model_only(facts):
    calls = (ModelCall("message", None, MILLION), ModelCall("advisor_message", FABLE, MILLION))
    prices, exchange, usage = PriceList(facts), Exchange(model=SONNET), Usage(MILLION, iterations=calls)
    assert prices.input_costs(exchange, usage, None, 1) == pytest.approx([2, 10])
    assert prices.input_costs(exchange, usage, Tariff.listed(facts.model(OPUS)), 1.5) == pytest.approx([6, 10])
