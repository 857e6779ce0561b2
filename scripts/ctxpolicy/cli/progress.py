"""A progress bar on standard error, drawn only on a terminal and only once the work proves long."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from ctxpolicy.wire.reading import Progress

_QUIET_SECONDS = 0.3
_REDRAW_SECONDS = 0.1
_CELLS = 24
_CLEAR_LINE = "\r\x1b[K"


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    start = monotonic()
    due = start + _QUIET_SECONDS

    def show(done: int, total: int) -> None:
        nonlocal due
        now = monotonic()
        if now >= due:
            due = now + _REDRAW_SECONDS
            print(_CLEAR_LINE + bar_text(done, total, now - start), end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)


def bar_text(done: int, total: int, seconds: float) -> str:
    """`total` is 0 for a pipe, whose length is not known."""
    if not 0 < done <= total:
        return f"Reading {done / 1e6:,.0f} MB"
    cells = _CELLS * done // total
    left = seconds * (total - done) / done
    return f"Reading [{'#' * cells:.<{_CELLS}}] {done / 1e6:,.0f} of {total / 1e6:,.0f} MB, {left:.0f} s left"
