"""Joins scanned chunks into exchanges: one for each reply, in its conversation."""

from collections.abc import Iterator
from math import inf
from operator import add
from pathlib import PurePath

from ctxpolicy.core.exchange import DEFAULT_PROVIDER, PROVIDER_BY_MESSAGE_ID, UNLISTED, Exchange
from ctxpolicy.core.recent import Recent
from ctxpolicy.readers.formats.claude_code.run_totals import RunTotals
from ctxpolicy.readers.formats.claude_code.scan import Chunk, Reply, Turn
from ctxpolicy.wire.reading import REPEATS, Reading

CLIENT = "claude-code"
# A session may be resumed, and its replies copied, long after it began.
_REPLIES_REMEMBERED = 500_000
# A reply's conversation, the tokens that it left in the cache, its file, its output, and when it began to arrive.
_Seen = tuple[str, int, str, float, float | None]
_UNSEEN: _Seen = ("", 0, "", 0, None)
_TOO_LATE = "the rest of this reply lies too far from its start to be counted, so its output is short"
_OUT_OF_ORDER = "this reply is older than the one above it and does not follow it, so cache figures may be wrong"


class Stitcher:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        # The exchanges that a fuller copy can still complete. Whoever hands one on removes it.
        self.waiting: dict[str, Exchange] = {}
        self._seen: Recent[str, _Seen] = Recent(_REPLIES_REMEMBERED)
        self._latest: dict[str, str] = {}
        self._conversations: dict[tuple[str, str | None], str] = {}
        self._file = ""
        self._streams: set[str] = set()
        self._lines_before = 0
        self._links: dict[str, tuple[Turn, float | None]] = {}
        # The last chunk's replies, held back because the next chunk may have more of their lines.
        self._held: dict[str, Reply] = {}
        self._runs = RunTotals()

    def feed(self, file: str, is_first: bool, chunk: Chunk) -> list[Exchange]:
        ready = []
        if is_first:
            ready = self.flush()
            self._file, self._lines_before, self._links, self._runs = file, 0, {}, RunTotals()
        for line, cause in chunk.problems:
            self._reading.problem(file, self._lines_before + line, cause)
        fresh = {}
        for reply in chunk.replies:
            if reply.id in self._held:
                _complete(self._held[reply.id], reply)
                continue
            reply.line += self._lines_before
            if reply.after.orphan_of:
                reply.after, reply.start = self._adopted(reply.after, reply.start)
            fresh[reply.id] = reply
        self._links = {uuid: self._adopted(*link) for uuid, link in chunk.last_links.items()}
        self._lines_before += chunk.lines
        if fresh:
            if chunk.replies[0].streamed:
                self._streams.add(file)
            ready += self.flush()
            self._held = fresh
        return ready

    def flush(self) -> list[Exchange]:
        held, self._held = self._held, {}
        exchanges: list[Exchange] = []
        for reply in held.values():
            if reply.model_totals is not None:
                exchanges += self._close_run(reply)
            elif reply.id in self._seen:
                self._runs.count(reply, None)
                self._top_up(reply)
                # Within one file, these are further lines of the same reply.
                if self._seen[reply.id][2] != self._file:
                    self._reading.skip(REPEATS)
            else:
                exchange = self.waiting[reply.id] = self._exchange(reply)
                self._runs.count(reply, exchange)
                exchanges.append(exchange)
        self._runs.release()
        return exchanges

    def _top_up(self, copy: Reply) -> None:
        """A file may end in the middle of a reply. Of its copies, the one with the most output is the whole."""
        conversation, cached, file, output, answered = self._seen.get(copy.id, _UNSEEN)
        if copy.usage is None or copy.usage.tokens.output <= output:
            return
        self._seen.put(copy.id, (conversation, cached, file, copy.usage.tokens.output, answered))
        if exchange := self.waiting.get(copy.id):
            exchange.usage = copy.usage
            exchange.stop_reason = copy.stop_reason or exchange.stop_reason
            exchange.response = copy.response or exchange.response
        else:
            self._reading.warn(self._file, copy.line, _TOO_LATE)

    def _adopted(self, turn: Turn, start: float | None) -> tuple[Turn, float | None]:
        """The turn, joined to its beginning in the previous chunk."""
        if turn.orphan_of not in self._links:
            return turn, start
        beginning, time = self._links[turn.orphan_of]
        sizes = list(map(add, beginning.sizes, turn.sizes))
        return Turn(beginning.reply_id, "", beginning.compacted, sizes), start or time

    def _exchange(self, reply: Reply) -> Exchange:
        after, usage, answered = reply.after, reply.usage, reply.first_line_time
        conversation = self._conversations.get((reply.session, reply.agent)) or self._conversation_of(reply)
        start = reply.start
        if start is None or (answered is not None and start > answered):
            start = answered
        exchange = Exchange(
            reply.id, self._file, reply.line, start, reply.model, conversation, usage, reply.stop_reason, reply.id
        )
        exchange.status = reply.status
        exchange.provider = PROVIDER_BY_MESSAGE_ID.get(reply.id[:9], DEFAULT_PROVIDER)
        exchange.first_byte_time = answered
        exchange.response = reply.response
        exchange.client = CLIENT
        exchange.by_subagent = reply.agent is not None
        cached = output = 0
        if usage:
            exchange.compacted = after.compacted
            exchange.added = tuple(after.sizes)
            if after.reply_id != self._latest.get(conversation) and not after.compacted:
                exchange.shared_prefix_tokens = self._kept_by_rewind(after, conversation)
                self._check_order(reply, conversation)
            self._latest[conversation] = reply.id
            _, read, write_5m, write_1h, _ = usage.context
            cached = read + write_5m + write_1h
            output = usage.tokens.output
        self._seen.put(reply.id, (conversation, cached, self._file, output, answered))
        return exchange

    def _check_order(self, reply: Reply, conversation: str) -> None:
        """For a reply that does not follow the latest. After a rewind it would be the newer of the two."""
        _, _, file, _, latest = self._seen.get(self._latest.get(conversation, ""), _UNSEEN)
        if file == self._file and latest and reply.first_line_time and reply.first_line_time < latest:
            self._reading.warn(file, reply.line, _OUT_OF_ORDER)

    def _kept_by_rewind(self, after: Turn, conversation: str) -> int | None:
        earlier, cached, *_ = self._seen.get(after.reply_id, _UNSEEN)
        return cached if earlier == conversation else None

    def _conversation_of(self, reply: Reply) -> str:
        session = reply.session or PurePath(self._file).stem
        earlier, *_ = self._seen.get(reply.after.reply_id, _UNSEEN)
        if reply.agent == "":
            return earlier or f"{session}/sidechain-{reply.id[-8:]}"
        if reply.agent:
            name = f"{session}/{reply.agent}"
        else:
            # A session resumed under a new id goes on from the last reply of the old one.
            name = earlier if self._latest.get(earlier) == reply.after.reply_id else session
        if reply.session:
            self._conversations[reply.session, reply.agent] = name
        return name

    def _settle(self, reply: Reply) -> None:
        """A run's result accounts for all of its output, so no later copy of a reply adds to that."""
        if reply.id not in self._seen:
            return
        conversation, cached, file, _, answered = self._seen[reply.id]
        # The run's last reply carries the others' missing output, which a transcript has already given to them.
        if file != self._file and file in self._streams:
            self._top_up(reply)
        self._seen.put(reply.id, (conversation, cached, file, inf, answered))

    def _close_run(self, result: Reply) -> Iterator[Exchange]:
        replies = self._runs.unclosed(result.session)
        unlisted = self._runs.close(result)
        for reply in replies:
            self._settle(reply)
        if result.id not in self._seen:
            conversation = self._conversations.get((result.session, None), result.session)
            self._seen.put(result.id, (conversation, 0, self._file, 0, None))
            for model, usage in unlisted.items():
                place = (f"{result.id} {model}", self._file, result.line, result.start)
                yield Exchange(*place, model, conversation, usage, endpoint=UNLISTED, client=CLIENT)


def _complete(reply: Reply, rest: Reply) -> None:
    if rest.usage and (reply.usage is None or rest.usage.tokens.output >= reply.usage.tokens.output):
        reply.usage = rest.usage
    reply.stop_reason = rest.stop_reason or reply.stop_reason
    reply.response = rest.response or reply.response
