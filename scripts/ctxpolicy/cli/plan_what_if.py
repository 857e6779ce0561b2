"""`ctxpolicy plan` without a log: its options, and its answer on one screen."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from ctxpolicy.analysis.plan.what_if.scenario import DAY, Scenario, duration, seconds_of
from ctxpolicy.cli.options import check_provider, facts_from, print_lines, refuse_ignored
from ctxpolicy.core.display import counted, json_text, money, table, wrapped
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.exchange import DEFAULT_PROVIDER

if TYPE_CHECKING:
    from ctxpolicy.analysis.plan.what_if.answer import Span, WhatIf
    from ctxpolicy.analysis.plan.what_if.costs import Option

_OF_A_CONVERSATION = ("--pause", "--turns", "--growth", "--conversations-a-day")
OPTIONS = ("--tokens", *_OF_A_CONVERSATION, "--fresh", "--calls-a-day", "--converse")
_TURNS, _PAUSE, _MOST_PAUSES = 10, "1m", 100
_NAMES = {
    "none": "no caching",
    "5m": "five minutes",
    "1h": "an hour",
    "5m_keep_alive": "five minutes with keep-alives",
    "1h_keep_alive": "an hour with keep-alives",
}


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("what if, with --model and no log").add_argument
    add("--tokens", type=_whole(1), metavar="N", help="tokens of the first prompt that later ones repeat, such as 50k")
    pause_help = f"from one request's start to the next, such as 15m; several are taken in turn; default {_PAUSE}"
    add("--pause", action="append", metavar="TIME[,TIME]", help=pause_help)
    add("--turns", type=_whole(1, 10_000), metavar="N", help=f"requests in a conversation; default {_TURNS}")
    add("--growth", type=_whole(0), metavar="N", help="tokens that each turn adds to the history; default 0")
    add("--fresh", type=_whole(0), metavar="N", help="further tokens of each prompt that never repeat; default 0")
    add("--conversations-a-day", type=_whole(1), metavar="N", help="also give the cost of a month")
    calls_help = "in place of a conversation: calls on one prefix, evenly spaced around the clock"
    add("--calls-a-day", type=_whole(1, 1_000_000), metavar="N", help=calls_help)
    add("--converse", action="store_true", help="the calls use Bedrock's Converse API, which has no keep-alives")


def run(args: Namespace) -> int:
    from ctxpolicy.analysis.plan.what_if.answer import what_if

    if args.reprice is None or args.tokens is None:
        raise CannotRun("name a log, or describe the traffic: plan --model ID --tokens N --pause 15m")
    facts = facts_from(args)
    by_spelling = (name for name in facts.providers if facts.ids.is_native(args.reprice, name))
    provider = args.provider or ("bedrock" if args.converse else next(by_spelling, DEFAULT_PROVIDER))
    check_provider(provider, facts)
    if args.converse and provider != "bedrock":
        raise CannotRun(f"--converse is an API of bedrock, not of {provider}")
    answer = what_if(_scenario(args), args.reprice, provider, facts)
    if args.format == "json":
        print(json_text(answer.as_json()), end="")
    else:
        print_lines(_lines(answer))
    return 0 if answer.cheapest else 1


def _whole(least: int, most: int = 100_000_000) -> Callable[[str], int]:
    def parse(text: str) -> int:
        digits = text.replace(",", "").replace("_", "").lower()
        digits = digits[:-1] + "000" if digits[1:].endswith("k") else digits
        if not digits.isdecimal() or not least <= int(digits) <= most:
            raise ArgumentTypeError(f"give a whole number from {least} to {most:,}")
        return int(digits)

    return parse


def _scenario(args: Namespace) -> Scenario:
    fresh = args.fresh or 0
    if calls := args.calls_a_day:
        refuse_ignored(args, _OF_A_CONVERSATION, "with --calls-a-day, which spaces calls on one prefix evenly")
        return Scenario(args.tokens, calls, (DAY / calls,), fresh=fresh, is_endless=True, by_converse=args.converse)
    pauses = tuple(seconds_of(text.strip()) for given in args.pause or [_PAUSE] for text in given.split(","))
    if len(pauses) > _MOST_PAUSES:
        raise CannotRun(f"--pause takes at most {_MOST_PAUSES} lengths; for more, plan from a log")
    turns = args.turns or max(_TURNS, len(pauses) + 1)
    if len(pauses) > max(1, turns - 1):
        raise CannotRun(f"--turns {turns} leaves no room for {len(pauses)} pauses")
    a_day = args.conversations_a_day
    return Scenario(
        args.tokens, turns, pauses, args.growth or 0, fresh, conversations_a_day=a_day, by_converse=args.converse
    )


def _lines(answer: "WhatIf") -> Iterator[str]:
    if cheapest := answer.cheapest:
        unit = "a day" if answer.scenario.is_endless else "a conversation"
        cost, uncached = money(cheapest.input_usd), money(answer.options[0].input_usd)
        against = f", against {uncached} with no caching" if cheapest.lifetime else ""
        yield from (*wrapped(f"Cheapest: {_NAMES[cheapest.name]}. Input costs {cost} {unit}{against}."), "")
        yield from (*wrapped(_assumptions(answer)), "", *_table(answer), "")
        if answer.code:
            yield from (*(f"  {line}" for line in answer.code.splitlines()), "")
        yield from ("The cheapest, if every pause were:", *map(_span_line, answer.by_pause), "")
        if trailing := cheapest.after_last_turn_usd:
            yield from wrapped(f"That cost includes {money(trailing)} for the keep-alives after the last turn.")
    for note in (*(f"Gap: {gap}" for gap in answer.gaps), *answer.notes):
        yield from wrapped(note)


def _assumptions(answer: "WhatIf") -> str:
    scenario = answer.scenario
    pauses = ", ".join(map(duration, scenario.pauses)) + (" in turn" if len(scenario.pauses) > 1 else "")
    if scenario.is_endless:
        traffic = f"{counted(scenario.turns, 'call')} a day, one every {pauses} (--calls-a-day)"
    else:
        traffic = (
            f"{counted(scenario.turns, 'request')} from a cold cache (--turns), starting {pauses} apart (--pause), "
            f"each adding {scenario.growth:,} tokens (--growth)"
        )
    if a_day := scenario.conversations_a_day:
        traffic += f"; {counted(a_day, 'conversation')} a day that share nothing"
    return (
        f"Assumed: {answer.model} on {answer.provider}, at list prices; a prefix of {scenario.tokens:,} tokens, and "
        f"{scenario.fresh:,} more that never repeat (--fresh); {traffic}. Output costs the same in every row and is "
        "left out."
    )


def _table(answer: "WhatIf") -> list[str]:
    has_month = answer.monthly_usd(answer.options[0]) is not None
    header = ["  caching", "input", *(["30 days"] if has_month else []), "of uncached", "keep-alives"]
    return table(header, [_row(answer, option) for option in answer.options])


def _row(answer: "WhatIf", option: "Option") -> list[str]:
    month, uncached = answer.monthly_usd(option), answer.options[0].input_usd
    sent = f"{option.keep_alives:,}, up to {option.most_in_a_pause} a pause" if option.keep_alives else "none due"
    sent = "not possible" if answer.scenario.by_converse else sent
    return [
        f"{'*' if option is answer.cheapest else ' '} {_NAMES[option.name]}",
        money(option.input_usd),
        *([] if month is None else [money(month)]),
        f"{option.input_usd / (uncached or 1):.2f}",
        "" if option.most_in_a_pause is None else sent,
    ]


def _span_line(span: "Span") -> str:
    start = f"from {duration(span.from_seconds)}" if span.from_seconds else ""
    end = f"under {duration(span.under_seconds)}" if span.under_seconds else ""
    return f"  {' to '.join(filter(None, (start, end))) or 'of any length'}: {_NAMES[span.cheapest]}"
