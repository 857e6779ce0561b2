"""A finding, and the catalogue in `knowledge/findings/` that gives each code its reason, remedy and source."""

from decimal import Decimal
from functools import cache
from typing import Any, Literal, NamedTuple

from ctxpolicy.jsonvalue import JsonObject
from ctxpolicy.packet import ROOT, packet_json

Severity = Literal["error", "warning", "gap"]
SEVERITY_ORDER: tuple[Severity, ...] = ("error", "warning", "gap")


class Edit(NamedTuple):
    """One JSON Patch step on a request. `rename` gives the key at `path` the name in `value`, in its place."""

    op: Literal["add", "replace", "remove", "rename"]
    path: str
    value: Any = None


class Fix(NamedTuple):
    """A repair. It is safe only if the model sees the same prompt afterwards."""

    title: str
    edits: tuple[Edit, ...]
    safe: bool = False


class Finding(NamedTuple):
    """`path` is a JSON Pointer. `message` holds no prompt text, since it goes into reports and evidence."""

    code: str
    severity: Severity
    path: str
    message: str
    fix: Fix | None = None
    usd: Decimal | None = None

    def as_json(self) -> JsonObject:
        document: JsonObject = {key: getattr(self, key) for key in ("code", "severity", "path", "message")}
        if self.fix:
            document["fix"] = {"title": self.fix.title, "safe": self.fix.safe}
        if self.usd is not None:
            document["usd"] = self.usd
        return document


class Located(NamedTuple):
    file: str
    line: int
    finding: Finding


class Explanation(NamedTuple):
    """`severity` is the usual one; a rule lowers it where the facts leave doubt."""

    code: str
    family: str
    severity: Severity
    reason: str
    remedy: str
    source: str


@cache
def catalogue() -> dict[str, Explanation]:
    return {
        code: Explanation(code, path.stem, **entry)
        for path in sorted((ROOT / "knowledge" / "findings").glob("*.json"))
        for code, entry in packet_json(f"knowledge/findings/{path.name}").items()
    }


def finding(code: str, path: str, message: str, fix: Fix | None = None, severity: Severity | None = None) -> Finding:
    """A finding at the catalogue's severity unless another is given. A code outside the catalogue raises."""
    usual = catalogue()[code].severity
    return Finding(code, severity or usual, path, message, fix)
