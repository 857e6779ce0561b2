"""Each kind of block, as the API writes it out for the model. The forms were worked out from recorded usage."""

import re
from bisect import bisect_right
from collections.abc import Callable
from math import ceil, prod

from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig
from ctxpolicy.request.blocks import THINKING_TYPES
from ctxpolicy.tokens.frames import Profile
from ctxpolicy.tokens.media import decoded_size, inspect_image, inspect_pdf
from ctxpolicy.tokens.sealed import sealed_bytes
from ctxpolicy.tokens.tally import Tally

CALL_TYPES = ("tool_use", "server_tool_use", "mcp_tool_use")
PATCH_PIXELS = 28
# Shrinking may round a side to one patch more or fewer.
_IMAGE_DOUBT = 0.03
_MAX_NESTING = 8
_SENTENCE_END = re.compile(r"[.!?。]\s")
_OPAQUE_KEYS = ("encrypted_content", "encrypted_stdout")
_UNSEEN_KEYS = frozenset({"type", "id", "tool_use_id", "cache_control", "signature", "caller", "retrieved_at"})
MCP_TOOLS_UNSEEN = "An MCP server's tools are not in the request."
_REMOTE_MEDIA = "Media behind a URL or file id cannot be sized offline."


def image_tokens(width: int, height: int, profile: Profile) -> int:
    """The patches of an image, once shrunk to the largest size of the same shape within the model's limits."""
    long_edge, short_edge, step = max(width, height), min(width, height), profile.image_step

    def patches(edge: int) -> int:
        sides = (edge, max(1, round(edge * short_edge / long_edge)))
        return prod(ceil(side / PATCH_PIXELS / step) * step for side in sides)

    edges = range(1, min(long_edge, profile.image_edge) + 1)
    # The number of edges that fit is also the longest of them.
    return patches(max(1, bisect_right(edges, profile.image_tokens, key=patches)))


def is_shrunk(width: int, height: int, profile: Profile) -> bool:
    patches = ceil(width / PATCH_PIXELS) * ceil(height / PATCH_PIXELS)
    return max(width, height) > profile.image_edge or patches > profile.image_tokens


