"""Follows a conversation whose log has its prompts, as bodies, rebuilt or as fingerprints."""

import json
from array import array
from bisect import bisect_left

from ctxpolicy.analysis.audit.sources.accounts import Account
from ctxpolicy.analysis.audit.sources.context import Context, explained
from ctxpolicy.core import pieces
from ctxpolicy.core.coverage import STATIC
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_text
from ctxpolicy.core.pieces import Piece, call_piece
from ctxpolicy.core.recent import Recent
from ctxpolicy.prompt.parts import Part
from ctxpolicy.prompt.prompt import Prompt

CALLS_KEPT = 20_000
_KINDS = {
    "tools": pieces.TOOL_DEFINITIONS,
    "tool_addition": pieces.TOOL_DEFINITIONS,
    "tool_search_tool_result": pieces.TOOL_DEFINITIONS,
    "system": pieces.SYSTEM,
    "thinking": pieces.THINKING,
    "redacted_thinking": pieces.THINKING,
    "image": pieces.MEDIA,
    "document": pieces.MEDIA,
}


class PromptFollower:
    """`calls` holds the pieces of recent calls by digest, so that a prompt whose start changed is not hashed again."""

    __slots__ = ("_calls", "_context", "_ends", "_prompt")

    def __init__(self, context: Context, calls: Recent[int, Piece]) -> None:
        self._context, self._calls = context, calls
        self._prompt: Prompt | None = None
        # Where each part of that prompt ends, in billed tokens.
        self._ends: array[int] = array("q")

    def advance(self, exchange: Exchange, prompt: Prompt, size: int) -> None:
        """Bring the context to `size` tokens. Parts that stay keep their size, and new ones share the growth."""
        context, ends = self._context, self._ends
        start = self._parts_kept(prompt, size)
        if self._prompt:
            known = {part.digest for part in self._prompt.parts[start:]}
        else:
            # A fork opens with calls that another conversation made, and does not make them again.
            known = {part.digest for part in prompt.parts if part.digest in self._calls}
        self._prompt = prompt
        del ends[start:]
        context.cut(ends[-1] if ends else 0)
        before = prompt.sizes[start - 1] if start else 0
        if not start and exchange.lacks(STATIC) and prompt.parts:
            # The tools or the system prompt are known only as the tokens that stand in front of the visible parts.
            before = prompt.frame.leads[0]
            context.add(context.accounts.of(pieces.PREAMBLE), min(before, size))
        last = prompt.sizes[-1] if prompt.parts else 0
        tokens = explained(size - context.size, last - before)
        by_call = self._calls_ahead_of(exchange, prompt, start)
        for at in range(start, len(prompt.parts)):
            share = tokens * (prompt.sizes[at] - before) // (last - before) if last > before else 0
            context.add(self._account(exchange, prompt, at, by_call, prompt.parts[at].digest not in known), share)
            ends.append(context.size)
            tokens, before = tokens - share, prompt.sizes[at]
        context.add(context.accounts.unattributed, size - context.size)

    def _parts_kept(self, prompt: Prompt, size: int) -> int:
        if self._prompt is None:
            return 0
        old, new = self._prompt.keys, prompt.keys
        both = min(len(old), len(new))
        # A key stands for all that comes before it, so the first difference is found by halving.
        shared = bisect_left(range(both), True, key=lambda at: old[at] != new[at])
        # Where the API cleared part of the history, there is no room for the new parts, and all are sized anew.
        room = size if shared == len(new) else size - 1
        candidates = (shared, min(shared, prompt.static))
        return next((count for count in candidates if count and self._ends[count - 1] <= room), 0)

    def _calls_ahead_of(self, exchange: Exchange, prompt: Prompt, start: int) -> dict[str, Account]:
        """The calls that stay, but whose results may be among the new parts."""
        by_call, at = {}, start - 1
        while prompt.static <= at < len(prompt.parts) - 1 and prompt.indexes[at] >= prompt.indexes[start] - 1:
            part = prompt.parts[at]
            if part.type.endswith("tool_use") and (block := prompt.block(exchange.request, at)):
                piece = self._piece(part, block)
                by_call[piece.call_id] = self._context.accounts.of(piece.kind, piece.name)
            at -= 1
        return by_call

    def _account(
        self, exchange: Exchange, prompt: Prompt, at: int, by_call: dict[str, Account], is_new: bool
    ) -> Account:
        part, accounts = prompt.parts[at], self._context.accounts
        if kind := _KINDS.get(part.type if part.layer == "messages" else part.layer):
            return accounts.of(kind)
        if not part.type.endswith(("tool_use", "tool_result")):
            return accounts.of(pieces.SYSTEM) if part.role == "system" else accounts.text
        # A fingerprint has no block, and so no name.
        block = prompt.block(exchange.request, at)
        if block and part.type.endswith("tool_use"):
            piece = self._piece(part, block)
            by_call[piece.call_id] = self._context.account_of(piece, is_new)
            return by_call[piece.call_id]
        unnamed = pieces.MCP_SERVER if part.type.startswith("mcp_") else pieces.TOOL
        return by_call.get(as_text(block.get("tool_use_id"))) or accounts.of(unnamed)

    def _piece(self, part: Part, block: JsonObject) -> Piece:
        piece = self._calls.get(part.digest)
        if piece is None:
            tool, arguments = as_text(block.get("name")), block.get("input")
            if part.type == "mcp_tool_use":
                tool = f"mcp__{as_text(block.get('server_name'))}__{tool}"
            written = json.dumps(arguments, sort_keys=True, default=str).encode()
            piece = call_piece(tool, written, arguments, as_text(block.get("id")))
            self._calls.put(part.digest, piece)
        return piece
