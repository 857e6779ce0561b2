"""When a trace line's call began, where its `time` is missing or is something else, such as a duration or a day."""

import re

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.readers.formats.dialects import TIME_NAMES, unread_time
from ctxpolicy.readers.times import DAY_SECONDS, ISO_TIME, calendar_time, is_day_only, parse_time
from ctxpolicy.wire.reading import Reading

_CLOCK = re.compile(r"\d\d:\d\d:\d\d")


def settle_time(exchange: Exchange, record: JsonObject, prefix: str, reading: Reading) -> None:
    """A full time outranks a day, and a day outranks a number too small to be a date. `prefix` is a logger's text."""
    named = {name: record[name] for name in ("time", *TIME_NAMES) if calendar_time(record.get(name)) is not None}
    full_times = [value for value in named.values() if not is_day_only(value)] + ISO_TIME.findall(prefix)
    doubt = None
    if full_times:
        exchange.time = parse_time(full_times[0])
    elif named:
        name, day = next(iter(named.items()))
        exchange.time = _time_on(day, record)
        if exchange.time is None:
            exchange.time = parse_time(day)
            doubt = f"`{name}` gives only the day, so the call is taken to be at midnight; give `time` in ISO 8601"
    elif exchange.time is not None:
        doubt = "`time` is before 2020; if it is a duration, rename it and give the call's time in ISO 8601"
    elif unread := unread_time(record):
        doubt = f"`{unread:.40}` is not read as the time; give `time` in ISO 8601 or since the epoch"
    elif _CLOCK.search(prefix):
        doubt = "the time before the JSON is not read; write it in ISO 8601"
    if doubt:
        reading.warn(exchange.file, exchange.line, doubt)


def _time_on(day: str, record: JsonObject) -> float | None:
    """The line's earliest full time on that day, under any name. The day may be that of another zone."""
    noon = (parse_time(day) or 0) + DAY_SECONDS / 2
    times = (calendar_time(value) for value in record.values() if not is_day_only(value))
    return min((time for time in times if time and abs(time - noon) < DAY_SECONDS), default=None)
