"""Which requests share a route, and whether a policy made from a route finds them again."""

import random
from uuid import UUID

import pytest

from ctxpolicy.policy.routes import Match, RoutePolicy, Strategy, policy_for
from ctxpolicy.traffic.routes import Route, Routes
from tests.traffic import at, body, chat, text, tool

NAMES = ("Al", "Mary Jane Watson", "\u00c9mile Zola", "\u0418\u0432\u0430\u043d", "O'Neill-Smith", "Dr Li")
LATIN, CYRILLIC = range(0x61, 0x7B), range(0x430, 0x450)
# The letters, what stands between words, and what ends a sentence.
SCRIPTS = {
    "cyrillic": (CYRILLIC, " ", ". "),
    "arabic": (range(0x628, 0x63B), " ", "\u061f "),
    "devanagari": ([*range(0x915, 0x939), 0x93E, 0x940, 0x947], " ", "\u0964 "),
    "korean": (range(0xAC00, 0xAD00), " ", ". "),
    "chinese": (range(0x4E00, 0x5000), "", "\u3002"),
    "thai": (range(0xE01, 0xE2F), "", "\n"),
}


def writing(seed, sentences=30, letters=LATIN, space=" ", stop=". "):
    chance = random.Random(seed)

    def word():
        return "".join(map(chr, chance.choices(letters, k=chance.randint(2, 9))))

    return "".join(space.join(word() for _ in range(chance.randint(7, 12))) + stop for _ in range(sentences))


def asking(system, turns=1, route=None, **fields):
    return at(0, body(chat(turns), system=system, **fields), route=route)


def names(facts, exchanges):
    table = Routes(facts, Route)
    return [table.place(exchange).name for exchange in exchanges]


def uuid(number):
    return UUID(int=random.Random(number).getrandbits(128))


# Each gives a feature's system prompt for its request of some number.
VARYING = {
    "nothing": lambda own, n: own,
    "clock first": lambda own, n: f"Current time: 2027-01-{n + 1:02}T{n}:00:00Z\n\n{own}",
    "clock in a sentence": lambda own, n: f"{own}\nIt is now {n}:15 on {('Monday', 'Wednesday')[n % 2]} for the user.",
    "id": lambda own, n: f"You are serving the session {uuid(n)} right now. {own}",
    "name": lambda own, n: f"You are talking to {NAMES[n % len(NAMES)]} about an order. {own}",
    "address": lambda own, n: f"Write to {'ab' * n}@example.com about the files in /home/{'c' * n}/work today. {own}",
    "name in one long sentence": lambda own, n: f"Help {NAMES[n % len(NAMES)]} to {own.replace('.', ',')}",
    "passages last": lambda own, n: f"{own}\n{writing(f'{own} {n}')}",
    "passages first": lambda own, n: f"{writing(f'{own} {n}')}\n{own}",
    "passages in a block": lambda own, n: [text(own), text(writing(f"{own} {n}"))],
    "one instruction and passages": lambda own, n: f"{own.split('.')[0]}.\n{writing(f'{own} {n}')}",
    "passages for each conversation": lambda own, n: f"{own.split('.')[0]}.\n{writing(f'{own} {n // 4}')}",
}


@pytest.mark.parametrize("kind", VARYING)
def test_what_varies_makes_no_new_route_and_a_policy_finds_each(facts, kind):
    def sent(feature, number):
        return asking(VARYING[kind](writing(feature), number), turns=number % 4 + 1)

    table, features = Routes(facts, Route), ("billing", "triage", "search")
    placed = [(feature, table.place(sent(feature, n))) for n in range(24) for feature in features]
    # Where they share a sentence, features are told apart once each has opened a few conversations.
    routes = dict(placed)
    assert len(set(routes.values())) == 3
    assert all(route is routes[feature] for feature, route in placed[36:])
    assert len({route for _, route in placed}) == 3

    policies = {name: RoutePolicy(name, each.model, Match.of(each), Strategy()) for name, each in routes.items()}
    for feature in features:
        others = [policy for name, policy in policies.items() if name != feature]
        for number in range(28):
            exchange = sent(feature, number)
            assert policy_for(exchange, "claude-sonnet-5-5", list(policies.values())) is policies[feature]
            if "long sentence" not in kind:
                assert policy_for(exchange, "claude-sonnet-5-5", others) is None
            assert policy_for(exchange, "claude-opus-5-5", list(policies.values())) is None


