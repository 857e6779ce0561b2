"""What a file's text shows outside any call: old model ids and betas, and habits that new models break."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ctxpolicy import rules
from ctxpolicy.exchange import Exchange
from ctxpolicy.facts import Facts
from ctxpolicy.findings import Finding, finding
from ctxpolicy.migrate.target import Target
from ctxpolicy.readers.bodies import evident_provider

_NAME = re.compile(
    r"(?<![\w.-])(?:(?P<model>(?:[a-z-]+\.)?(?:anthropic\.)?claude-[\w.@:-]*\w)|(?P<beta>[a-z][a-z\d-]*-20\d\d-\d\d-\d\d)\b)"
)
# What stands before an id that chooses the model, as opposed to one in a table or a comparison.
_SETS_MODEL = re.compile(
    r"""model(?:_?(?:id|name))?["']?\s*(?::\s*[\w\[\] |]+?\s*)?(?:[:=]|(?<=["']),)\s*["']?$""", re.I
)
_TOOL_TYPE = re.compile(r"""type\w*["']?\s*(?::[^=\n]*=|[:=])\s*["']([a-z_]+_20\d{6})["']""")
_HABITS = {
    "sdk_method_removed": (
        re.compile(r"\.beta\.(?:prompt_caching|promptCaching|tools)\.messages\b"),
        "The SDK no longer has this beta client.",
    ),
    "undo_edit_used": (re.compile(r"""["']undo_edit["']"""), "The current text editor has no `undo_edit` command."),
    "tool_input_not_json": (
        re.compile(r"\b(?:eval|literal_eval|re\.(?:search|match|findall))\([^\n]{0,80}(?:partial_json|input_json)"),
        "Tool input is read here without a JSON parser.",
    ),
}
_STOP_REASONS = ("max_tokens", "refusal", "model_context_window_exceeded")
_COMMENT_LINE = re.compile(r"\s*(#|//|/?\*)")
_LONGEST_LEAD = 120


class Mention(NamedTuple):
    """`replacement` is for the bytes from `start` to `end`, if the text there is a setting."""

    line: int
    finding: Finding
    start: int = 0
    end: int = 0
    replacement: str | None = None


def mentions(text: str, target: Target, facts: Facts) -> Iterator[Mention]:
    offset = 0
    for number, line in enumerate(text.split("\n"), 1):
        for match in () if _COMMENT_LINE.match(line) else _NAME.finditer(line):
            if found := _judged(match, target, facts):
                is_setting = match["model"] and _SETS_MODEL.search(
                    line[max(0, match.start() - _LONGEST_LEAD) : match.start()]
                )
                start = offset + len(line[: match.start()].encode())
                new = target.spelled(match[0], evident_provider(match[0], Exchange()), facts) if is_setting else None
                yield Mention(number, found, start, start + len(match[0].encode()), new if target.model else None)
        for kind in _TOOL_TYPE.findall(line) if "_20" in line else ():
            probe = Exchange(
                request={"tools": [{"type": kind}]}, model=target.model, provider=target.provider or "anthropic"
            )
            versions = (each for each in rules.check(probe, facts) if each.code.startswith("tool_version"))
            yield from (Mention(number, each._replace(path="", severity="warning", fix=None)) for each in versions)
        for code, (pattern, message) in _HABITS.items():
            if pattern.search(line):
                yield Mention(number, finding(code, "", message))
        offset += len(line.encode()) + 1


def stop_reasons_named(text: str) -> set[str]:
    """Those that code which reads `stop_reason` spells as a value."""
    values = (reason for reason in _STOP_REASONS if re.search(rf"""["']{reason}["'](?!\]|\s*:\s*[\w"'])""", text))
    return set(values) if "stop_reason" in text else set()


def unhandled_stops(named: set[str]) -> Finding | None:
    missing = ", ".join(f"`{reason}`" for reason in _STOP_REASONS if reason not in named)
    return finding("stop_reason_unhandled", "", f"No code here tests `stop_reason` for {missing}.") if missing else None


def _judged(match: re.Match[str], target: Target, facts: Facts) -> Finding | None:
    name = match[0]
    if match["beta"]:
        probe, codes = Exchange(request={}, betas=(name,)), ("beta_outdated",)
        return next((found._replace(fix=None) for found in rules.check(probe, facts) if found.code in codes), None)
    if not facts.model(name).known or not target.takes(name, facts):
        return None
    probe = Exchange(request={}, model=name)
    probe.provider = evident_provider(name, probe)
    if facts.model_of(probe).lifecycle is None:
        probe.provider = "anthropic"
    found = next(
        (each for each in rules.check(probe, facts) if each.code in ("model_retired", "model_deprecated")), None
    )
    return found and found._replace(path="", severity="warning", fix=None)
