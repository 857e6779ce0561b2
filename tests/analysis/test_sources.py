"""Expected costs are worked out from the list prices of Claude Sonnet 4.5."""

import json
import random
from collections import Counter
from datetime import date
from decimal import Decimal

import pytest

from ctxpolicy.analysis.audit.auditor import Options, audit
from ctxpolicy.analysis.audit.sources import accounts, books, from_sizes
from ctxpolicy.analysis.audit.sources.context import Context
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.pieces import Piece, call_piece
from ctxpolicy.core.usage import ModelCall, Tokens, Usage
from ctxpolicy.facts import Facts, Rates
from ctxpolicy.prompt.builder import PromptBuilder
from ctxpolicy.prompt.fingerprint import fingerprint_of
from ctxpolicy.readers import Log
from tests.log_lines import NOON, write_log
from tests.readers import test_pi_session as pi

MODEL = "claude-sonnet-4-5"
FACTS = Facts(date(2027, 1, 1))
PLAIN, READ, WRITE, WRITE_1H, OUTPUT = (Decimal(rate) / 10**6 for rate in ("3", "0.3", "3.75", "6", "15"))


def exchange(tokens, conversation="c", **fields):
    usage = tokens if isinstance(tokens, Usage) else Usage(tokens)
    return Exchange(time=NOON, conversation=conversation, usage=usage, **{"model": MODEL} | fields)


def turn(read, written, *pieces, thinking=0, **fields):
    """A request of a transcript."""
    added = (0, 0, sum(piece.size for piece in pieces), 0, thinking, 0)
    return exchange(Tokens(0, read, written, 0, 10), added=added, pieces=pieces, **fields)


def reading(tokens, path="/srv/secret.py", tool="Read", **more):
    arguments = {"file_path": path} | more
    piece = call_piece(tool, json.dumps(arguments).encode(), arguments, "")
    piece.size = 4 * tokens
    return piece


def charged(exchanges):
    result = audit(exchanges, FACTS)
    assert sum(source.usd for source in result.sources) == result.spend.usd
    assert sum(source.tokens for source in result.sources) == sum(result.spend.tokens)
    assert all(source.usd >= 0 and source.tokens >= 0 for source in result.sources)
    return {f"{each.kind} {each.name}".strip(): (each.tokens, each.usd) for each in result.sources}


OPENING = [turn(0, 2000), turn(2000, 1000, reading(1000))]


def test_a_result_costs_its_write_each_read_and_a_rewrite_after_a_miss():
    assert charged([*OPENING, turn(3000, 0), turn(3000, 0), turn(2400, 600)]) == {
        "tool Read": (4000, 1600 * WRITE + 2400 * READ),
        "preamble": (10_000, 2000 * WRITE + 8000 * READ),
        "output": (50, 50 * OUTPUT),
    }


@pytest.mark.parametrize("drop", [{"compacted": True}, {"shared_prefix_tokens": 2000}])
def test_what_is_dropped_costs_no_more_and_is_not_repeated(drop):
    log = [*OPENING, turn(2000, 1500, reading(1500, tool="Bash", x=1), **drop), turn(3500, 10, reading(10))]
    assert charged(log)["tool Read"] == (1010, 1010 * WRITE)
    assert audit(log, FACTS).repeats == ()


def test_a_prompt_that_shrinks_loses_its_thinking_first():
    sources = charged([turn(0, 2000), turn(2000, 1500, reading(1000), thinking=2000), turn(2000, 1000)])
    assert (sources["thinking"], sources["tool Read"]) == ((500, 500 * WRITE), (2000, 2000 * WRITE))


def test_growth_that_the_log_does_not_show_is_unattributed():
    sources = charged([turn(0, 2000), turn(2000, 9000, reading(100))])
    assert (sources["tool Read"][0], sources["unattributed"][0]) == (100, 8900)


def test_the_preamble_is_split_by_a_later_snapshot():
    sources = charged([turn(0, 2000), turn(2000, 0, preamble_sizes=(300, 100))])
    assert sources["tool_definitions"] == (3000, 1500 * (WRITE + READ))
    assert sources["system"] == (1000, 500 * (WRITE + READ))


def test_later_reads_of_a_path_are_repeats_and_an_edit_is_not():
    again = [turn(3000, 500, reading(500, offset=7)), turn(3500, 100, reading(100), reading(0, old_string="a"))]
    (repeat,) = audit([*OPENING, *again], FACTS).repeats
    assert (repeat.times, repeat.tokens, repeat.usd) == (3, 1100, 600 * WRITE + 500 * READ)
    assert "secret" not in repeat.name
    assert audit([*OPENING, *again], FACTS, Options(excerpts=True)).repeats[0].name == "Read /srv/secret.py"


def test_usage_alone_attributes_only_output_and_searches():
    assert charged([exchange(Usage(Tokens(1, 20, 300, 4000, 5), web_searches=2))]) == {
        "unattributed": (4321, PLAIN + 20 * READ + 300 * WRITE + 4000 * WRITE_1H),
        "output": (5, 5 * OUTPUT),
        "tool web_search": (0, Decimal("0.02")),
    }


def body(*tools, system="Be brief."):
    messages = [{"role": "user", "content": "Go."}]
    for number, tool in enumerate(tools):
        call = {"type": "tool_use", "id": f"t{number}", "name": tool, "input": {"query": "q"}}
        result = {"type": "tool_result", "tool_use_id": f"t{number}", "content": "word " * 1000}
        messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    return {"model": MODEL, "max_tokens": 99, "system": system, "messages": messages}