class Writer:
    """Adds blocks to a tally. `tool_named` finds the definition that a reference to a tool expands to."""

    def __init__(self, tally: Tally, tool_named: Callable[[str], JsonObject | None]) -> None:
        self.tally = tally
        self.tool_named = tool_named
        self.depth = 0

    def block(self, block: JsonObject) -> None:
        if self.depth >= _MAX_NESTING:
            self.tally.unbounded = "Blocks are nested too deeply to be counted."
            return
        self.depth += 1
        _WRITERS.get(as_text(block.get("type")), Writer.other)(self, block)
        self.depth -= 1

    def blocks(self, content: object) -> None:
        if isinstance(content, str):
            self.tally.text(content)
        for block in as_list(content):
            self.block(as_object(block))

    def tool(self, tool: JsonObject) -> None:
        kind = as_text(tool.get("type")) or "custom"
        if kind != "custom":
            self.tally.built_in_tool(kind)
            if kind == "mcp_toolset":
                self.tally.unbounded = MCP_TOOLS_UNSEEN
            return
        shown = {"name": tool.get("name"), "parameters": tool.get("input_schema")}
        shown |= {key: tool[key] for key in ("description", "input_examples") if tool.get(key)}
        definition = self.tally.serialized(shown, sort_keys=True, ensure_ascii=self.tally.profile.escapes_tools)
        self.tally.frame("tool")
        self.tally.text(f"<function>{definition}</function>")
        if "input_examples" in shown:
            self.tally.frame("input_examples")

    def text(self, block: JsonObject) -> None:
        self.tally.text(as_text(block.get("text")))
        if citations := as_list(block.get("citations")):
            self.tally.frame("citation", len(citations))

    def tool_use(self, block: JsonObject) -> None:
        arguments = as_object(block.get("input"))
        lines = [f'<invoke name="{as_text(block.get("name"))}">']
        for name, value in arguments.items():
            shown = value if isinstance(value, str) else self.tally.serialized(value, ensure_ascii=False)
            lines.append(f'<parameter name="{name}">{shown}</parameter>')
        self.tally.text("\n".join([*lines, "</invoke>"]))
        self.tally.add(1, 1, 1)  # The line break after it.
        self.tally.frame("argument", len(arguments))

    def tool_result(self, block: JsonObject) -> None:
        content = block.get("content")
        texts = [content] if isinstance(content, str) else []
        for inner in map(as_object, as_list(content)):
            if inner.get("type") == "text":
                texts.append(as_text(inner.get("text")))
            else:
                self.block(inner)
                if inner.get("type") in ("image", "document"):
                    self.tally.frame("media_in_result")
        self.tally.text("<output>{}</output>".format("\n".join(texts)))
        if block.get("is_error"):
            self.tally.frame("error_result")

    def thinking(self, block: JsonObject) -> None:
        """The text may be a summary, or absent; the model reads the original, whose size the signature shows."""
        text = as_text(block.get("thinking"))
        sealed = self.tally.meter.remembered(sealed_bytes, as_text(block.get("signature") or block.get("data")))
        self.tally.frame("thinking")
        if sealed <= len(text.encode("utf-8", "replace")) + 1:
            self.tally.text(text)
        else:
            self.tally.frame("sealed_thinking_byte", sealed)

    def image(self, block: JsonObject) -> None:
        self.tally.frame("image")
        if dig(block, "source", "type") in ("url", "file"):
            self.tally.frame("remote_image")
            self.tally.unbounded = _REMOTE_MEDIA
            return
        image = self.tally.meter.remembered(inspect_image, as_text(dig(block, "source", "data")))
        if image and image.width and image.height:
            tokens = image_tokens(image.width, image.height, self.tally.profile)
            self.tally.add(tokens, tokens * (1 - _IMAGE_DOUBT), tokens * (1 + _IMAGE_DOUBT))
        else:
            self.tally.add(self.tally.profile.image_tokens, 0, self.tally.profile.image_tokens)

    def document(self, block: JsonObject) -> None:
        source = as_object(block.get("source"))
        cited = bool(dig(block, "citations", "enabled"))
        for label in filter(None, (as_text(block.get("title")), as_text(block.get("context")))):
            self.tally.frame("document_label")
            self.tally.text(label)
        if source.get("type") == "base64":
            self.pdf(as_text(source.get("data")), cited)
        elif source.get("type") in ("text", "content"):
            self.tally.frame("document")
            self.passages(source.get("content") or source.get("data"), cited)
        else:
            self.tally.frame("remote_document")
            self.tally.unbounded = _REMOTE_MEDIA

    def passages(self, content: object, cited: bool) -> None:
        """With citations on, each sentence of a text, or each block of a list, is numbered."""
        self.blocks(content)
        if cited:
            pieces = len(_SENTENCE_END.findall(content)) + 1 if isinstance(content, str) else len(as_list(content))
            self.tally.frame("cited_sentence", pieces)

    def pdf(self, data: str, cited: bool) -> None:
        pages, characters = self.tally.meter.remembered(inspect_pdf, data)
        if pages is None:
            self.tally.frame("remote_document")
            self.tally.unbounded = "A PDF's pages could not be read."
            return
        self.tally.frame("pdf_page", pages)
        self.tally.frame("pdf_character", characters)
        if not characters:
            self.tally.frame("pdf_page_without_text", pages)
        if cited:
            self.tally.frame("cited_pdf_character", characters)

    def search_result(self, block: JsonObject) -> None:
        self.tally.frame("search_result")
        self.tally.text(f"{as_text(block.get('source'))}\n{as_text(block.get('title'))}")
        self.passages(block.get("content"), bool(dig(block, "citations", "enabled")))

    def tool_reference(self, block: JsonObject) -> None:
        self.tally.frame("tool_reference")
        self.named_tool(as_text(block.get("tool_name")))

    def tool_addition(self, block: JsonObject) -> None:
        self.tally.frame("tool_addition")
        if definition := as_object(dig(block, "tool", "definition")):
            self.tool(definition)
        else:
            self.named_tool(as_text(dig(block, "tool", "name")))

    def named_tool(self, name: str) -> None:
        if tool := self.tool_named(name):
            self.tool(tool)

    def tool_removal(self, block: JsonObject) -> None:
        self.tally.frame("tool_removal")
        self.tally.text(as_text(dig(block, "tool", "name")))

    def compaction(self, block: JsonObject) -> None:
        self.tally.frame("compaction")
        self.blocks(block.get("content"))
        self.blocks(block.get("tool_changes"))

    def other(self, block: JsonObject) -> None:
        """A server tool's result, or a kind newer than this code: whatever text it holds, in a frame."""
        self.tally.frame("server_result" if as_text(block.get("type")).endswith("_result") else "unknown_block")
        pending: list[object] = [{key: value for key, value in block.items() if key not in _UNSEEN_KEYS}]
        while pending:
            value = pending.pop()
            if isinstance(value, list):
                pending += value
            elif isinstance(value, dict) and as_text(value.get("type")) in _WRITERS:
                self.block(value)
            elif isinstance(value, dict):
                self.tally.frame("encrypted_byte", sum(decoded_size(as_text(value.get(key))) for key in _OPAQUE_KEYS))
                pending += (item for key, item in value.items() if key not in _UNSEEN_KEYS and key not in _OPAQUE_KEYS)
            elif isinstance(value, str):
                self.tally.text(value)


_WRITERS: dict[str, Callable[[Writer, JsonObject], None]] = {
    "text": Writer.text,
    **dict.fromkeys(CALL_TYPES, Writer.tool_use),
    "tool_result": Writer.tool_result,
    "mcp_tool_result": Writer.tool_result,
    **dict.fromkeys(THINKING_TYPES, Writer.thinking),
    "image": Writer.image,
    "document": Writer.document,
    "search_result": Writer.search_result,
    "tool_reference": Writer.tool_reference,
    "tool_addition": Writer.tool_addition,
    "tool_removal": Writer.tool_removal,
    "compaction": Writer.compaction,
}
