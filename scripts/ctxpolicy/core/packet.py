"""Where the skill's data folders are: inside the package in a wheel, beside `scripts/` in the skill folder."""

import json
from functools import cache
from pathlib import Path

from ctxpolicy.core.jsonvalue import JsonObject

_PACKAGE = Path(__file__).resolve().parents[1]
ROOT = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parents[1]


def packet_text(relative_path: str) -> str:
    return (ROOT / relative_path).read_text(encoding="utf-8")


@cache
def packet_json(relative_path: str) -> JsonObject:
    """A shipped JSON file. The result is shared, so callers must not change it."""
    document: JsonObject = json.loads(packet_text(relative_path))
    return document


def source_url(source_id: str) -> str | None:
    url: str | None = packet_json("references/source-map.json")["sources"].get(source_id, {}).get("url")
    return url
