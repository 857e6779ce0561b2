"""Sorts Claude Code's calls into conversations, for the logs that give only a session and a `query_source`."""

from dataclasses import dataclass

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import as_list, as_text, dig
from ctxpolicy.core.recent import Recent
from ctxpolicy.request.markers import TTL_5M

CLIENT = "claude-code"
MAIN_AGENT, UNTYPED_AGENT = "main", "subagent"
COMPACTION = "compact"
_OWN_BETA = "claude-code-20250219"
_MAIN_SOURCES = ("repl_main_thread", "sdk", "main")
_SESSIONS_KEPT, _THREADS_KEPT = 20_000, 64


def name_client(exchange: Exchange) -> None:
    """Recognise Claude Code in a proxy's record, so that the advice is for a user who has no request code to change."""
    has_prompt = exchange.request is not None or exchange.fingerprint is not None
    if exchange.client is None and has_prompt and _OWN_BETA in (exchange.betas or ()):
        exchange.client = CLIENT
        # The proxy names a subagent's conversation after the session and the agent.
        exchange.by_subagent = "/" in (exchange.conversation or "")


@dataclass(slots=True)
class _Thread:
    """`opening`, `prompt`, `cached` and `time` are of its latest call."""

    name: str
    agent: str
    is_subagent: bool = False
    opening: int | None = None
    first_prompt: int = 0
    prompt: int = 0
    cached: int = 0
    time: float | None = None
    is_summarised: bool = False


class Threads:
    """Takes a log's calls in order."""

    def __init__(self) -> None:
        self._sessions = Recent[str, list[_Thread]](_SESSIONS_KEPT)
        self._counts = Recent[str, int](_SESSIONS_KEPT)

    def place(self, exchange: Exchange, session: str, source: str, agent_name: str = "") -> None:
        kind, _, rest = source.partition(":")
        exchange.client = CLIENT
        if not session:
            exchange.agent = agent_name or None
            return
        if (threads := self._sessions.renew(session)) is None:
            self._sessions.put(session, threads := [_Thread(session, MAIN_AGENT)])
        opening = _opening_of(exchange)
        if not kind or kind in _MAIN_SOURCES:
            thread = threads[0]
        elif kind == COMPACTION:
            # It goes on from the history that it summarises, which may be a subagent's.
            owners = [each for each in threads if each.is_subagent or each is threads[0]]
            thread = _continued(owners, exchange, opening) or threads[0]
        else:
            is_subagent = kind == "agent"
            agent = (agent_name or rest.rpartition(":")[2] or UNTYPED_AGENT) if is_subagent else kind
            kin = [each for each in threads[1:] if each.agent == agent]
            if is_subagent or opening is not None:
                found = _continued(kin, exchange, opening) or _resumed(kin, exchange, opening)
            else:
                found = next(iter(kin), None)
                # A side call, such as for a title, does not build on the last one: it shares what it read.
                exchange.shared_prefix_tokens = exchange.usage.tokens.read if exchange.usage else None
            thread = found or self._new_thread(threads, f"{session}/{agent}", agent, is_subagent)
        exchange.conversation, exchange.agent, exchange.by_subagent = thread.name, thread.agent, thread.is_subagent
        if exchange.usage:
            tokens = exchange.usage.context
            # A summary may fail, or be made ahead and never used. Only a shorter prompt shows that it took over.
            exchange.compacted = thread.is_summarised and kind != COMPACTION and tokens.prompt < thread.prompt
            if kind == COMPACTION:
                thread.is_summarised = True
            else:
                thread.is_summarised &= not exchange.compacted
                thread.opening, thread.prompt, thread.cached = opening, tokens.prompt, tokens.read + tokens.written
            thread.time, thread.first_prompt = exchange.time, thread.first_prompt or tokens.prompt

    def _new_thread(self, threads: list[_Thread], stem: str, agent: str, is_subagent: bool) -> _Thread:
        self._counts.put(stem, number := self._counts.get(stem, 0) + 1)
        threads.insert(1, _Thread(f"{stem}-{number}", agent, is_subagent))
        del threads[_THREADS_KEPT:]
        return threads[1]


def _opening_of(exchange: Exchange) -> int | None:
    """A hash of the first message's text. A marker makes a block of what is otherwise sent as a string."""
    if not (messages := as_list(dig(exchange.request, "messages"))):
        return None
    content = dig(messages[0], "content")
    return hash(as_text(content) or "".join(as_text(dig(block, "text")) for block in as_list(content)))


def _continued(threads: list[_Thread], exchange: Exchange, opening: int | None) -> _Thread | None:
    """The thread that began alike or, without bodies, the one whose whole cache this call read."""
    read = exchange.first_call.read if exchange.first_call else 0
    alike = [each for each in threads if opening is not None and each.opening == opening]
    unknown = [each for each in threads if opening is None or each.opening is None]
    return next((each for each in alike or unknown if read and each.cached == read), next(iter(alike), None))


def _resumed(threads: list[_Thread], exchange: Exchange, opening: int | None) -> _Thread | None:
    """A thread whose cache was not read. Where it could as well be a new subagent, it is taken for one."""
    if exchange.usage is None:
        return next(iter(threads), None)
    prompt, time = exchange.usage.context.prompt, exchange.time
    for thread in threads:
        if thread.is_summarised and prompt < thread.prompt:
            return thread
    if opening is None and len(threads) == 1 and time and (last := threads[0]).time:
        # Twice a first prompt is more than another task for the same agent would add.
        has_expired = time - (last.time or time) > TTL_5M and last.prompt < prompt
        return last if has_expired and last.prompt >= 2 * last.first_prompt else None
    return None
