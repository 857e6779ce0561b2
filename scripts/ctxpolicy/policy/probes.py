"""Small requests that stand for a policy's traffic, so that `rules` can say what the API would refuse."""

from collections.abc import Iterator
from typing import NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.facts import Facts
from ctxpolicy.policy.shape import Policy, TypedTool
from ctxpolicy.policy.spelling import EDIT_PATHS, context_edits
from ctxpolicy.rules.repair import repair

_SCHEMA = {"type": "object", "properties": {}, "additionalProperties": False}
_TOOL = {"name": "probe", "description": "A tool.", "input_schema": _SCHEMA}


class Probe(NamedTuple):
    """`origins` maps a place in the request to the policy field behind it. `purpose` is the field that needs this
    request, and is empty for the ordinary one."""

    exchange: Exchange
    origins: dict[str, str]
    purpose: str = ""

    def origin(self, path: str) -> str:
        while path and path not in self.origins:
            path = path.rpartition("/")[0]
        return self.purpose or self.origins.get(path, "/target")


def probes(policy: Policy) -> Iterator[Probe]:
    """The ordinary request first, then each special one that the policy has the client send."""
    request, origins = _ordinary(policy)

    def probe(body: JsonObject, purpose: str = "", endpoint: str = "messages") -> Probe:
        target = policy["target"]
        exchange = Exchange(
            model=target["model"],
            provider=target["provider"],
            api_version=target["api_version"],
            betas=tuple(target["betas"]),
            endpoint=endpoint,
            request=body,
        )
        return Probe(exchange, origins, purpose)

    yield probe(request)
    if warming := next((name for name in ("prewarm", "keep_alive") if policy["caching"].get(name)), None):
        yield probe(request | {"max_tokens": 0}, f"/caching/{warming}")
    if policy["compaction"] and policy["compaction"]["kind"] == "on_demand":
        # The application builds this request itself, and can leave out its answer format and forced tool.
        summary = _without(request, "tool_choice", "output_config") | {"compaction": {"type": "summarize"}}
        yield probe(summary, "/compaction")
    if policy["preflight"]["method"] == "count_tokens":
        counted = _without(request, "max_tokens", "diagnostics")
        if policy["preflight"]["remote_media"]:
            image = {"type": "image", "source": {"type": "url", "url": "https://example.com/probe.png"}}
            counted["messages"] = [{"role": "user", "content": [image]}]
        yield probe(counted, "/preflight/method", "count_tokens")


def needed_betas(policy: Policy, facts: Facts) -> list[str]:
    """The policy's betas, then any others that its settings need."""
    needed = list(policy["target"]["betas"])
    for probe in probes(policy):
        needed += repair(probe.exchange, facts, wanted=lambda found: found.code == "beta_missing").exchange.betas or ()
    return list(dict.fromkeys(needed))


def _ordinary(policy: Policy) -> tuple[JsonObject, dict[str, str]]:
    request: JsonObject = {"model": policy["target"]["model"], "max_tokens": policy["request"]["max_tokens"]}
    origins = {
        "/model": "/target/model",
        "/max_tokens": "/request/max_tokens",
        "/thinking": "/request/thinking",
        "/output_config": "/request/effort",
        "/output_config/format": "/request/structured_output",
        "/tool_choice": "/request/tool_choice",
        "/tools": "/request/deferred_tools",
        "/thread": "/request/thread",
        "/diagnostics": "/diagnostics/enabled",
        "/messages": "/mid_conversation",
        "/system": "/caching/breakpoints",
    }
    for add in (_add_settings, _add_tools, _add_messages, _add_markers, _add_edits):
        origins |= add(policy, request)
    return request, origins


def _add_settings(policy: Policy, request: JsonObject) -> dict[str, str]:
    settings = policy["request"]
    if settings["thinking"] != "default":
        budget = {"budget_tokens": settings["thinking_budget"]} if settings["thinking"] == "enabled" else {}
        request["thinking"] = {"type": settings["thinking"], **budget}
    if settings["effort"] != "default":
        request["output_config"] = {"effort": settings["effort"]}
    if settings["structured_output"]:
        request.setdefault("output_config", {})["format"] = {"type": "json_schema", "schema": _SCHEMA}
    if settings["thread"]:
        request["thread"] = {"type": "create"}
    if policy["diagnostics"]["enabled"]:
        request["diagnostics"] = {"previous_message_id": None}
    return {"/thinking/budget_tokens": "/request/thinking_budget"}


def _add_tools(policy: Policy, request: JsonObject) -> dict[str, str]:
    settings = policy["request"]
    request["tools"] = [*map(_typed_tool, settings["typed_tools"]), _TOOL]
    if settings["deferred_tools"]:
        request["tools"].append(_TOOL | {"name": "probe_deferred", "defer_loading": True})
    if settings["tool_choice"] != "auto":
        named = {"name": _TOOL["name"]} if settings["tool_choice"] == "tool" else {}
        request["tool_choice"] = {"type": settings["tool_choice"], **named}
    return {f"/tools/{index}": f"/request/typed_tools/{index}" for index in range(len(settings["typed_tools"]))}


def _typed_tool(tool: TypedTool) -> JsonObject:
    name = {"name": tool["name"]} if tool["name"] else {}
    return {"type": tool["type"], **name, **({"allowed_callers": ["direct"]} if tool["direct_only"] else {})}


def _add_messages(policy: Policy, request: JsonObject) -> dict[str, str]:
    """Each kind of system message in a legal place: which places the policy uses is a check of its own."""
    stated = policy["mid_conversation"]
    removal = {"type": "tool_removal", "tool": {"type": "tool_reference", "name": _TOOL["name"]}}
    kinds: dict[str, JsonObject] = {
        "content": {"content": "Be brief."},
        "per_message_effort": {"content": [], "output_config": {"effort": "low"}},
        "tool_changes": {"content": [removal]},
        "turn_scoped": {"content": "Be brief.", "clear_at": "next_user_message"},
    }
    used = [kind for kind in kinds if stated.get(kind)]
    request["messages"] = [
        {"role": "user", "content": [{"type": "text", "text": "Hello."}]},
        *({"role": "system", **kinds[kind]} for kind in used),
    ]
    return {f"/messages/{index}": f"/mid_conversation/{kind}" for index, kind in enumerate(used, 1)}


def _add_markers(policy: Policy, request: JsonObject) -> dict[str, str]:
    """Slots and lifetimes depend only on the markers' order, so system blocks stand in for the other places."""
    origins = {}
    system = request["system"] = [{"type": "text", "text": "Instructions."}]
    for index, marker in enumerate(policy["caching"]["breakpoints"]):
        if marker["at"] == "automatic":
            holder, path = request, "/cache_control"
        elif marker["at"] == "last_block" and marker["index"] == 0:
            holder, path = request["messages"][0]["content"][0], "/messages/0"
        else:
            holder, path = dict(system[0]), f"/system/{len(system)}"
            system.append(holder)
        holder["cache_control"] = {"type": "ephemeral", "ttl": marker["ttl"]}
        origins[path] = f"/caching/breakpoints/{index}"
    return origins


def _add_edits(policy: Policy, request: JsonObject) -> dict[str, str]:
    if not (edits := context_edits(policy)):
        return {}
    request["context_management"] = {"edits": edits}
    origins = {f"/context_management/edits/{index}": EDIT_PATHS[edit["type"]] for index, edit in enumerate(edits)}
    return origins | {"/context_management": EDIT_PATHS[edits[0]["type"]]}


def _without(request: JsonObject, *names: str) -> JsonObject:
    return {name: value for name, value in request.items() if name not in names}
