"""Keeps the proxy's log off a terminal on which another program is drawing."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

MOST_HELD = 10


class HeldLog(logging.Handler):
    """The first few distinct warnings, and as many errors, so that a flood of the one hides none of the other."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._errors: list[str] = []
        self._warnings: list[str] = []
        self._left_out = 0

    def emit(self, record: logging.LogRecord) -> None:
        # The audit names each miss, with its cost.
        if getattr(record, "cache_miss", False):
            return
        held = self._errors if record.levelno >= logging.ERROR else self._warnings
        message = record.getMessage()
        if message in held:
            return
        if len(held) < MOST_HELD:
            held.append(message)
        else:
            self._left_out += 1

    def lines(self) -> list[str]:
        return [*self._errors, *self._warnings, *([f"... and {self._left_out:,} more"] if self._left_out else [])]


@contextmanager
def held_log() -> Iterator[HeldLog]:
    """On the root logger, since aiohttp and asyncio write there too."""
    held = HeldLog()
    logging.getLogger().addHandler(held)
    try:
        yield held
    finally:
        logging.getLogger().removeHandler(held)
