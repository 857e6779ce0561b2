"""Joins scanned chunks into exchanges: one for each reply, in its conversation."""

from collections.abc import Iterable, Iterator
from math import inf
from pathlib import PurePath

from ctxpolicy.core.exchange import DEFAULT_PROVIDER, PROVIDER_BY_MESSAGE_ID, UNLISTED, Exchange
from ctxpolicy.core.recent import Recent
from ctxpolicy.readers.client_threads import CLIENT, MAIN_AGENT, UNTYPED_AGENT
from ctxpolicy.readers.formats.claude_code.compactions import early_compaction, overstated_context
from ctxpolicy.readers.formats.claude_code.labels import agent_type_beside
from ctxpolicy.readers.formats.claude_code.run_totals import RunTotals
from ctxpolicy.readers.formats.claude_code.scan import Chunk, Reply, Turn
from ctxpolicy.readers.formats.claude_code.structs import Struct
from ctxpolicy.readers.formats.claude_code.weighing import joined
from ctxpolicy.readers.formats.claude_code.witness import Witness
from ctxpolicy.wire.reading import REPEATS, Reading

# A session may be resumed, and its replies copied, long after it began.
_REPLIES_REMEMBERED = 500_000
_TOO_LATE = "the rest of this reply lies too far from its start to be counted, so its output is short"
_OUT_OF_ORDER = "this reply is older than the one above it and does not follow it, so cache figures may be wrong"


class _Seen(Struct, gc=False):
    """What is remembered of a reply once its exchange is made."""

    conversation: str
    file: str
    first_line_time: float | None = None
    cached_tokens: int = 0
    # Infinite once a run's result has accounted for the output, so that no later copy adds to it.
    output_tokens: float = 0
    overstated_context: int = 0


