"""What follows from a policy's settings. Drafting fills these in, and the validator holds a policy to them."""

from ctxpolicy.policy.shape import Choice, Mechanism, Policy, Pressure, Topic

ANSWERS: dict[Pressure, tuple[Mechanism, ...]] = {
    "repeated_prefix": ("caching",),
    "tool_definitions": ("tool_search",),
    "tool_results": ("tool_result_clearing", "compaction"),
    "web_results": ("dynamic_filtering", "tool_result_clearing", "compaction"),
    "thinking": ("thinking_clearing", "compaction"),
    "media": ("tool_result_clearing", "compaction"),
    "history": ("compaction",),
}
_WEB_TOOLS = ("web_search_", "web_fetch_")
_BASIC_WEB_TOOLS = ("web_search_20250305", "web_fetch_20250910")
_SERVER_TOOLS = (*_WEB_TOOLS, "code_execution_", "tool_search_")
_CLIENT_TOOLS = ("bash_", "memory_", "text_editor_", "computer_", "browser_")


def mechanisms_in_use(policy: Policy) -> list[Mechanism]:
    filters = any(
        tool["type"].startswith(_WEB_TOOLS) and tool["type"] not in _BASIC_WEB_TOOLS and not tool["direct_only"]
        for tool in policy["request"]["typed_tools"]
    )
    settings: dict[Mechanism, object] = {
        "caching": policy["caching"]["mode"] != "off",
        "tool_search": policy["request"]["deferred_tools"],
        "dynamic_filtering": filters,
        "tool_result_clearing": policy["editing"]["tool_results"],
        "thinking_clearing": policy["editing"]["thinking_turns_kept"],
        "compaction": policy["compaction"],
    }
    return [mechanism for mechanism, setting in settings.items() if setting]


def choices_for(policy: Policy, largest: Pressure | None, sends_markers: bool) -> list[Choice]:
    """An answer to the repeated prefix and to what fills the window most, then each other mechanism in use."""
    in_use = mechanisms_in_use(policy)
    if policy["caching"]["mode"] == "as_sent" and not sends_markers:
        in_use.remove("caching")
    pressures: list[Pressure] = ["repeated_prefix", largest] if largest else ["repeated_prefix"]
    choices: list[Choice] = [
        {"pressure": pressure, "mechanism": next((each for each in ANSWERS[pressure] if each in in_use), "watch")}
        for pressure in pressures
    ]
    for mechanism in in_use:
        if all(choice["mechanism"] != mechanism for choice in choices):
            pressure = next(name for name, answers in ANSWERS.items() if answers[0] == mechanism)
            choices.append({"pressure": pressure, "mechanism": mechanism})
    return choices


def topics_touched(policy: Policy) -> list[Topic]:
    touched: dict[Topic, object] = {
        "headless_automation": policy["boundary"]["managed_by"] == "client",
        "server_tools": has_tool(policy, _SERVER_TOOLS),
        "client_tools": has_tool(policy, _CLIENT_TOOLS),
        "files": policy["request"]["media_items"],
        "data_privacy": policy["retention"]["zero_data_retention"],
    }
    return [topic for topic, setting in touched.items() if setting]


def sources_needed(policy: Policy) -> list[str]:
    messages, compaction = policy["mid_conversation"], policy["compaction"]
    needed = {
        "context-windows": True,
        "token-counting": policy["preflight"]["method"] != "recorded_usage",
        "prompt-caching": policy["caching"]["mode"] != "off",
        "cache-diagnostics": policy["diagnostics"]["enabled"],
        "context-editing": any(policy["editing"].values()),
        "compaction-threshold": compaction and compaction["kind"] == "threshold",
        "compaction-on-demand": compaction and compaction["kind"] == "on_demand",
        "web-search-tool": has_tool(policy, ("web_search_",)),
        "tool-search-tool": policy["request"]["deferred_tools"],
        "message-threads": policy["request"]["thread"],
        "mid-conversation-system-messages": messages["placements"],
        "effort-per-message": messages["per_message_effort"],
        "mid-conversation-effort-example": messages["orchestration"],
    }
    return [source for source, setting in needed.items() if setting]


def has_tool(policy: Policy, families: tuple[str, ...]) -> bool:
    return any(tool["type"].startswith(families) for tool in policy["request"]["typed_tools"])
