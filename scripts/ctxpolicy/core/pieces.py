"""What a stretch of a prompt is charged to, in the same terms for every kind of log."""

from dataclasses import dataclass
from hashlib import blake2b

TOOL, MCP_SERVER, SKILL = "tool", "mcp", "skill"
TOOL_DEFINITIONS, SYSTEM, PREAMBLE = "tool_definitions", "system", "preamble"
TEXT, THINKING, MEDIA = "text", "thinking", "media"
OUTPUT, UNATTRIBUTED = "output", "unattributed"
# What an image weighs beside text: about 1,600 tokens, at four bytes a token.
MEDIA_BYTES = 6400
# The first character of a subject says whether a path or a hash follows.
PATH_MARK, HASH_MARK = "@", "#"
_LONGEST_NAME = 128
_LONGEST_PATH = 1024
_PATH_KEYS = ("file_path", "path", "filePath", "notebook_path")
# A call with nothing but these reads a file. One with more, such as an edit or a search, does something else to it.
_READING_KEYS = frozenset((*_PATH_KEYS, "offset", "limit", "pages", "view_range", "start_line", "end_line"))


@dataclass(slots=True)
class Piece:
    """`size` is in bytes. A tool's piece is its call and its result; calls with one `subject` repeat each other."""

    kind: str
    name: str
    size: int
    subject: str = ""
    call_id: str = ""


def call_piece(tool: str, written: bytes, arguments: object, call_id: str) -> Piece:
    """`written` is the call's input as text. `arguments` is the same parsed, or None if it names no path or skill."""
    kind, name, subject = TOOL, tool, ""
    if tool.startswith("mcp__"):
        kind, name = MCP_SERVER, tool.split("__")[1]
    if type(arguments) is dict:
        if tool == "Skill":
            skill = arguments.get("skill") or arguments.get("command")
            kind, name = SKILL, skill if isinstance(skill, str) else ""
        elif arguments.keys() - _READING_KEYS <= ({"command"} if arguments.get("command") == "view" else set()):
            path = next(filter(None, map(arguments.get, _PATH_KEYS)), None)
            subject = PATH_MARK + path if isinstance(path, str) and len(path) <= _LONGEST_PATH else ""
    if not subject:
        subject = HASH_MARK + short_hash(written if kind == TOOL else tool.encode(errors="replace") + written)
    return Piece(kind, name[:_LONGEST_NAME], len(written), subject, call_id)


def short_hash(data: bytes) -> str:
    return blake2b(data, digest_size=5).hexdigest()
