"""The project and the type of agent under which a reply is totalled."""

from pathlib import Path

from ctxpolicy.core.jsonvalue import as_text, dig
from ctxpolicy.readers.formats.claude_code.lines import Line
from ctxpolicy.readers.formats.claude_code.weighing import value_of
from ctxpolicy.readers.labels import project_in
from ctxpolicy.wire.parsing import Unreadable, parse_json

_META_BYTES = 2**16


def project_of(line: Line) -> str:
    return (project_in(value_of(line.cwd)) or "") if len(line.cwd) else ""


def agent_type_of(line: Line) -> str:
    stated = line.attribution_agent if len(line.attribution_agent) else line.subagent_type
    return as_text(value_of(stated)) if len(stated) else ""


def agent_type_beside(transcript: str) -> str:
    """From the `.meta.json` that the client keeps next to a subagent's transcript."""
    meta = Path(transcript.removesuffix(".gz").removesuffix(".jsonl") + ".meta.json")
    try:
        if meta.is_file() and meta.stat().st_size <= _META_BYTES:
            return as_text(dig(parse_json(meta.read_bytes()), "agentType"))
    except (OSError, Unreadable):
        pass
    return ""