def bodies():
    return [
        exchange(Tokens(0, 0, 20, 0, 1), request=body()),
        exchange(Tokens(0, 20, 1100, 0, 1), request=body("grep")),
        exchange(Tokens(1100, 1120, 0, 0, 1), request=body("grep", "mcp__wiki__find")),
    ]


def test_bodies_name_each_tool_and_server():
    sources = charged(bodies())
    assert (sources["tool grep"], sources["mcp wiki"]) == ((2200, 1100 * (WRITE + READ)), (1100, 1100 * PLAIN))
    assert sources["system"][0] + sources["text"][0] == 60


def test_fingerprints_are_charged_by_kind():
    builder, log = PromptBuilder(FACTS), bodies()
    for each in log:
        each.fingerprint = json.loads(
            json.dumps(fingerprint_of(builder.prompt_of(each), each.request, builder.digests))
        )
        each.request = None
    assert charged(log)["tool"] == (3300, 1100 * (WRITE + READ + PLAIN))


def test_a_changed_system_prompt_does_not_count_a_call_again():
    log = [exchange(Tokens(1100 * n, output=1), request=body(*["grep"] * n, system=f"At {n}.")) for n in (1, 2, 3, 4)]
    assert [repeat.times for repeat in audit(log, FACTS).repeats] == [4]


def test_pi_names_its_tools(tmp_path):
    call = {"type": "toolCall", "id": "t", "name": "read", "arguments": {"path": "a"}}
    result = {"role": "toolResult", "toolCallId": "t", "content": [{"type": "text", "text": "x" * 4000}]}
    entries = [pi.HEADER, pi.user(1), pi.reply(2, pi.counts(0, 5000), content=[call])]
    entries += [pi.entry(3, "message", message=result), pi.reply(4, pi.counts(5000, 1000))]
    assert charged(Log(write_log(tmp_path, "session.jsonl", entries)))["tool read"][0] == 1000


def test_names_are_bounded(monkeypatch):
    monkeypatch.setattr(accounts, "NAMES_KEPT", 10)
    sources = charged([turn(0, 10), *(turn(10 * n, 10, Piece("tool", f"t{n}", 40)) for n in range(1, 60))])
    assert len(sources) < 13
    assert "tool (others)" in sources


def split(rng, size):
    one, two, three = sorted(rng.choice((0, size, rng.randint(0, size))) for _ in range(3))
    return Tokens(one, two - one, three - two, size - three, rng.choice((0, 50)))


@pytest.mark.parametrize("seed", range(20))
def test_running_sums_agree_with_pricing_every_token(seed):
    rng, totals = random.Random(seed), accounts.Accounts()
    context, names, expected = Context(totals), [], Counter()
    for _ in range(60):
        if rng.random() < 0.2:
            del names[rng.randint(0, len(names)) :]
            context.cut(len(names))
        name, count = rng.choice("abcde"), rng.randint(1, 9)
        names += name * count
        context.add(totals.of("tool", name), count)
        tokens, rates = split(rng, len(names)), Rates(*(Decimal(rng.randint(1, 99)) for _ in Rates._fields))
        context.bill(tokens, rates)
        order = ("read", "write_1h", "write_5m", "uncached")
        prices = [getattr(rates, kind) for kind in order for _ in range(getattr(tokens, kind))]
        for name, price in zip(names, prices, strict=True):
            expected[name] += price / 10**6
    context.cut(0)
    assert {source.name: source.usd for source in totals.sources()} == expected


@pytest.mark.parametrize("seed", range(20))
def test_the_parts_sum_to_the_bill_of_any_log(seed, monkeypatch):
    monkeypatch.setattr(from_sizes, "STRETCHES_KEPT", 8)
    monkeypatch.setattr(books, "DETAILED_CONVERSATIONS", 2)
    monkeypatch.setattr(accounts, "REPEATS_KEPT", 2)
    rng, log, size = random.Random(seed), [], 0
    for _ in range(120):
        size = rng.randrange(250_000) if rng.random() < 0.1 else size + rng.randrange(900)
        tokens = split(rng, size)
        kinds = ("message", "compaction", "advisor_message")
        calls = [ModelCall(kind, None, split(rng, rng.randrange(2 * size + 1))) for kind in kinds if rng.random() < 0.1]
        usage = Usage(tokens, tuple(calls), rng.choice(("", "batch")), web_searches=rng.randrange(2))
        pieces = [reading(rng.randrange(400), rng.choice("abcd")) for _ in range(rng.randrange(3))]
        sized = {"added": (rng.randrange(99), 0, sum(piece.size for piece in pieces), 0, 50, 0), "pieces": pieces}
        events = ({"compacted": True}, {"shared_prefix_tokens": rng.randrange(size + 9)}, {"preamble_sizes": (7, 3)})
        request = body(*rng.choices(("grep", "ls"), k=rng.randrange(4)))
        shown = rng.choice((sized, sized, sized, sized | rng.choice(events), {"request": request}, {}))
        model = rng.choice((MODEL, MODEL, "claude-haiku-4-5", "unheard-of"))
        log.append(exchange(usage, rng.choice("xyz"), model=model, **shown))
    assert {"tool Read", "tool grep", "unattributed", "output"} <= charged(log).keys()
