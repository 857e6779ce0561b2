#!/usr/bin/env python3
"""Report where `knowledge/` differs from the installed SDK, from genai-prices and from a folder of official pages."""

import argparse
import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from hashlib import sha256
from pathlib import Path
from typing import Any, get_args

from anthropic._data.deprecated_models import DEPRECATED_MODELS
from anthropic.types import AnthropicBetaParam, Model
from genai_prices import Usage, calc_price

from ctxpolicy.core.packet import packet_json
from ctxpolicy.facts import Facts, load_facts

_DOCS = "https://platform.claude.com/docs/en/"
_MODEL_ID = re.compile(r"`(claude-[a-z]+-\d[\d-]*)`")
_BETA = re.compile(r"`([a-z][a-z\d-]+-20\d\d-\d\d-\d\d)`")
_TOKENS = 10_000
_USAGES = {
    "input": Usage(input_tokens=_TOKENS),
    "output": Usage(output_tokens=_TOKENS),
    "read": Usage(input_tokens=_TOKENS, cache_read_tokens=_TOKENS),
    "write_5m": Usage(input_tokens=_TOKENS, cache_write_tokens=_TOKENS),
}


def _literals(hint: Any) -> Iterator[str]:
    for member in get_args(hint):
        if isinstance(member, str):
            yield member
        else:
            yield from _literals(member)


def _unknown(source: str, kind: str, names: Iterable[str], look_up: Callable[[str], Any]) -> list[str]:
    return [f"{source}: the {kind} {name} is not in the facts" for name in names if not look_up(name).known]


def against_sdk(facts: Facts) -> Iterator[str]:
    yield from _unknown("SDK", "model", _literals(Model), facts.model)
    yield from _unknown("SDK", "beta", _literals(AnthropicBetaParam), facts.beta)
    for name, ends in DEPRECATED_MODELS.items():
        if facts.model(name).known and facts.model(name).lifecycle == "active":
            yield f"SDK: {name} ends on {ends}, and the facts call it active"
    tools = packet_json("knowledge/requests/messages-shapes.json")["messages"]["fields"]["tools"]["array"]["object"]
    yield from _unknown("SDK", "tool", (name for name in tools["variants"] if name != "custom"), facts.tool)


def against_prices(facts: Facts) -> Iterator[str]:
    for model in map(facts.model, facts.model_ids):
        if model.lifecycle == "retired" or not model.get("price"):
            continue
        for part, usage in _USAGES.items():
            try:
                theirs = calc_price(usage, model.id, provider_id="anthropic").total_price * 10**6 / _TOKENS
            except LookupError:
                yield f"genai-prices: has no {model.id}"
                break
            if theirs != Decimal(ours := model.get("price")[part]):
                yield f"genai-prices: {model.id} {part} is {theirs.normalize():f} there and {ours} here"


def against_pages(facts: Facts, folder: Path) -> Iterator[str]:
    for name, source in packet_json("references/source-map.json")["sources"].items():
        page = folder / f"{(source['url'] or '').removeprefix(_DOCS)}.md"
        if not page.is_file():
            continue
        data = page.read_bytes()
        if sha256(data).hexdigest() != source["sha256"]:
            notes = ", ".join(source["notes"]) or "knowledge/"
            yield f"{name}: differs from the copy of {source['read']}; reread it against {notes}"
        text = data.decode()
        yield from _unknown(name, "model", sorted(set(_MODEL_ID.findall(text))), facts.model)
        betas = {beta for beta in _BETA.findall(text) if not facts.api_version(beta).known}
        yield from _unknown(name, "beta", sorted(betas), facts.beta)


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=Path, metavar="DIR", help="Markdown pages, laid out as under docs/en/")
    parser.add_argument("--facts", type=Path, metavar="FILE", help="check the facts with this file laid over them")
    args = parser.parse_args(argv)
    if args.pages and not args.pages.is_dir():
        parser.error(f"{args.pages} is not a folder")
    facts = load_facts(args.facts)
    differences = [*against_sdk(facts), *against_prices(facts)]
    if args.pages:
        differences += against_pages(facts, args.pages)
    print(*differences or ["No difference found."], sep="\n")
    return int(bool(differences))


if __name__ == "__main__":
    raise SystemExit(main())
