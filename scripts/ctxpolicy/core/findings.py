"""A finding, and the catalogue in `knowledge/findings/` that gives each code its reason, remedy and source."""

from collections.abc import Hashable
from decimal import Decimal
from enum import Enum
from functools import cache
from typing import Any, Literal, NamedTuple

from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.packet import ROOT, packet_json

Severity = Literal["error", "warning", "gap"]
SEVERITY_ORDER: tuple[Severity, ...] = ("error", "warning", "gap")


class Edit(NamedTuple):
    """One JSON Patch step on a request. `rename` gives the key at `path` the name in `value`, in its place."""

    op: Literal["add", "replace", "remove", "rename"]
    path: str
    value: Any = None


class Changes(Enum):
    """What a repair changes beside the form of the request. Each value completes "It changes ..."."""

    NOTHING = "neither the prompt, the answer nor the bill"
    PROMPT = "what the model sees"
    THINKING = "whether and how much the model thinks, and so the answer and the bill"
    SAMPLING = "how the answer is sampled"
    LENGTH = "where the answer may end"
    TOOL_USE = "which tools the model calls, and how"
    FORMAT = "which answers the schema allows"
    MODEL = "the model, and so the answer and the bill"
    CACHING = "what is cached or for how long, and so the bill"
    SERVICE = "where or how fast the request is served, and so the bill"
    DELIVERY = "how the reply reaches your code"
    UNKNOWN = "the request, perhaps with the prompt, the answer or the bill"


class Fix(NamedTuple):
    """A repair. It is unsafe unless it is marked as changing nothing."""

    title: str
    edits: tuple[Edit, ...]
    changes: Changes = Changes.UNKNOWN

    @property
    def safe(self) -> bool:
        return self.changes is Changes.NOTHING

    @property
    def text(self) -> str:
        return f"{self.title} ({'safe' if self.safe else 'unsafe'}: it changes {self.changes.value})"

    def as_json(self) -> JsonObject:
        return {"title": self.title, "safe": self.safe, "changes": self.changes.value}


class Finding(NamedTuple):
    """`path` is a JSON Pointer. `message` holds no prompt text, since it goes into reports and evidence."""

    code: str
    severity: Severity
    path: str
    message: str
    fix: Fix | None = None
    usd: Decimal | None = None
    # Tells apart different faults that share a code and a place, so that an audit does not count them as one.
    variant: Hashable = None
    # It points into a Converse body, so its remedy is to be given in that API's words.
    in_converse: bool = False

    def as_json(self) -> JsonObject:
        document: JsonObject = {key: getattr(self, key) for key in ("code", "severity", "path", "message")}
        if self.fix:
            document["fix"] = self.fix.as_json()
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
