"""What the parts of an audit's result share in writing their JSON."""

from datetime import UTC, datetime

from ctxpolicy.core.jsonvalue import JsonObject


def named_fields(result: object, *names: str) -> JsonObject:
    return {name: getattr(result, name) for name in names}


def iso_time(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
