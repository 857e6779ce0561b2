#!/usr/bin/env python3
"""Write everything that follows from `knowledge/` and the code: the guides' tables, the schema and the notes' hashes.

The gate fails while any of it is out of date.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from hashlib import sha256
from pathlib import Path

from ctxpolicy.core.display import json_text
from ctxpolicy.core.files import write_atomic
from ctxpolicy.core.findings import catalogue
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.packet import ROOT, packet_json, source_url
from ctxpolicy.core.sources import notes_on, passages
from ctxpolicy.facts import Facts, Model, load_facts
from ctxpolicy.policy.labels import LABELS, MEANINGS, fields_of, labelled_schema
from ctxpolicy.policy.schema import policy_schema

Rows = Iterable[Iterable[object]]
_BLOCK = re.compile(r"(<!-- generated: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
_PLATFORM_FACTS = (
    *("cache_isolation", "automatic_caching", "diagnostics", "context_editing", "threshold_compaction"),
    *("on_demand_compaction", "threads", "batches", "files", "url_sources", "web_search", "code_execution"),
    *("mcp_connector", "managed_agents"),
)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(value) or "none"
    return "?" if value is None else f"{value:,}" if isinstance(value, int) else str(value).replace("|", "\\|")


def _table(header: str, rows: Rows) -> str:
    names = header.split(", ")
    return "".join(f"| {' | '.join(map(_cell, row))} |\n" for row in (names, ["---"] * len(names), *rows))


def _served(facts: Facts) -> Iterator[tuple[str, Model]]:
    models = map(facts.model, facts.model_ids)
    return ((model.id.removeprefix("claude-"), model) for model in models if model.lifecycle != "retired")


def model_limits(facts: Facts) -> str:
    rows = (
        (
            name,
            model.window,
            model.max_output,
            model.tokenizer,
            *map((model.get("price") or {}).get, ("input", "output")),
        )
        for name, model in _served(facts)
    )
    tiers = (
        f"\nOver {model.tier_threshold:,} prompt tokens, a whole request to {name} "
        f"costs {tier['input']} and {tier['output']}.\n"
        for name, model in _served(facts)
        if (tier := model.get("long_prompt_price"))
    )
    return _table("Model, Window, Output, Tokenizer, Input price, Output price", rows) + "".join(tiers)


def model_rules(facts: Facts) -> str:
    shown = (
        "thinking_modes",
        "thinking_default",
        "effort_default",
        "prefill",
        "forced_tool_choice",
        "system_role",
        "prefix_check",
    )
    header = "Model, Thinking, If not set, Default effort, Prefill, Forced tool, System role, Prefix check"
    return _table(header, ((name, *map(model.get, shown)) for name, model in _served(facts)))


def cache_prices(facts: Facts) -> str:
    rows = (
        (
            name,
            model.cache_minimum,
            price["write_5m"],
            price["write_1h"],
            price["read"],
            Decimal(price["read"]) / Decimal(price["input"]),
        )
        for name, model in _served(facts)
        if (price := model.get("price"))
    )
    return _table("Model, Minimum tokens, 5m write, 1h write, Read, Read as a share of input", rows)


def lifecycle(facts: Facts) -> str:
    ending = (model for model in map(facts.model, facts.model_ids) if model.lifecycle != "active")
    return _table(
        "Model, State, Ends, Replacement",
        ((m.id, m.lifecycle, m.get("retires_on"), m.get("replacement")) for m in ending),
    )


def platforms(facts: Facts) -> str:
    rows = (
        (fact.replace("_", " "), *(facts.platform(name).get(fact) for name in facts.providers))
        for fact in _PLATFORM_FACTS
    )
    return _table(", ".join(("Feature", *facts.providers)), rows)


def tools(facts: Facts) -> str:
    sheets = ((name, facts.tool(name)) for name in facts.tables["tools"].names)
    rows = ((name, sheet.get("name") or "", sheet.get("successor")) for name, sheet in sheets if sheet.get("successor"))
    return _table("Older version, Its name, Move to", rows)


def betas(facts: Facts) -> str:
    sheets = {name: facts.beta(name) for name in facts.tables["betas"].names}
    needed = ((name, sheet.get("purpose")) for name, sheet in sheets.items() if sheet.get("state") == "needed")
    old = ", ".join(f"`{name}`" for name, sheet in sheets.items() if sheet.get("state") != "needed")
    return f"{_table('Beta, For', needed)}\nRetired, superseded or no longer needed: {old}.\n"


def sources(facts: Facts) -> str:
    rows = (
        (
            f"[{name}]({entry['url']})" if entry["url"] else name,
            entry["read"],
            entry["hash_of"],
            ", ".join(f"[{n}]({n})" for n in entry["notes"]),
        )
        for name, entry in source_map()["sources"].items()
    )
    return _table("Source, Copy of, Hash of, Our notes", rows)


def _value_of(field: JsonObject) -> str:
    inner = field.get("anyOf", [field])[0]
    item = inner.get("items", inner)
    kind = ", ".join(map(str, item.get("enum", [item["type"]])))
    return "list of " * ("items" in inner) + kind + " or null" * ("anyOf" in field)


def _codes(is_wanted: Callable[[str], bool]) -> Rows:
    entries = (entry for entry in catalogue().values() if is_wanted(entry.family))
    return (
        (
            f"`{e.code}`",
            e.severity,
            e.reason,
            e.remedy,
            f"[{e.source}]({url})" if (url := source_url(e.source)) else e.source,
        )
        for e in entries
    )


def findings(facts: Facts) -> str:
    families = sorted({entry.family for entry in catalogue().values()} - {"policy"})
    header = "Code, Severity, Reason, Remedy, Source"
    return "\n".join(f"## {name.capitalize()}\n\n{_table(header, _codes(name.__eq__))}" for name in families)


def policy_fields(facts: Facts) -> str:
    key = _table("Label, What reads the field", ((kind.capitalize(), told) for kind, told in MEANINGS.items()))
    rows = ((f"`{name}`", LABELS[name], _value_of(f), f["description"]) for name, f in fields_of(policy_schema()))
    return f"{key}\n{_table('Field, Label, Value, Meaning', rows)}"


def policy_codes(facts: Facts) -> str:
    return _table("Code, Reason", ((f"`{e.code}`", e.reason) for e in catalogue().values() if e.family == "policy"))


def source_map() -> JsonObject:
    entries = {
        name: entry
        | {
            "notes": sorted({file for file, _ in passages().get(name, ())}),
            "notes_sha256": sha256(notes_on(name).encode()).hexdigest() if name in passages() else None,
        }
        for name, entry in sorted(packet_json("references/source-map.json")["sources"].items())
    }
    return {"sources": entries}


TABLES = {
    table.__name__.replace("_", "-"): table
    for table in (
        model_limits,
        model_rules,
        cache_prices,
        lifecycle,
        platforms,
        tools,
        betas,
        sources,
        findings,
        policy_fields,
        policy_codes,
    )
}


def expected() -> dict[Path, str]:
    facts = load_facts(today=load_facts().compiled)
    pages = (path for folder in ("references", "docs") for path in sorted((ROOT / folder).glob("*.md")))
    texts = {
        path: _BLOCK.sub(lambda block: block[1] + TABLES[block[2]](facts) + block[3], path.read_text(encoding="utf-8"))
        for path in pages
    }
    return texts | {
        ROOT / "references" / "source-map.json": json.dumps(source_map(), indent=2) + "\n",
        ROOT / "assets" / "context-policy.schema.json": json_text(labelled_schema()),
    }


def outdated() -> dict[Path, str]:
    return {
        path: text for path, text in expected().items() if not path.exists() or path.read_text(encoding="utf-8") != text
    }


if __name__ == "__main__":
    for changed, content in outdated().items():
        write_atomic(changed, content)
        print(changed.relative_to(ROOT))