@pytest.mark.parametrize("script", SCRIPTS)
def test_other_scripts(facts, script):
    systems = [f"{n}:00\n{writing(feature, 30, *SCRIPTS[script])}" for n in range(6) for feature in range(20)]
    found = names(facts, map(asking, systems))
    assert len(set(found)) == len(set(found[-20:])) == 20
    assert found[-20:] == found[-40:-20]


@pytest.mark.parametrize("own_sentences", [1, 30])
@pytest.mark.parametrize("order", ["abc" * 30, "a" * 30 + "b" * 30 + "c" * 30])
def test_features_that_share_a_preamble_get_a_route_each(facts, order, own_sentences):
    def sent(feature):
        return asking(writing("preamble") + writing(feature, own_sentences))

    table = Routes(facts, Route)
    routes = {feature: table.place(sent(feature)) for feature in order}
    assert len(set(routes.values())) == len(table.open) == 3
    policies = [RoutePolicy(name, each.model, Match.of(each), Strategy()) for name, each in routes.items()]
    assert [policy_for(sent(feature), "claude-sonnet-5-5", policies).name for feature in "abc"] == list("abc")


def test_a_policy_outlasts_a_small_edit_and_leaves_a_new_feature_with_its_preamble(facts):
    preamble, own = writing("preamble"), writing("own")
    route = Routes(facts, Route).place(asking(preamble + own))
    policies = [RoutePolicy("a", route.model, Match.of(route), Strategy())]
    assert policy_for(asking(preamble + own + writing("added", 2)), route.model, policies)
    assert policy_for(asking(preamble + writing("new")), route.model, policies) is None


def test_documents_asked_about_in_turn_are_one_route(facts):
    systems = [writing("task", 2) + writing(document) for document in range(10) for _ in range(6)]
    assert set(names(facts, map(asking, systems))) == {"route-1"}


def test_many_tenants_of_one_feature_make_few_routes(facts):
    systems = [writing("task") + writing(tenant, 5) for _ in range(4) for tenant in range(100)]
    assert len(set(names(facts, map(asking, systems)))) <= 7


def test_no_system_prompt_is_a_route_of_its_own(facts):
    systems = [..., writing(1), "", "Be brief.", [], "Be brief.", None]
    assert names(facts, map(asking, systems)) == [f"route-{n}" for n in (1, 2, 1, 3, 1, 3, 1)]


def test_tools_count_in_any_order(facts):
    def taking(name, *parameters):
        return tool(name, input_schema={"type": "object", "properties": {each: {} for each in parameters}})

    find, send = taking("find", "query", "top"), taking("send_mail", "to")
    sets = [[find, send], [send, taking("find", "top", "query")], [find], [taking("grep", "pattern"), send]]
    assert names(facts, [asking("Help.", tools=each) for each in sets]) == [f"route-{n}" for n in (1, 1, 2, 3)]


def test_malformed_requests_are_placed(facts):
    odd = [asking(7, tools=[None, {"name": 3, "input_schema": []}]), asking([None, {"text": 1}], tools="none")]
    assert names(facts, odd) == ["route-1", "route-2"]


def test_a_name_outranks_the_prompt_and_holds_for_one_model(facts):
    table = Routes(facts, Route)
    unnamed = table.place(asking(writing(1)))
    first, second = (table.place(asking(writing(n), route="route-1")) for n in (1, 2))
    other_model = table.place(asking(writing(1), route="route-1", model="claude-opus-5-5"))
    assert first is second is not other_model
    assert (first.name, other_model.name, unnamed.name) == ("route-1", "route-1", "route-2")
    assert table.place(asking(writing(1))) is unnamed


def test_thousands_of_distinct_prompts_push_out_no_route_in_use(facts):
    table = Routes(facts, Route)
    steady = [table.place(asking(writing("steady"))) for _ in range(2)]
    passing = {table.place(at(0, body([], system=writing(n, 3)))) for n in range(3000)}
    assert len(passing) > 2990
    assert len(table.open) <= 200
    assert table.place(asking(writing("steady"))) is steady[0]
