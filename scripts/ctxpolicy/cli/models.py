"""`ctxpolicy models`: the facts on each model."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path

from ctxpolicy.cli.options import add_facts_options, check_provider, facts_from, print_lines, refuse_ignored
from ctxpolicy.core.display import json_text, table
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.outputs import Outputs
from ctxpolicy.facts import Facts, Model

_ENDING = {"retires_on": "ends", "replacement": "replaced by"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("ids", nargs="*", metavar="ID", help="show every fact on these, with its source")
    parser.add_argument("--about", default="", metavar="WORD", help="only facts that mention this, with their meaning")
    parser.add_argument("--provider", default="anthropic", metavar="NAME", help="the platform; default the Claude API")
    parser.add_argument("--all", action="store_true", help="list retired models too")
    parser.add_argument("--live", action="store_true", help="write a facts file from the Models API; needs a key")
    parser.add_argument("--out", type=Path, metavar="FILE", help="for --live; default facts.json")
    add_facts_options(parser)


def run(args: Namespace) -> int:
    facts = facts_from(args)
    if args.live:
        if args.ids or args.about or args.all or args.provider != "anthropic":
            raise CannotRun("ID, --about, --all and --provider would be ignored with --live, which saves every model")
        return _write_live(args.out or Path("facts.json"), facts, args.format)
    refuse_ignored(args, ["--out"], "without --live")
    if args.about and args.format == "json":
        raise CannotRun("--about would be ignored with --format json, which lists every fact")
    check_provider(args.provider, facts)
    models = [facts.model(name, args.provider) for name in args.ids or facts.model_ids]
    for model in models:
        if not model.known:
            close = get_close_matches(model.id, facts.model_ids, n=3, cutoff=0.5)
            hint = f"; the nearest are {', '.join(close)}" if close else ""
            raise CannotRun(f"the facts do not know {model.id}{hint}")
    models = [model for model in models if args.ids or args.all or model.lifecycle in ("active", "deprecated")]
    if args.format == "json":
        listed = [_as_json(model, facts, args.provider) for model in models]
        print(json_text({"date": facts.today.isoformat(), "models": listed}), end="")
    else:
        details = (line for model in models for line in _details(model, facts, args.provider, args.about))
        print_lines(details if args.ids or args.about else _overview(models))
        print_lines(filter(None, [facts.staleness()]))
    return 0


def _write_live(path: Path, facts: Facts, output_format: str) -> int:
    from ctxpolicy.live.client import live_facts

    outputs = Outputs([])
    # Even an earlier output stays, since the user may have added facts to it.
    outputs.claim(path, "empty, so it may hold your own facts", is_own=lambda _: False)
    document = live_facts(facts)
    outputs.write({path: json_text(document)})
    told = f"Wrote {len(document['models'])} models to {path}. Pass it with --facts."
    print_lines(json_text({"written": str(path)}).splitlines() if output_format == "json" else [told])
    return 0


def _as_json(model: Model, facts: Facts, provider: str) -> JsonObject:
    stated = {name: fact._asdict() for name, fact in model.facts.items()}
    send_as = facts.spelling(model.id, provider)
    return {"id": model.id, "send_as": send_as, "lifecycle": model.lifecycle, "facts": stated}


def _overview(models: list[Model]) -> Iterator[str]:
    rows = []
    for model in models:
        price, ends = model.get("price") or {}, model.get("retires_on")
        prices = (price.get(part, "?") for part in ("input", "read", "write_5m", "write_1h", "output"))
        limits = (value or "?" for value in (model.window, model.max_output, model.cache_minimum))
        rows.append((model.id, *limits, *prices, f"ends {ends}" if ends else model.lifecycle or "?"))
    yield from table(("model", "window", "max out", "cache min", "input", "read", "5m", "1h", "output", "state"), rows)
    yield "Prices are USD per million tokens. `ctxpolicy models ID` shows every fact and its source."


def _details(model: Model, facts: Facts, provider: str, about: str) -> Iterator[str]:
    send_as = facts.spelling(model.id, provider)
    there = f"send {send_as}" if send_as else "not listed"
    ending = "".join(f", {label} {model.get(name)}" for name, label in _ENDING.items() if model.get(name))
    if model.lifecycle == "active" and not model.get("retires_on"):
        # Otherwise `served_until`, a promise that may have run out, reads as the day on which the model ended.
        ending += ", with no retirement date"
    yield f"{model.id}: {model.lifecycle or 'state unknown'}{ending}; on {provider} {there}"
    for name, fact in sorted(model.facts.items()):
        meaning = facts.tables["models"].definitions[name]["means"]
        if about.lower() not in f"{name} {meaning}".lower():
            continue
        doubt = f"; unverified: {fact.doubt}" if fact.doubt else ""
        yield f"  {name}: {_value_text(fact.value)}  [{fact.source} {fact.checked}{doubt}]"
        if about:
            yield f"    {meaning}"


def _value_text(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {item}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(value) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(value)
