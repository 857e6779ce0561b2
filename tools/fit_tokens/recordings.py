"""The recorded requests whose usage shows their size."""

import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ctxpolicy.core.jsonvalue import JsonObject, as_list, dig
from ctxpolicy.core.usage import parse_usage
from ctxpolicy.request.blocks import inner_blocks, message_blocks

# After these the usage also holds what the server added during the call.
_SERVER_WORK = ("server_tool_use", "mcp_tool_use", "compaction")
_PLAIN_BLOCKS = {"text", "tool_use", "tool_result"}


class Recording(NamedTuple):
    # Projects of one owner share tests, so they are left out of a fit together.
    owner: str
    model: str
    betas: list[str] | None
    request: JsonObject
    tokens: int
    # The lengths of the prefix that was read from the cache, and of the one that was left in it.
    cached: tuple[int, int]

    @property
    def group(self) -> str:
        """text, tools, other (media, thinking, built-in tools, structured output) or remote (cannot be sized)."""
        request = self.request
        blocks = [each for block in message_blocks(request) for each in (block, *inner_blocks(block))]
        types, tools = {block.type for block in blocks}, as_list(request.get("tools"))
        by_reference = any(dig(block.value, "source", "type") in ("url", "file") for block in blocks)
        if by_reference or request.get("mcp_servers") or request.get("container"):
            return "remote"
        shaped = request.get("output_format") or {"format", "task_budget"} & set(request.get("output_config") or ())
        built_in = any(tool.get("type") not in (None, "custom") or tool.get("defer_loading") for tool in tools)
        if shaped or built_in or types - _PLAIN_BLOCKS:
            return "other"
        return "tools" if tools or types - {"text"} else "text"


def read_recordings(folder: Path) -> list[Recording]:
    """Each distinct request once. A project is one file, OWNER+NAME.jsonl.gz; docs/tokens.md gives the fields."""
    distinct: dict[str, Recording] = {}
    for path in sorted(folder.glob("*.jsonl.gz")):
        for recording in _recordings_in(path):
            key = json.dumps([recording.model, {**recording.request, "stream": None}], sort_keys=True)
            distinct.setdefault(key, recording)
    if not distinct:
        raise SystemExit(f"{folder}: no recordings in any .jsonl.gz file")
    return list(distinct.values())


def _recordings_in(path: Path) -> Iterator[Recording]:
    with gzip.open(path) as lines:
        for row in map(json.loads, lines):
            usage = parse_usage(dig(row, "response", "usage"))
            if row["endpoint"] != "messages" or row["status"] != 200 or not usage or not usage.tokens.uncached:
                continue
            if all(dig(block, "type") not in _SERVER_WORK for block in as_list(row["response"].get("content"))):
                yield Recording(
                    owner=path.name.partition("+")[0],
                    model=row["request"].get("model") or row["url_model"],
                    betas=row["betas"],
                    request=row["request"],
                    tokens=usage.tokens.prompt,
                    cached=(usage.tokens.read, usage.tokens.read + usage.tokens.written),
                )