class Stitcher:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        # The exchanges that a fuller copy can still complete. Whoever hands one on removes it.
        self.waiting: dict[str, Exchange] = {}
        self._seen: Recent[str, _Seen] = Recent(_REPLIES_REMEMBERED)
        self._latest: dict[str, str] = {}
        self._conversations: dict[tuple[str, str | None], str] = {}
        self._projects: dict[str, str] = {}
        self._agent_types: dict[tuple[str, str | None], str] = {}
        self._file = ""
        self._streams: set[str] = set()
        self._lines_before = 0
        self._links: dict[str, tuple[Turn, float | None]] = {}
        # The last chunk's replies, held back because the next chunk may have more of their lines.
        self._held: dict[str, Reply] = {}
        self._runs = RunTotals()
        self._witness = Witness(reading)

    def exchanges(self, chunks: Iterable[tuple[str, Chunk]]) -> Iterator[Exchange]:
        for file, chunk in chunks:
            if file != self._file:
                yield from self._flush()
                self._file, self._lines_before, self._links, self._runs = file, 0, {}, RunTotals()
            if fresh := self._fresh_replies(chunk):
                yield from self._flush()
                self._held = fresh
        yield from self._flush()

    def _fresh_replies(self, chunk: Chunk) -> dict[str, Reply]:
        """The replies that begin in this chunk. The others complete those that are held."""
        for line, cause in chunk.problems:
            self._reading.problem(self._file, self._lines_before + line, cause)
        self._witness.take(chunk.notes, self._file, self._lines_before)
        fresh = {}
        for reply in chunk.replies:
            if reply.id in self._held:
                _complete(self._held[reply.id], reply)
                continue
            reply.line += self._lines_before
            if reply.after.orphan_of:
                reply.after, reply.start = self._adopted(reply.after, reply.start)
            fresh[reply.id] = reply
        # A chunk may hold nothing but recorded requests, which have no links.
        self._links = {uuid: self._adopted(*link) for uuid, link in chunk.last_links.items()} or self._links
        self._lines_before += chunk.lines
        if fresh and chunk.replies[0].streamed:
            self._streams.add(self._file)
        return fresh

    def _flush(self) -> list[Exchange]:
        held, self._held = self._held, {}
        exchanges: list[Exchange] = []
        for reply in held.values():
            if reply.labels:
                self._note_labels(reply, *reply.labels)
            if reply.model_totals is not None:
                exchanges += self._close_run(reply)
                continue
            exchange = None
            if seen := self._seen.get(reply.id):
                self._top_up(seen, reply)
                # Within one file, these are further lines of the same reply.
                if seen.file != self._file:
                    self._reading.skip(REPEATS)
            else:
                exchange = self.waiting[reply.id] = self._exchange(reply)
                exchanges.append(exchange)
            if reply.streamed:
                self._runs.count(reply, exchange)
        self._runs.release()
        return exchanges

    def _note_labels(self, reply: Reply, project: str, agent_type: str) -> None:
        # The shell may change folders later on. The project is where the session began.
        if project:
            self._projects.setdefault(reply.session, project)
        if reply.agent is not None and (agent_type := agent_type or (reply.agent and agent_type_beside(self._file))):
            self._agent_types[reply.session, reply.agent] = agent_type

    def _top_up(self, seen: _Seen, copy: Reply) -> None:
        """A file may end in the middle of a reply. Of its copies, the one with the most output is the whole."""
        if copy.usage is None or copy.usage.tokens.output <= seen.output_tokens:
            return
        seen.output_tokens = copy.usage.tokens.output
        if exchange := self.waiting.get(copy.id):
            _complete(exchange, copy)
        else:
            self._reading.warn(self._file, copy.line, _TOO_LATE)

    def _adopted(self, turn: Turn, start: float | None) -> tuple[Turn, float | None]:
        """The turn, joined to its beginning in the previous chunk."""
        if turn.orphan_of not in self._links:
            return turn, start
        beginning, time = self._links[turn.orphan_of]
        weight = joined(beginning.weight, turn.weight)
        return Turn(weight, beginning.reply_id, "", beginning.compacted, beginning.compacted_at), start or time

    def _exchange(self, reply: Reply) -> Exchange:
        after, usage, answered = reply.after, reply.usage, reply.first_line_time
        conversation = self._conversations.get((reply.session, reply.agent)) or self._conversation_of(reply)
        start = reply.start
        if start is None or (answered is not None and start > answered):
            start = answered
        # Assigned rather than passed, because keyword arguments make this constructor twice as slow.
        exchange = Exchange(reply.id, self._file, reply.line, start)
        exchange.model, exchange.conversation, exchange.usage = reply.model, conversation, usage
        exchange.message_id, exchange.first_byte_time, exchange.client = reply.id, answered, CLIENT
        exchange.status, exchange.stop_reason, exchange.response = reply.status, reply.stop_reason, reply.response
        exchange.provider = PROVIDER_BY_MESSAGE_ID.get(reply.id[:9], DEFAULT_PROVIDER)
        exchange.by_subagent = reply.agent is not None
        exchange.project, exchange.agent = self._projects.get(reply.session), MAIN_AGENT
        if exchange.by_subagent:
            exchange.agent = self._agent_types.get((reply.session, reply.agent), UNTYPED_AGENT)
        seen = _Seen(conversation, self._file, answered)
        if usage:
            exchange.compacted, exchange.added = after.compacted, tuple(after.weight.sizes)
            exchange.pieces, exchange.preamble_sizes = after.weight.pieces, after.weight.preamble
            latest = self._latest.get(conversation)
            if after.reply_id != latest and not after.compacted:
                exchange.shared_prefix_tokens = self._kept_by_rewind(after, conversation)
                self._check_order(reply, conversation)
            previous, expected = self._seen.get(latest or ""), exchange.shared_prefix_tokens
            if after.compacted_at and previous:
                exchange.early_compaction = early_compaction(after.compacted_at, previous.overstated_context)
            if usage.iterations:
                seen.overstated_context = overstated_context(usage)
            if expected is None:
                expected = previous.cached_tokens if previous and not after.compacted else 0
            read = (usage.iterations[0] if usage.iterations else usage).tokens.read
            exchange.clues = self._witness.clues(exchange, after.reply_id, latest or "", read < expected)
            self._latest[conversation] = reply.id
            context = usage.context if usage.iterations else usage.tokens
            seen.cached_tokens = context.read + context.write_5m + context.write_1h
            seen.output_tokens = usage.tokens.output
        self._seen.put(reply.id, seen)
        return exchange

    def _check_order(self, reply: Reply, conversation: str) -> None:
        """A reply that does not follow its conversation's latest is a rewind if it is newer, and misplaced if older."""
        latest, time = self._seen.get(self._latest.get(conversation, "")), reply.first_line_time
        if latest and latest.file == self._file and time and time < (latest.first_line_time or 0):
            self._reading.warn(self._file, reply.line, _OUT_OF_ORDER)

    def _kept_by_rewind(self, after: Turn, conversation: str) -> int | None:
        """The tokens that were in the cache at the reply to which the conversation went back."""
        earlier = self._seen.get(after.reply_id)
        return earlier.cached_tokens if earlier and earlier.conversation == conversation else None

    def _conversation_of(self, reply: Reply) -> str:
        session = reply.session or PurePath(self._file).stem
        parent = self._seen.get(reply.after.reply_id)
        inherited = parent.conversation if parent else ""
        if reply.agent == "":
            return inherited or f"{session}/sidechain-{reply.id[-8:]}"
        if reply.agent:
            name = f"{session}/{reply.agent}"
        else:
            # A session resumed under a new id goes on from the last reply of the old one.
            name = inherited if self._latest.get(inherited) == reply.after.reply_id else session
        if reply.session:
            self._conversations[reply.session, reply.agent] = name
        return name

    def _close_run(self, result: Reply) -> Iterator[Exchange]:
        """The exchanges for the usage that only the run's result states."""
        replies = self._runs.unclosed(result.session)
        unlisted = self._runs.close(result)
        for reply in replies:
            if seen := self._seen.get(reply.id):
                # The run's last reply now carries the others' missing output. An earlier stream's copy of it needs
                # that too; a transcript's does not, since a transcript gives each reply its own output.
                if seen.file != self._file and seen.file in self._streams:
                    self._top_up(seen, reply)
                seen.output_tokens = inf
        if result.id not in self._seen:
            conversation = self._conversations.get((result.session, None), result.session)
            self._seen.put(result.id, _Seen(conversation, self._file))
            for model, usage in unlisted.items():
                place = (f"{result.id} {model}", self._file, result.line, result.start)
                yield Exchange(*place, model, conversation, usage, endpoint=UNLISTED, client=CLIENT)


def _complete(reply: Reply | Exchange, rest: Reply) -> None:
    """Take over what later lines of the same reply say."""
    if rest.usage and (reply.usage is None or rest.usage.tokens.output >= reply.usage.tokens.output):
        reply.usage = rest.usage
    reply.stop_reason = rest.stop_reason or reply.stop_reason
    reply.response = rest.response or reply.response
