"""Squares a stream's replies with the totals on its `result` line.

Stream-json prints a reply before its output is counted, and does not print some calls at all. Only the result has both.
"""

from collections import defaultdict
from operator import add

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.usage import Tokens, Usage
from ctxpolicy.readers.formats.claude_code.scan import Reply


class RunTotals:
    def __init__(self) -> None:
        self._open: dict[str, list[Reply]] = defaultdict(list)
        self._last_main: dict[str, tuple[Reply, Exchange | None]] = {}
        # By session and model. A process reports running totals, so each result covers the earlier ones.
        self._reported: dict[tuple[str, str], list[int]] = {}

    def count(self, reply: Reply, exchange: Exchange | None) -> None:
        """`exchange` is None for a reply that another file already gave."""
        if reply.streamed and reply.usage:
            self._open[reply.session].append(reply)
            if reply.agent is None:
                self._last_main[reply.session] = (reply, exchange)

    def unclosed(self, session: str) -> list[Reply]:
        return self._open.get(session, [])

    def release(self) -> None:
        """The exchanges so far are handed on, and can no longer be corrected."""
        self._last_main.clear()

    def close(self, result: Reply) -> dict[str, Usage]:
        """Give the run's missing output to its last reply, and return by model what no reply accounts for."""
        replies = self._open.pop(result.session, [])
        stated = result.usage.tokens if result.usage else Tokens()
        main = [reply.usage.tokens for reply in replies if reply.agent is None and reply.usage]
        self._correct_output(result.session, stated.output - sum(tokens.output for tokens in main))
        missing_1h = max(0, stated.write_1h - sum(tokens.write_1h for tokens in main))
        unlisted = {}
        for model, counts in sorted(self._new_totals(result).items(), key=lambda item: -item[1][2]):
            listed = [0] * len(counts)
            for usage in (reply.usage for reply in replies if reply.model == model and reply.usage):
                uncached, read, _, _, output = usage.tokens
                listed = list(map(add, listed, (uncached, read, usage.tokens.written, output, usage.web_searches)))
            uncached, read, written, output, searches = (max(0, a - b) for a, b in zip(counts, listed, strict=True))
            write_1h = min(written, missing_1h)
            missing_1h -= write_1h
            tokens = Tokens(uncached, read, written - write_1h, write_1h, output)
            if any(tokens) or searches:
                unlisted[model] = Usage(tokens, web_searches=searches)
        return unlisted

    def _correct_output(self, session: str, missing: int) -> None:
        reply, exchange = self._last_main.pop(session, (None, None))
        if reply and reply.usage and missing > 0:
            tokens = reply.usage.tokens._replace(output=reply.usage.tokens.output + missing)
            calls = list(reply.usage.iterations)
            if calls:
                calls[-1] = calls[-1]._replace(
                    tokens=calls[-1].tokens._replace(output=calls[-1].tokens.output + missing)
                )
            reply.usage = reply.usage._replace(tokens=tokens, iterations=tuple(calls))
            if exchange:
                exchange.usage = reply.usage

    def _new_totals(self, result: Reply) -> dict[str, list[int]]:
        new = {}
        for name, totals in (result.model_totals or {}).items():
            model, counts = name.removesuffix("[1m]"), totals.counts()
            before = self._reported.get((result.session, name), [0] * len(counts))
            since = [now - then for now, then in zip(counts, before, strict=True)]
            # A total that fell comes from a new process, which started again at zero.
            new[model] = since if min(since) >= 0 else counts
            self._reported[result.session, name] = counts
        return new
