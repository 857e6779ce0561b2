"""Squares a stream's replies with the totals on its `result` line.

Stream-json prints a reply before its output is counted, and does not print some calls at all. Only the result has both.
"""

from collections import Counter, defaultdict

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import as_count
from ctxpolicy.core.usage import Tokens, Usage
from ctxpolicy.readers.formats.claude_code.scan import Reply


class RunTotals:
    """Totals are counters under the names of `lines.ModelTotals`, so a difference never falls below zero."""

    def __init__(self) -> None:
        self._open: dict[str, list[Reply]] = defaultdict(list)
        self._last_main: dict[str, tuple[Reply, Exchange | None]] = {}
        # By session and model. A process reports running totals, so each result covers the earlier ones.
        self._reported: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)

    def count(self, reply: Reply, exchange: Exchange | None) -> None:
        """For a streamed reply. `exchange` is None if another file already gave it."""
        if reply.usage:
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
        # The totals do not split writes by lifetime, so the model that wrote most gets the hour-long ones first.
        by_writes = sorted(self._new_totals(result).items(), key=lambda item: -item[1]["cacheCreationInputTokens"])
        for model, totals in by_writes:
            listed = (_as_totals(reply.usage) for reply in replies if reply.model == model and reply.usage)
            if rest := totals - sum(listed, Counter()):
                write_1h = min(rest["cacheCreationInputTokens"], missing_1h)
                write_5m, missing_1h = rest["cacheCreationInputTokens"] - write_1h, missing_1h - write_1h
                uncached, read = rest["inputTokens"], rest["cacheReadInputTokens"]
                tokens = Tokens(uncached, read, write_5m, write_1h, rest["outputTokens"])
                unlisted[model] = Usage(tokens, web_searches=rest["webSearchRequests"])
        return unlisted

    def _correct_output(self, session: str, missing: int) -> None:
        def corrected(tokens: Tokens) -> Tokens:
            return tokens._replace(output=tokens.output + missing)

        reply, exchange = self._last_main.pop(session, (None, None))
        if reply and reply.usage and missing > 0:
            calls = list(reply.usage.iterations)
            if calls:
                calls[-1] = calls[-1]._replace(tokens=corrected(calls[-1].tokens))
            reply.usage = reply.usage._replace(tokens=corrected(reply.usage.tokens), iterations=tuple(calls))
            if exchange:
                exchange.usage = reply.usage

    def _new_totals(self, result: Reply) -> dict[str, Counter[str]]:
        new = {}
        for model, stated in (result.model_totals or {}).items():
            totals = Counter({name: as_count(count) for name, count in stated.items()})
            before, self._reported[result.session, model] = self._reported[result.session, model], totals
            # A total that fell comes from a new process, which started again at zero.
            new[model.removesuffix("[1m]")] = totals - before if totals >= before else totals
        return new


def _as_totals(usage: Usage) -> Counter[str]:
    return Counter(
        inputTokens=usage.tokens.uncached,
        cacheReadInputTokens=usage.tokens.read,
        cacheCreationInputTokens=usage.tokens.written,
        outputTokens=usage.tokens.output,
        webSearchRequests=usage.web_searches,
    )
