"""Our notes on each official source: the passages of `references/` that carry its tag."""

import re
from functools import cache

from ctxpolicy.core.packet import ROOT

TAG = re.compile(r"\[doc:([a-z0-9-]+)\]")


@cache
def passages() -> dict[str, list[tuple[str, str]]]:
    """By source id: the file and text of each passage. Tags that stand alone cover the passage before them."""
    found: dict[str, list[tuple[str, str]]] = {}
    for path in sorted((ROOT / "references").glob("*.md")):
        text = re.sub(r"\n\n(?=\[doc:)", "\n", path.read_text(encoding="utf-8"))
        for passage in text.split("\n\n"):
            for source in dict.fromkeys(TAG.findall(passage)):
                found.setdefault(source, []).append((path.name, passage.strip()))
    return found


def notes_on(source: str) -> str:
    return "\n\n".join(text for _, text in passages().get(source, ()))
