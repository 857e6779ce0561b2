"""The preflight count, the window ledger and what happens when the window is full."""

from ctxpolicy.core.findings import finding
from ctxpolicy.policy.checks.case import Case, Results
from ctxpolicy.policy.verdict import NamedGap


def preflight(case: Case) -> Results:
    count = case.policy["preflight"]
    if case.facts.model(count["model"], case.provider).id != case.model.id:
        yield finding("policy_preflight_model", "/preflight/model", f"sized for {count['model']}, not {case.model.id}")
    if usage := count["usage"]:
        total = usage["input_tokens"] + usage["cache_read_input_tokens"] + usage["cache_creation_input_tokens"]
        if count["tokens"] < total:
            message = f"uncached, read and written tokens add up to {total:,}, not {count['tokens']:,}"
            yield finding("policy_cached_tokens_excluded", "/preflight/tokens", message)
    elif count["method"] == "recorded_usage":
        yield finding("policy_preflight_missing", "/preflight/usage", "recorded_usage needs the response's counts")
    if count["tokens"] == 0:
        yield finding("policy_preflight_missing", "/preflight/tokens", "no prompt is 0 tokens long")
    if count["method"] != "recorded_usage" and case.ledger.safety_margin == 0:
        message = f"{count['method']} gives an estimate, so it needs a safety margin"
        yield finding("policy_estimate_as_exact", "/ledger/safety_margin", message)
    if count["method"] == "local_estimate" and count["remote_media"]:
        yield NamedGap("preflight", "/preflight/remote_media", "media behind a URL or file id cannot be sized offline")


def ledger(case: Case) -> Results:
    claimed, computed = case.policy["ledger"], case.ledger
    if claimed["window"] != computed.window:
        message = f"the facts give {case.model.id} a window of {computed.window:,} tokens"
        yield finding("policy_window_unverified", "/ledger/window", message)
    by_claimed_window = computed._replace(window=claimed["window"])
    for name, stated in dict(claimed).items():
        if stated != (expected := getattr(by_claimed_window, name)):
            message = "must be null without a window" if expected is None else f"works out as {expected:,}"
            yield finding("policy_ledger_mismatch", f"/ledger/{name}", f"{name} {message}")
    if computed.reserve < (max_tokens := case.policy["request"]["max_tokens"]):
        message = f"{computed.reserve:,} tokens are reserved for replies of up to {max_tokens:,}"
        yield finding("policy_reserve_too_small", "/ledger/reserve", message)
    if computed.margin is not None and computed.margin < 0:
        message = f"{computed.projected:,} projected tokens exceed the window by {-computed.margin:,}"
        yield finding("policy_projected_overflow", "/ledger/projected", message)
    if computed.window is not None and computed.growth > computed.window:
        message = f"one turn would add {computed.growth:,} tokens to a window of {computed.window:,}"
        yield finding("policy_projected_overflow", "/ledger/growth", message)


def media(case: Case) -> Results:
    items, limit = case.policy["request"]["media_items"], case.model.get("max_media")
    if items and not case.model.is_verified("max_media"):
        yield case.model_gap("/request/media_items", "the limit on images and PDF pages")
    elif limit is not None and items > limit:
        message = f"{items:,} images and PDF pages, where {case.model.id} takes {limit:,}"
        yield finding("policy_media_limit", "/request/media_items", message)


def overflow(case: Case) -> Results:
    policy = case.policy
    unhandled = {
        "send": "a request that does not fit would be sent anyway",
        "compact": "" if policy["compaction"] else "the policy has no compaction to fall back on",
        "client": "" if policy["boundary"]["managed_by"] == "client" else "no client manages this application's window",
    }
    if message := unhandled.get(policy["overflow"]["before_sending"]):
        yield finding("policy_overflow_unhandled", "/overflow/before_sending", message)
    if policy["overflow"]["cut_reply"] == "complete":
        message = "a reply that stops with model_context_window_exceeded is incomplete"
        yield finding("policy_overflow_unhandled", "/overflow/cut_reply", message)


CHECKS = (preflight, ledger, media, overflow)
