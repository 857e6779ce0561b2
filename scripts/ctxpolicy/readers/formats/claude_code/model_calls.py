"""`calls.jsonl.record`: the calls that Claude Code makes for itself, such as for a summary, and a transcript omits."""

from collections.abc import Iterator, Sequence
from math import inf
from operator import itemgetter
from pathlib import PurePath

from ctxpolicy.core.clues import Clues
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig
from ctxpolicy.readers.client_threads import CLIENT, COMPACTION, MAIN_AGENT, UNTYPED_AGENT
from ctxpolicy.readers.labels import project_in
from ctxpolicy.readers.records import json_records
from ctxpolicy.readers.source import Source
from ctxpolicy.readers.times import parse_time
from ctxpolicy.wire.bodies import complete
from ctxpolicy.wire.reading import REPEATS, Reading

_OWN_AGENT = "model-calls"


def is_record(source: Source) -> bool:
    return ".jsonl.record" in PurePath(source.name).name


def timed_calls(sources: Sequence[Source], reading: Reading) -> list[tuple[float, Exchange]]:
    """In order of time. A session has few, so all are held."""
    calls: dict[str, Exchange] = {}
    for source in sources:
        for exchange in _calls(source, reading):
            if calls.setdefault(exchange.id, exchange) is not exchange:
                reading.skip(REPEATS)
    return sorted(((-inf if call.time is None else call.time, call) for call in calls.values()), key=itemgetter(0))


def _calls(source: Source, reading: Reading) -> Iterator[Exchange]:
    # Calls may overlap, so an answer finds its request by the lines' links: each line's call, by the line's id.
    openings: dict[str, JsonObject] = {}
    for number, line in json_records(source, reading, recall=False):
        opening = line if dig(line, "attachment", "sent") else openings.pop(as_text(line.get("parentUuid")), {})
        if came := as_object(dig(line, "attachment", "came")):
            if came.get("usage"):
                yield _exchange(opening or line, line, source.name, number, reading)
            else:
                reading.skip("calls of the client's own that ended without usage")
        else:
            openings[as_text(line.get("uuid"))] = opening


def _exchange(opening: JsonObject, closing: JsonObject, file: str, line: int, reading: Reading) -> Exchange:
    sent, came = dig(opening, "attachment", "sent"), as_object(dig(closing, "attachment", "came"))
    request_id, purpose = as_text(came.get("requestId")), as_text(dig(closing, "attachment", "source")) or "side"
    exchange = Exchange(request_id or as_text(closing.get("uuid")), file, line, provider="", api_version="")
    exchange.time, exchange.first_byte_time = parse_time(opening.get("timestamp")), parse_time(closing.get("timestamp"))
    exchange.model = as_text(came.get("model") or dig(sent, "model")).removesuffix("[1m]") or None
    exchange.client, exchange.headers = CLIENT, {"request-id": request_id} if request_id else None
    exchange.project = project_in(closing.get("cwd"))
    exchange.response = {"usage": came["usage"], "stop_reason": came.get("stop_reason")}
    complete(exchange, reading).response = None
    exchange.clues = Clues(is_own_call=True)
    session = as_text(closing.get("sessionId")) or file
    if purpose == COMPACTION:
        # It goes on from the history that it summarises, which may be a subagent's.
        agents = (as_text(dig(run, "agentId")) for run in as_list(dig(sent, "from", "runs")))
        owner = next((agent for agent in agents if agent not in ("", _OWN_AGENT)), None)
        exchange.conversation = f"{session}/{owner}" if owner else session
        exchange.by_subagent, exchange.agent = bool(owner), UNTYPED_AGENT if owner else MAIN_AGENT
    else:
        exchange.conversation, exchange.agent = f"{session}/{purpose}-1", purpose
        # It does not build on the last call of its kind: it shares what it read.
        exchange.shared_prefix_tokens = exchange.usage.tokens.read if exchange.usage else None
    return exchange
