"""Which of a policy's values a person stated. Only those may block a call, or outlast a new draft.

A view lists every other value under `assumptions`. In format 1, a person states a value by changing it or removing
its entry. In format 2 they put it under `enforce`, and `document` arranges the entries to say the same.
"""

import json
from hashlib import sha256
from typing import Any, Final

from ctxpolicy.core.jsonvalue import JsonObject, pointer_steps
from ctxpolicy.policy import defaults
from ctxpolicy.policy.shape import Assumption, Policy

MISSING: Final = object()
_LONGEST_SHOWN = 16
_HASH_DIGITS = 12


def value_at(policy: Policy | JsonObject, path: str) -> Any:
    """`MISSING` where the JSON Pointer leads nowhere."""
    value: Any = policy if path.startswith("/") else MISSING
    for step in pointer_steps(path):
        if isinstance(value, list):
            value = {str(index): item for index, item in enumerate(value)}
        value = value.get(step, MISSING) if isinstance(value, dict) else MISSING
    return value


def is_within(path: str, section: str) -> bool:
    return f"{path}/".startswith(f"{section}/")


def assumption(policy: Policy, path: str, reason: str) -> Assumption:
    return {"path": path, "reason": reason, "value": sign(value_at(policy, path))}


def standing_assumptions(policy: Policy) -> list[Assumption]:
    """Those whose value nobody has changed."""
    return [entry for entry in policy["assumptions"] if _stands(entry, policy)]


def is_stated(policy: Policy, path: str) -> bool:
    entries = (
        entry for entry in policy["assumptions"] if any(is_within(path, each) for each in _subjects(entry, policy))
    )
    return not any(_stands(entry, policy) for entry in entries)


def stated_bounds(policy: Policy) -> JsonObject:
    return {name: limit for name, limit in policy["bounds"].items() if is_stated(policy, f"/bounds/{name}")}


def stops_overflow(policy: Policy) -> bool:
    return is_stated(policy, "/overflow") or is_stated(policy, "/ledger/safety_margin")


def sign(value: object) -> str:
    """A short value as it is, and a hash of a long one. The order of keys is no change."""
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
    return text if len(text) <= _LONGEST_SHOWN else "#" + sha256(text.encode()).hexdigest()[:_HASH_DIGITS]


def _stands(entry: Assumption, policy: Policy) -> bool:
    value = value_at(policy, entry["path"])
    if value is MISSING:
        return False
    return entry["value"] == sign(value) if "value" in entry else _may_be_as_drafted(entry, value, policy)


# What follows serves only files stored by release 0.1, whose entries have no value. It reads them by what that release
# could have written, and is the one place that goes by the wording of a reason: those texts can no longer change.


def _subjects(entry: Assumption, policy: Policy) -> tuple[str, ...]:
    path = entry["path"]
    if "value" in entry or path != "/continuity":
        return (path,)
    # This entry is in every draft. Each had planned its caching, and copied edits from the log, without saying so.
    was_reduced = any("planned reduction" in each["reason"] for each in policy["assumptions"])
    copied = "/editing/thinking_turns_kept" if was_reduced and not policy["compaction"] else "/editing"
    return path, "/caching", "/diagnostics", copied


def _may_be_as_drafted(entry: Assumption, value: Any, policy: Policy) -> bool:
    path, ledger = entry["path"], policy["ledger"]
    if (name := path.removeprefix("/bounds/")) in defaults.BOUNDS:
        return _may_be_drafted_bound(name, float(value), entry["reason"])
    if path == "/compaction":
        # The user had asked for a planned one. Its entry only says how the client must handle the summary.
        return not entry["reason"].startswith("Planned")
    drafted = {
        "/retention": defaults.RETENTION,
        "/continuity": defaults.CONTINUITY,
        "/overflow": defaults.overflow(policy["boundary"]["managed_by"] == "client"),
        "/ledger/safety_margin": defaults.safety_margin(ledger["window"], ledger["occupancy"], ledger["reserve"]),
    }
    return bool(value == drafted.get(path, value))


def _may_be_drafted_bound(name: str, bound: float, reason: str) -> bool:
    if reason.startswith("A default"):
        return bound == defaults.BOUNDS[name]
    if reason.startswith("Twice the most"):
        # Time and money were doubled first and rounded up after, so only they can be odd.
        step = 1 if name in ("seconds", "usd") else 2
        return bound > defaults.BOUNDS[name] and bound % step == 0
    return True
