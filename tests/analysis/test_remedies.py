"""The remedy fits the kind of change, and one fault is one finding."""

import random
from dataclasses import replace

import pytest

from ctxpolicy.analysis.audit.auditor import audit
from ctxpolicy.analysis.plan.advice import repairs
from tests.traffic import MARK, assistant, at, billed, body, call, prose, result, text, tool, user

HEAD = prose(150)
TOOLS = [tool(f"tool_{n}", description=prose(20, n)) for n in range(8)]
TURNS = range(1, 7)


def history(turns, first=None):
    messages = [(assistant if n % 2 else user)(text(prose(40, n + 1))) for n in range(2 * turns - 1)]
    return [user(text(first)), *messages[1:]] if first else messages


def log_of(fields_at, **sent):
    requests = (body(**{"messages": history(n), "system": HEAD, "cache_control": MARK} | fields_at(n)) for n in TURNS)
    return [replace(each, **sent) for each in billed([at(10 * n, request) for n, request in enumerate(requests)])]


def misses(facts, fields_at, **sent):
    return [found for found in audit(log_of(fields_at, **sent), facts).findings if found.cause and found.usd]


def with_call(n):
    arguments = {"a": 1, "b": 2} if n % 2 else {"b": 2, "a": 1}
    return {"messages": [user("Go."), assistant(call(input=arguments)), user(result()), *history(n)[1:]]}


KINDS = {
    "shuffled tools": (lambda n: {"tools": random.Random(n).sample(TOOLS, 8)}, "Sort the tools"),
    "a server that comes and goes": (lambda n: {"tools": TOOLS[: 5 + n % 3]}, "Send every tool"),
    "a date in a tool": (lambda n: {"tools": [tool(description=f"Now: 10:0{n}. {HEAD}")]}, "out of the tool's"),
    "passages": (lambda n: {"system": f"{HEAD}\n[{n}] {prose(30, 50 + n)}"}, "retrieved passages"),
    "passages in a block": (lambda n: {"system": [text(HEAD), text(prose(30, 50 + n))]}, "retrieved passages"),
    "spacing in the system prompt": (lambda n: {"system": HEAD + " " * n + "End."}, "Render the system prompt once"),
    "a timestamp that moves": (
        lambda n: {"system": [text(f"Part {k}. At 10:0{n * (k == n % 3)}. {prose(50, k)}") for k in range(3)]},
        "Move the line that varies",
    ),
    "key order in a call": (with_call, "keys in the order"),
    "spacing in a turn": (lambda n: {"messages": history(n, "Hello." + " " * n + HEAD)}, "character for character"),
    "a clock in a turn": (lambda n: {"messages": history(n, f"At 10:0{n}. {HEAD}")}, "store them with it"),
    "a sliding window": (lambda n: {"messages": history(n + 3)[-7:]}, "several at a time"),
    "effort": (lambda n: {"output_config": {"effort": ("low", "medium")[n % 2]}}, "request's effort"),
    "tool choice": (lambda n: {"tools": TOOLS, "tool_choice": {"type": ("auto", "none")[n % 2]}}, "`tool_choice`"),
}


@pytest.mark.parametrize(("fields_at", "advice"), KINDS.values(), ids=KINDS)
def test_one_fault_is_one_finding_with_its_own_remedy(facts, fields_at, advice):
    (found,) = [each for each in misses(facts, fields_at) if each.code != "cache_no_breakpoint"]
    assert advice in found.remedy
    assert found.count > 1


def test_two_faults_stay_two(facts):
    def fields_at(n):
        return {"tools": TOOLS[::-1] if n == 2 else TOOLS[: 7 if n > 4 else 8]}

    assert {found.circumstance for found in misses(facts, fields_at)} >= {"shuffled", "tool_set"}


def test_a_change_of_thinking_is_headed_as_one(facts):
    def fields_at(n):
        return {"model": "claude-sonnet-4-6", "thinking": {"type": ("adaptive", "disabled")[n > 3]}}

    audited = audit(log_of(fields_at, client="claude-code"), facts)
    (action,) = repairs(audited, 1, audited.spend.usd, {})
    assert action.title == "Turn thinking on or off when a session starts"
    assert "effort" not in action.detail


@pytest.mark.parametrize(("client", "codes"), [(None, {"beta_outdated", "beta_unknown"}), ("claude-code", set())])
def test_headers_are_reported_only_to_whoever_chooses_them(facts, client, codes):
    log = log_of(lambda n: {}, betas=("context-1m-2025-08-07", "made-up"), client=client)
    assert {found.code for found in audit(log, facts).findings if found.code.startswith("beta_")} == codes
