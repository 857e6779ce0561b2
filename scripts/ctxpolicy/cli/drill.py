"""`ctxpolicy drill`: put a policy's guard through failures and breaches, against the simulated API."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ctxpolicy.cli.options import add_facts_options, facts_from
from ctxpolicy.core.display import json_text, plain, wrapped
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.drills import SCENARIO_SCHEMA, run_drills, run_scenario
from ctxpolicy.facts import Facts
from ctxpolicy.policy.structure import parse_policy

_OUTCOMES = ("held", "failed", "not_applicable")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("policy", type=Path, metavar="POLICY", help="a policy.json, as `audit --out` writes it")
    fields = ", ".join(SCENARIO_SCHEMA["properties"])
    parser.add_argument("--scenario", metavar="JSON", help=f"play one conversation instead; an object with {fields}")
    add_facts_options(parser)


def run(args: Namespace) -> int:
    facts = facts_from(args)
    if args.scenario is not None:
        return _play(args, facts)
    results = run_drills(args.policy, facts)
    totals = {outcome: sum(result.outcome == outcome for result in results) for outcome in _OUTCOMES}
    if args.format == "json":
        drills = [result.as_json() for result in results]
        print(json_text({"date": facts.today.isoformat(), "simulated": True, **totals, "drills": drills}), end="")
    else:
        summary = ", ".join(f"{number} {_words(outcome)}" for outcome, number in totals.items())
        print(f"Simulated: {plain(args.policy)}: {summary}\n")
        for result in sorted(results, key=lambda each: each.outcome != "failed"):
            print(plain(f"{_words(result.outcome)}: {result.name}{f' ({result.setting})' if result.setting else ''}"))
            print(*wrapped(result.observed, 2), sep="\n")
    return 1 if totals["failed"] else 0


def _play(args: Namespace, facts: Facts) -> int:
    try:
        scenario = parse_policy(args.scenario)
    except (ValueError, RecursionError) as error:
        raise CannotRun(f"""--scenario is not valid JSON, such as '{{"turns": 20}}': {error}""") from None
    result = run_scenario(args.policy, facts, scenario)
    if args.format == "json":
        print(json_text({"date": facts.today.isoformat(), "simulated": True, **result.as_json()}), end="")
    else:
        print(*wrapped(f"Simulated: {result.observed}"), sep="\n")
    return 0


def _words(outcome: str) -> str:
    return outcome.replace("_", " ")
