"""The Markdown report and the HTML page. Whatever comes from a log or a model is escaped on its way in."""

import json
import re
from base64 import b64encode
from decimal import Decimal
from hashlib import sha256
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from ctxpolicy.analysis.audit import headline
from ctxpolicy.analysis.plan import snippets
from ctxpolicy.analysis.report import Report, breakdown, charts, enforced, figures
from ctxpolicy.core.display import counted, json_text, money, plain
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.packet import ROOT, source_url
from ctxpolicy.policy.document import opened
from ctxpolicy.policy.routes import Strategy
from ctxpolicy.policy.spelling import EDIT_PATHS
from ctxpolicy.policy.stated import is_stated, stated_bounds, stops_overflow

_ADDED_IF_STATED = ("/diagnostics", *EDIT_PATHS.values())
_CODE_SPAN = re.compile(r"`([^`]+)`")
_MARKDOWN = re.compile(r"[\\`*<>\[\]|&~#]|(?<!\w)_|(?<=:)/(?=/)|(?<=www)\.")


def pages(report: Report) -> dict[str, str]:
    return {"report.md": markdown(report), "report.html": _render("context-management-report.html", report)}


def markdown(report: Report) -> str:
    return re.sub(r"\n{3,}", "\n\n", _render("context-management-report.md", report))


def _render(template: str, report: Report) -> str:
    is_page = template.endswith(".html")
    environment = Environment(
        loader=FileSystemLoader(ROOT / "templates"),
        autoescape=is_page,
        finalize=_in_page if is_page else _in_markdown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "money": money,
        "counted": counted,
        "n": lambda number: "unknown" if number is None else f"{number:,}",
        "share": lambda part, whole: f"{Decimal(str(part)) / (Decimal(str(whole)) or 1):.0%}",
        "words": lambda name: name.replace("_", " "),
        "url": lambda source: Markup(source_url(source) or ""),
        "code_lines": _code_lines,
        "code_of": _code_of,
        "prose": _with_code,
        "minute": lambda time: time[:16].replace("T", " ") if time else "unknown",
        "csp_hash": _csp_hash,
    }
    contents = opened(report.policy)
    derived = {
        "policy": contents.main,
        "views": contents.views,
        "routes": enforced.route_rows(contents),
        "changes_requests": any(route.strategy != Strategy() for route in contents.routes),
        "further": enforced.further_lines(contents),
        "not_yet_enforced": enforced.not_yet_enforced(contents.main),
        "compact_windows": (report.plan.get("settings") or {}).get("windows", []),
        "window": report.governed["window"],
        "assumptions": enforced.assumptions(contents),
        "stated_bounds": stated_bounds(contents.main),
        "stated": [path for path in _ADDED_IF_STATED if is_stated(contents.main, path)],
        "stops_overflow": stops_overflow(contents.main),
    }
    context = json.loads(json_text(report._asdict() | derived))
    context |= _spending(context["audit"])
    return environment.get_template(template).render(context, charts=charts, figures=figures, headline=headline)


def _spending(audit: JsonObject) -> JsonObject:
    totals, groups = audit["totals"], breakdown.groups(audit)
    return {
        "totals": totals,
        "bill": figures.cost(totals).value,
        "classes": breakdown.token_classes(audit),
        "sources": breakdown.sources(audit),
        "repeats": breakdown.parts(audit.get("repeats", []), totals),
        "causes": breakdown.causes(audit),
        "groups": groups,
        "selections": breakdown.selections(audit, groups),
        "misses": breakdown.worst_misses(audit),
        "places": {each["id"]: place for place, each in enumerate(audit["conversations"])},
    }


def _csp_hash(source: str) -> Markup:
    """What lets the page's own style or script run, and no other."""
    return Markup(f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'")


def _code_of(action: JsonObject) -> str:
    """An action made from a finding has no code of its own, but may name a repair that has."""
    named = (code for name, code in snippets.REPAIRS.items() if f"`{name}`" in action["detail"])
    return action.get("code") or next(named, "")


def _code_lines(code: str) -> list[Markup]:
    """For an indented block in Markdown, where nothing is markup and no line can end the block."""
    return [Markup(plain(line)) for line in code.splitlines()]


def _in_page(value: Any) -> Any:
    return plain(value) if type(value) is str else value


def _with_code(text: str) -> Markup:
    return Markup(_CODE_SPAN.sub(r"<code>\1</code>", str(escape(plain(text)))))


def _in_markdown(value: Any) -> Any:
    if type(value) is not str:
        return value
    pieces = _CODE_SPAN.split(plain(value))
    # Odd pieces were in backticks. Those that hold markup are escaped too, since a nearby backtick could end the span.
    return "".join(
        f"`{piece}`" if number % 2 and not re.search(r"[<\[|\\]", piece) else _MARKDOWN.sub(r"\\\g<0>", piece)
        for number, piece in enumerate(pieces)
    )
