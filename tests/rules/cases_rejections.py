"""Cases for nested markers, server tools, async tools and fallbacks."""

from tests.rules.cases import (
    HELLO,
    NEW,
    SEARCH,
    SERVER_CALL,
    SERVER_RESULT,
    SUMMARY,
    Case,
    after_call,
    case,
    said,
    system,
)
from tests.traffic import MARK, assistant, call, result, text, tool, user

WAIT = {"type": "wait_20261101", "name": "wait"}
FILTERING = {"type": "web_search_20260209", "name": "web_search"}
RUNNING = [HELLO, assistant(call()), user(result(status="running"))]
ENDED = [*RUNNING, assistant("Waiting."), user(result())]
ASYNC = {"model": NEW, "tools": [tool(), WAIT]}
MARKED = text("Done.", cache_control=MARK)
CODE_CALL = {"type": "server_tool_use", "id": "srvtoolu_0", "name": "code_execution", "input": {}}
FROM_CODE = {"caller": {"type": "code_execution_20260120", "tool_id": "srvtoolu_0"}}
PAUSED_CODE = [HELLO, assistant(CODE_CALL, call(), SERVER_CALL | FROM_CODE, SERVER_RESULT | FROM_CODE), user(result())]
REFERENCE = {"type": "tool_reference", "tool_name": "search"}


def code_tool(version):
    return {"type": f"code_execution_{version}", "name": "code_execution"}


def searched(call_id="srvtoolu_1", encrypted="c2ln"):
    page = {"type": "web_search_result", "url": "https://example.com", "title": "A", "encrypted_content": encrypted}
    found = SERVER_RESULT | {"tool_use_id": call_id, "content": [page]}
    return {"messages": [HELLO, assistant(SERVER_CALL | {"id": call_id}, found, text("So.")), HELLO]}


def answered(name="search", **fields):
    return {"messages": [HELLO, assistant(call() | {"name": name}), user(result(**fields))]}


def fetching_from(name):
    sources = {"client_tool_results": {"type": "only", "tools": [{"type": "tool_reference", "name": name}]}}
    return {"tools": [tool(), {"type": "web_fetch_20260318", "name": "web_fetch", "url_sources": sources}]}


def fallback(**fields):
    return {"fallbacks": [{"model": "claude-opus-5", **fields}]}


MARKERS = [
    Case(
        "cache_marker_nested",
        after_call(result(content=[MARKED, text("More.")])),
        after_call(result(content=[text("Done."), text("More.")], cache_control=MARK)),
    ),
    Case("cache_marker_nested", after_call(result(content=[MARKED], cache_control=MARK)), after_call(result())),
    case("prewarm_conflict", {"max_tokens": 0}, compaction={"type": "summarize"}),
]
SERVER = [
    case("tool_reference_unresolved", fetching_from("gone"), fetching_from("search")),
    case("server_tool_conflict", *({"tools": [FILTERING, code_tool(day)]} for day in (20250825, 20260120))),
    case("server_tool_conflict", *({"tools": [web, tool("code_execution")]} for web in (FILTERING, SEARCH))),
    case(
        "server_tool_conflict",
        *({"tools": [FILTERING | callers, code_tool(20250522)]} for callers in ({}, {"allowed_callers": ["direct"]})),
    ),
    case("field_missing", {}, {"container": "container_1"}, messages=PAUSED_CODE, tools=[FILTERING, tool()]),
    case("tool_missing", {}, {"tools": [code_tool(20260120)]}, container="container_1"),
    case("history_not_replayable", {"provider": "bedrock"}, {"provider": "vertex"}, **searched()),
    case("history_not_replayable", searched(call_id="call_1"), searched(call_id="srvtoolu_vrtx_1")),
    case("history_not_replayable", searched(encrypted=""), searched()),
]
ASYNC_CALLS = [
    case("value_out_of_range", *({"tools": [WAIT | {"max_wait_seconds": n}]} for n in (86_401, 86_400)), model=NEW),
    case("value_out_of_range", *({"tools": [WAIT | {"max_wait_seconds": n}]} for n in (0, 1)), model=NEW),
    case("tool_setting_invalid", {"tools": [tool(), WAIT | {"defer_loading": True}]}, **ASYNC),
    case("compaction_conflict", {"messages": ENDED}, answered(), compaction={"type": "summarize"}, **ASYNC),
    case("tool_missing", {"tools": [WAIT]}, messages=ENDED, **ASYNC),
    case("async_call_invalid", {"messages": [*ENDED, assistant("So."), user(result())]}, {"messages": ENDED}, **ASYNC),
    case("async_call_invalid", answered("wait", status="running"), answered("wait"), **ASYNC),
    case("async_call_invalid", answered(status="running", content=[REFERENCE]), answered(content=[REFERENCE]), **ASYNC),
    case("tool_result_invalid", answered(status="failed", content=""), answered(status="failed"), **ASYNC),
    case("batch_unsupported", {"endpoint": "batch"}, tools=[tool()], **answered(status="completed")),
    case("fallback_invalid", {"tools": [WAIT]}, model="claude-opus-4-8", fallbacks=[{"model": "claude-opus-4-7"}]),
    case(
        "tool_setting_invalid",
        *(
            {"tools": [*wait, {"type": "advisor_20260301", "name": "advisor", "model": "claude-opus-4-7"}]}
            for wait in ([WAIT], [])
        ),
        model="claude-opus-4-8",
    ),
]
SETTINGS = [
    case("thread_conflict", {"messages": [assistant(SUMMARY), HELLO]}, thread={"type": "create"}),
    case("fallback_invalid", fallback(), model=NEW, fallback_credit_token="token"),
    case("fallback_invalid", fallback(max_tokens=128_001), fallback(max_tokens=128_000), model=NEW),
    case(
        "fallback_invalid",
        fallback(thinking={"type": "enabled", "budget_tokens": 1024}),
        fallback(thinking={"type": "adaptive"}),
        model=NEW,
    ),
    case("thread_conflict", {"tools": None}, thread={"type": "continue", "previous_message_id": "m"}),
    *(
        Case(
            "model_lacks_feature",
            *(
                said(HELLO, system([], output_config={"effort": "low"}), model=model, provider=provider)
                for provider in ("bedrock", "anthropic")
            ),
        )
        for model in ("claude-sonnet-5-5", "claude-haiku-5-5")
    ),
]
CASES = MARKERS + SERVER + ASYNC_CALLS + SETTINGS
