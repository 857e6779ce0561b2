"""A source file's change as a diff. A secret can have any form, so text is hidden unless it is evidently harmless."""

import re
from collections import Counter
from collections.abc import Iterator

from tree_sitter import Node

from ctxpolicy.migrate.splices import spliced
from ctxpolicy.rewriting.splices import Rewrite, diff_lines
from ctxpolicy.rewriting.syntax import SourceFile, descendants, text_of

_FREE_TEXT = ("string", "template_string", "comment", "regex", "jsx_text")
_QUOTES = "\"'`"
# Their values are the API's own words.
_SETTINGS = ("model", "role", "type", "effort", "ttl", "betas", "anthropic-beta")
_KEY = r"[A-Za-z_-]+"
# What repairs take out: a model's id, the dated name of a beta or a tool, and a few plain words such as a prefill.
_MODEL_ID = r"(?:[a-z_-]{1,20}[:/]){0,2}[a-z.]*claude-[\w.:@-]+"
_TELLING_ONCE_REMOVED = _MODEL_ID + r"|[a-z0-9_,-]+20\d\d-?\d\d-?\d\d|[A-Za-z .,:!?<>{\[]{0,40}"


def source_diff(rewrite: Rewrite) -> list[str]:
    before, after = SourceFile(rewrite.path, rewrite.before), SourceFile(rewrite.path, rewrite.after)
    old, new = (Counter(map(_content, _free_text(file))) for file in (before, after))
    changed = {*(new - old), *(text for text in old - new if re.fullmatch(_TELLING_ONCE_REMOVED, text))}
    return diff_lines(str(rewrite.path), _showing(before, changed), _showing(after, changed))


def _showing(file: SourceFile, changed: set[str]) -> str:
    private = (node for node in _free_text(file) if _content(node) not in changed and not _is_harmless(node))
    return spliced(file.data, ((node.start_byte, node.end_byte, _hidden(text_of(node))) for node in private))


def _free_text(file: SourceFile) -> Iterator[Node]:
    return (node for node in descendants(file.root, not_inside=_FREE_TEXT) if node.type in _FREE_TEXT)


def _content(node: Node) -> str:
    return text_of(node).strip(_QUOTES)


def _is_harmless(node: Node) -> bool:
    holder = node.parent
    if holder and holder.type in ("list", "array"):
        holder = holder.parent
    if node.type != "string" or holder is None or holder.type not in ("pair", "keyword_argument"):
        return False
    name = holder.named_children[0]
    return re.fullmatch(_KEY, _content(node)) is not None if name == node else _content(name) in _SETTINGS


def _hidden(text: str) -> str:
    """The quotes or the comment sign stay, and the line breaks, so that the lines keep their numbers."""
    opening = re.match(rf"[A-Za-z]{{0,2}}[{_QUOTES}]+|#|//|/\*|", text)
    start = opening.end() if opening else 0
    end = max(start, len(text.rstrip(_QUOTES).removesuffix("*/")))
    return text[:start] + re.sub(r"[^\r\n]+", "...", text[start:end]) + text[end:]
