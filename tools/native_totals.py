"""Checks a folder of real logs against totals found by a plain search of each file, where such a folder is at hand."""

import re
import sys
from pathlib import Path

from ctxpolicy.analysis.audit import audit
from ctxpolicy.facts import load_facts
from ctxpolicy.readers import Log


def main(folder: str) -> None:
    for path in sorted(path for path in Path(folder).iterdir() if path.suffix != ".tsv"):
        log = Log(path)
        totals = audit(log, load_facts()).totals
        assert totals.requests, path
        assert not log.problems, log.problems
        text = path.read_text(encoding="utf-8")
        # Compressed or wrapped bodies hide their usage from a search.
        stated = {int(count) for count in re.findall(r'cache_read_input_tokens\\?"?: ?(\d+)', text)} | {0}
        read = {exchange.usage.tokens.read for exchange in log if exchange.usage and exchange.endpoint != "unlisted"}
        assert stated == {0} or read <= stated, path
        print(f"{path.name}: {totals.requests} requests, {totals.tokens}")
        if path.name == "claude-code-transcript.jsonl":
            tokens = totals.tokens
            assert (totals.requests, tokens.uncached, tokens.output) == (9, 23, 88)
            assert (tokens.read, tokens.written) == (239_606, 9036)


if __name__ == "__main__":
    main(sys.argv[1])
