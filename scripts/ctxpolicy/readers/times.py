"""Times as logs write them."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from ctxpolicy.readers.source import BUFFER_BYTES, Source
from ctxpolicy.wire.parsing import MAX_RECORD_BYTES

ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z| ?[+-]\d\d:?\d\d)?")
# Eight digits are a day, such as 20260501.
_EPOCH = re.compile(r"\d{9,19}(?:\.\d+)?")
# As seconds this is the year 5138 and as milliseconds 1973, so no call's time reads both ways.
_LAST_SECOND = 1e11
_UNITS_PER_SECOND = (1, 10**3, 10**6, 10**9)
_HTTP_DATE = re.compile(r"(?:\w{3}, )?\d\d? \w{3} \d{4} \d")
_LEADING_TIME = re.compile(rb'\{(?:"\w+": ?(?:"[^"\\]*"|[\w.]+), ?)*?"time": ?"?([^",}]+)')
DAY_SECONDS = 86_400
# Earlier than any call to the API. A smaller number is a duration or a counter.
_YEAR_2020 = 1_577_836_800
_DAY = re.compile(r"\s*\d{4}-?\d\d-?\d\d\s*")


def parse_time(value: object) -> float | None:
    """Seconds since the epoch, from ISO 8601, an HTTP date, or a count since then of seconds, down to nanoseconds."""
    if isinstance(value, str):
        text = value.strip()
        if "-" in text or not _EPOCH.fullmatch(text):
            return _written_time(text)
        value = float(text)
    if isinstance(value, int | float) and not isinstance(value, bool):
        for units in _UNITS_PER_SECOND:
            if 0 <= value < _LAST_SECOND * units:
                return value / units
    return None


def calendar_time(value: object) -> float | None:
    """As `parse_time`, but None for a number too small to be the date of a call."""
    time = parse_time(value)
    return time if time is not None and time >= _YEAR_2020 else None


def is_day_only(value: object) -> bool:
    return isinstance(value, str) and _DAY.fullmatch(value) is not None


def is_full_time(time: float, stated: object) -> bool:
    """Whether `time`, parsed from `stated`, is a moment at which a call can have been made."""
    return time >= _YEAR_2020 and not (time % DAY_SECONDS == 0 and is_day_only(stated))


def _written_time(text: str) -> float | None:
    """A time without a zone is in UTC."""
    try:
        if " " in text and _HTTP_DATE.match(text):
            from email.utils import parsedate_to_datetime

            moment = parsedate_to_datetime(text)
        else:
            moment = datetime.fromisoformat(text.removesuffix(" UTC"))
        seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return None
    return seconds if 0 <= seconds < _LAST_SECOND else None


def lateness_of(trace: Source) -> float | None:
    """The most seconds by which a line is older than one above it. None unless each line opens with its `time`."""
    if trace.plain_path is None:
        return None
    latest = lateness = 0.0
    with suppress(OSError), trace.plain_path.open("rb", buffering=BUFFER_BYTES) as file:
        for line in iter(partial(file.readline, MAX_RECORD_BYTES), b""):
            leading = _LEADING_TIME.match(line)
            stated = leading[1].decode("latin-1") if leading else None
            time = parse_time(stated)
            if time is None or not is_full_time(time, stated):
                return None
            if time > latest:
                latest = time
            elif latest - time > lateness:
                lateness = latest - time
        return lateness
    return None
