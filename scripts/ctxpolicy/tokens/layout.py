"""One request's prompt, piece by piece: the API's own text before each layer, each block in its frame, and the tail."""

from collections.abc import Callable, Collection

from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig
from ctxpolicy.facts import Model
from ctxpolicy.request.blocks import BILLING_HEADER, THINKING_TYPES, Block
from ctxpolicy.tokens.content import CALL_TYPES, MCP_TOOLS_UNSEEN, Writer
from ctxpolicy.tokens.history import History
from ctxpolicy.tokens.tally import Tally

_INTERLEAVED_BETA = "interleaved-thinking"
# How far back the calls that a message answers are looked for.
_MESSAGES_TO_CALLS = 64


class Layout:
    """The leads, the sizes of the blocks shown and the tail add up to the request's count."""

    def __init__(
        self, request: JsonObject, model: Model, betas: Collection[str] | None, new_tally: Callable[[], Tally]
    ) -> None:
        self.request = request
        self.model = model
        self.betas = betas
        self.new_tally = new_tally
        self.history = History(request, model)
        self.shows = self.history.shows
        self.tools = list(map(as_object, as_list(request.get("tools"))))
        # How often a block's size rested on more than its own message and the two before it.
        self.distant_lookups = 0
        self._calls: dict[int, dict[str, str]] = {}
        self._tools_by_name: dict[str, JsonObject] = {}

    def size(self, block: Block) -> int:
        """A block with the turn frame in front of it. Later messages do not change this."""
        return max(0, round(self.block_tally(block).tokens))

    def lead(self, layer: str) -> int:
        return round(self.lead_tally(layer).tokens)

    @property
    def tail(self) -> int:
        return round(self.tail_tally().tokens)

    def block_tally(self, block: Block) -> Tally:
        tally = self.new_tally()
        writer = Writer(tally, self._tool_named)
        if block.layer == "tools":
            writer.tool(block.value)
            return tally
        writer.block(block.value)
        if block.layer == "system":
            self._frame_system(block, tally)
        elif block.type not in THINKING_TYPES:
            # Thinking may be stripped, so the block after it carries the turn's frame.
            self._frame_block(block, tally)
        return tally

    def lead_tally(self, layer: str) -> Tally:
        tally = self.new_tally()
        if layer == "tools" and self.tools:
            tally.frame("tools_preamble")
        elif layer == "system" and self.history.survey.cites:
            tally.frame("citations_prompt")
        elif layer == "messages":
            tally.frame("request")
            if self.tools:
                self._tool_prompt(tally)
            if "thinking" in self.request:
                self._thinking_prompt(tally)
            if "output_config" in self.request or "output_format" in self.request:
                self._output_prompt(tally)
            self._stored_elsewhere(tally)
        return tally

    def tail_tally(self) -> Tally:
        tally = self.new_tally()
        if self.history.role(len(self.history.messages) - 1) != "assistant":
            tally.frame("turn")
        return tally

    def _tool_named(self, name: str) -> JsonObject | None:
        self.distant_lookups += 1
        if not self._tools_by_name:
            self._tools_by_name = {as_text(tool.get("name")): tool for tool in self.tools}
        return self._tools_by_name.get(name)

    def _frame_system(self, block: Block, tally: Tally) -> None:
        before = as_text(dig(self.request["system"][block.place - 1], "text")) if block.place > 0 else None
        if before is None or before.startswith(BILLING_HEADER):
            tally.frame("system_prompt")
        else:
            tally.seam(before, as_text(block.value.get("text")))

    def _frame_block(self, block: Block, tally: Tally) -> None:
        neighbour = self._block_before(block)
        before = self._frame_message(block, tally) if neighbour is None else as_text(neighbour.get("type"))
        if block.type in CALL_TYPES and before not in CALL_TYPES:
            tally.frame("calls")
            if before == "text":
                tally.frame("calls_after_text")
        elif block.type == "tool_result":
            self._frame_result(block, before, tally)
        elif before == "tool_result":
            tally.frame("text_after_result")
        elif neighbour and block.type == before == "text":
            tally.seam(as_text(neighbour.get("text")), as_text(block.value.get("text")))

    def _block_before(self, block: Block) -> JsonObject | None:
        """The block before this one in its message, thinking aside. None if it is the first."""
        for place in range(block.place - 1, -1, -1):
            before = as_object(self.history.content(block.message_index)[place])
            if before.get("type") not in THINKING_TYPES:
                return before
        return None

    def _frame_message(self, block: Block, tally: Tally) -> str:
        """Adjacent messages of one role are one turn; the result is the type of the block that this one follows."""
        index = block.message_index
        role_before = self.history.role(index - 1)
        if block.role == role_before:
            content = self.history.content(index - 1)
            before = as_text(dig(content[-1], "type")) if content else "text"
            if block.type != "tool_result":
                tally.frame("joined_message")
            return before
        if block.type == "compaction":
            return ""
        if block.role == "system":
            tally.frame("system_turn")
        elif index:
            tally.frame("turn")
        elif block.role == "assistant":
            tally.frame("opening_assistant_turn")
        return ""

    def _frame_result(self, block: Block, before: str, tally: Tally) -> None:
        """Only the results of parallel calls are labelled with their tool's name."""
        calls = self._calls_before(block.message_index)
        if len(calls) > 1:
            tally.frame("parallel_result")
            tally.text(calls.get(as_text(block.value.get("tool_use_id")), ""))
            if before != "tool_result":
                tally.frame("parallel_results")

    def _calls_before(self, index: int) -> dict[str, str]:
        """The tool names, by call id, of the assistant turn that a message answers."""
        if index not in self._calls:
            calls = self._calls[index] = {}
            for earlier in reversed(range(max(0, index - _MESSAGES_TO_CALLS), index)):
                if self.history.role(earlier) == "assistant":
                    for block in map(as_object, self.history.content(earlier)):
                        if block.get("type") == "tool_use":
                            calls[as_text(block.get("id"))] = as_text(block.get("name"))
                elif calls:
                    if earlier >= index - 2:
                        return calls
                    break
            self.distant_lookups += 1
        return self._calls[index]

    def _tool_prompt(self, tally: Tally) -> None:
        """The part after `system`, which is why a change of `tool_choice` keeps the tools and system cached."""
        choice = as_object(self.request.get("tool_choice"))
        mode = "tools_forced" if choice.get("type") in ("any", "tool") else "tools_auto"
        tally.frame(mode)
        tally.frame("tools_preamble", -1)
        if choice.get("disable_parallel_tool_use"):
            tally.frame(f"{mode}_serial")
        if choice.get("type") == "tool":
            tally.frame("named_choice")
            tally.text(as_text(choice.get("name")))
        if any(tool.get("defer_loading") for tool in self.tools):
            tally.frame("deferred_prompt")

    def _thinking_prompt(self, tally: Tally) -> None:
        mode = dig(self.request, "thinking", "type")
        if mode == "enabled":
            tally.frame("thinking_budget")
            if self.tools and self._interleaves():
                tally.frame("interleaved_prompt")
            elif self.tools and self.betas is None:
                tally.perhaps("interleaved_prompt")
        elif mode == "adaptive" and not self.tools and not self.request.get("system"):
            tally.frame("adaptive_without_system")

    def _interleaves(self) -> bool:
        betas = [*(self.betas or ()), *as_list(self.request.get("anthropic_beta"))]
        if betas or self.betas is not None:
            return any(as_text(beta).startswith(_INTERLEAVED_BETA) for beta in betas)
        # The clients that send the billing header always ask for it.
        system = as_list(self.request.get("system"))
        return bool(system) and as_text(dig(system[0], "text")).startswith(BILLING_HEADER)

    def _output_prompt(self, tally: Tally) -> None:
        config = as_object(self.request.get("output_config"))
        if output_format := config.get("format") or self.request.get("output_format"):
            tally.frame("output_format")
            tally.text(tally.serialized(dig(output_format, "schema"), indent=2))
        if config.get("task_budget"):
            tally.frame("task_budget")

    def _stored_elsewhere(self, tally: Tally) -> None:
        if self.request.get("mcp_servers"):
            tally.unbounded = MCP_TOOLS_UNSEEN
        if dig(self.request, "container", "skills"):
            tally.unbounded = "A container's skills are not in the request."
        if dig(self.request, "thread", "type") == "continue":
            tally.unbounded = "The thread's earlier turns are not in the request."
