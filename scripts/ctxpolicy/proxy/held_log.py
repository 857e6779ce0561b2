"""Keeps the proxy's log off a terminal on which another program is drawing."""

import logging
from collections.abc import Container, Iterator
from contextlib import contextmanager

MOST_HELD = 10


class HeldLog(logging.Handler):
    """The first few distinct warnings, and as many errors, so that a flood of the one hides none of the other."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        # By a finding's code, and otherwise by the message.
        self._errors: dict[str, str] = {}
        self._warnings: dict[str, str] = {}
        self._left_out = 0

    def emit(self, record: logging.LogRecord) -> None:
        held = self._errors if record.levelno >= logging.ERROR else self._warnings
        message = record.getMessage()
        key = getattr(record, "finding", message)
        if key in held or len(held) < MOST_HELD:
            held.setdefault(key, message)
        else:
            self._left_out += 1

    def lines(self, told: Container[str] = ()) -> list[str]:
        """`told` has the codes of the findings that the reader gets elsewhere."""
        lines = [message for key, message in (self._errors | self._warnings).items() if key not in told]
        return [*lines, f"... and {self._left_out:,} more"] if self._left_out else lines


@contextmanager
def held_log() -> Iterator[HeldLog]:
    """On the root logger, since aiohttp and asyncio write there too."""
    held = HeldLog()
    logging.getLogger().addHandler(held)
    try:
        yield held
    finally:
        logging.getLogger().removeHandler(held)
