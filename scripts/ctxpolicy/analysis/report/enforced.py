"""What a policy has the guard do, and what it only assumes, in words for both reports."""

from ctxpolicy.core.display import money
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.policy import defaults
from ctxpolicy.policy.document import Contents, stated_edits
from ctxpolicy.policy.route_json import route_json, without_defaults
from ctxpolicy.policy.routes import Match, RoutePolicy
from ctxpolicy.policy.shape import KeepAlive, Policy
from ctxpolicy.policy.stated import is_stated, standing_assumptions, stated_bounds, stops_overflow

_DEFAULT_BOUNDS = ("/bounds", "Those not stated are defaults, which stop nothing; state them with the --max options.")
_EDIT_NAMES = {
    "tool_results": "clearing of tool results",
    "thinking_turns_kept": "clearing of thinking",
    "compaction": "compaction",
}


def route_rows(contents: Contents) -> list[JsonObject]:
    return [
        {
            "name": route.name,
            "model": route.model,
            "traffic": _traffic(route.match),
            "markers": ", ".join(route_json(route).get("markers", ["as sent"])),
            "further": "; ".join(_further(route)),
            "origin": "planned" if route in contents.planned else "stated",
        }
        for route in contents.routes
    ]


def not_yet_enforced(policy: Policy) -> str:
    if policy["boundary"]["managed_by"] == "client":
        return "Nothing changes until the settings are saved, for Claude Code in `~/.claude/settings.json`."
    return (
        "Nothing is enforced until the guard or the proxy is in place: "
        '`Anthropic(middleware=[ctxpolicy.Guard("policy.json")])` or `ctxpolicy proxy --policy policy.json`.'
    )


def further_lines(contents: Contents) -> list[str]:
    """All that is enforced beside the routes."""
    main = contents.main
    settings = {
        "Bounds": stated_bounds(main),
        "Retention": without_defaults(main["retention"], defaults.RETENTION),
    }
    lines = [f"{title}: {_listed(section)}." for title, section in settings.items() if section]
    for model, view in contents.views.items():
        if edits := stated_edits(view):
            lines.append(f"Added on {model}: {', '.join(_EDIT_NAMES[name] for name in edits)}.")
    if main["diagnostics"]["enabled"] and is_stated(main, "/diagnostics"):
        lines.append("Cache diagnostics are asked for on every turn.")
    if stops_overflow(main):
        lines.append("A request that does not fit its window is stopped.")
    return lines


def assumptions(contents: Contents) -> list[JsonObject]:
    """Each once, and the default bounds as one. `models` is empty where it holds for them all."""
    holders: dict[tuple[str, str], dict[str, None]] = {}
    for model, view in contents.views.items():
        for entry in standing_assumptions(view):
            is_default_bound = entry["path"].startswith("/bounds/") and entry["reason"].startswith("A default")
            key = _DEFAULT_BOUNDS if is_default_bound else (entry["path"], entry["reason"])
            holders.setdefault(key, {})[model] = None
    return [
        {"path": path, "reason": reason, "models": list(models) if len(models) < len(contents.views) else []}
        for (path, reason), models in holders.items()
    ]


def _traffic(match: Match) -> str:
    if match.name is not None:
        return f"named {match.name}"
    return "all other" if match.tools is None else "by tools and system prompt"


def _further(route: RoutePolicy) -> list[str]:
    strategy, renewal = route.strategy, route.strategy.caching["keep_alive"]
    steps = [
        renewal and _keep_alives(renewal),
        strategy.caching["prewarm"] and "a pre-warm before a fan-out",
        strategy.steady_tools and "a steady order of tools",
        *(f"the repair {name}" for name in strategy.repairs),
    ]
    return [step for step in steps if isinstance(step, str)]


def _keep_alives(renewal: KeepAlive) -> str:
    most = max((rule["max_count"] for rule in renewal["rules"]), default=0)
    budget = money(renewal["max_usd"])
    return f"keep-alives {renewal['interval_seconds']:,} seconds apart, up to {most} a pause for at most {budget}"


def _listed(section: JsonObject) -> str:
    def shown(value: object) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return " and ".join(value) if isinstance(value, list) else str(value)

    return ", ".join(f"{name.replace('_', ' ')} {shown(value)}" for name, value in section.items())
