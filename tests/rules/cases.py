"""For each rule, a request that breaks it and one that does not."""

import base64
import struct
from datetime import UTC, datetime
from typing import NamedTuple

from ctxpolicy.core.exchange import Exchange
from tests.traffic import MARK, assistant, call, prose, result, text, tool, user

MODEL, NEW, HAIKU = "claude-sonnet-4-6", "claude-opus-5-5", "claude-haiku-4-5"
HOUR = {"type": "ephemeral", "ttl": "1h"}
HELLO = user("Hello")
SEARCH = {"type": "web_search_20250305", "name": "web_search"}
SERVER_CALL = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
SERVER_RESULT = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
SUMMARY = {"type": "compaction", "content": "So far.", "signature": "c2ln"}
COMPACT, CLEAR_THINKING = {"type": "compact_20260112"}, {"type": "clear_thinking_20251015"}
MCP = [{"type": "url", "name": "docs", "url": "https://example.com"}]
SESSION = {"agent": "agent_1", "environment_id": "env_1"}
BUDGET = {"type": "limit", "max_list_cost": {"amount": "500", "currency": "USD"}}


class Case(NamedTuple):
    """`passes` draws neither the code nor any error."""

    code: str
    fails: Exchange
    passes: Exchange


def sent(
    raw=None, /, *, day=None, provider="anthropic", api_version="2023-06-01", betas=None, endpoint="messages", **fields
):
    """A small valid request with `fields` laid over it (`...` removes one), or `raw` as it is."""
    merged = {"model": MODEL, "max_tokens": 2048, "messages": [HELLO], **fields}
    request = {key: value for key, value in merged.items() if value is not ...} if raw is None else raw
    return Exchange(
        request=request,
        model=request["model"] if isinstance(request.get("model"), str) else MODEL,
        time=day and datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp(),
        provider=provider,
        api_version=api_version,
        betas=None if betas is None else tuple(betas),
        endpoint=endpoint,
    )


def said(*messages, **fields):
    return sent(messages=list(messages), **fields)


def case(code, wrong, right=None, **shared):
    """Two sets of fields, each laid over those that both share."""
    return Case(code, sent(**shared | wrong), sent(**shared | (right or {})))


def png(width=8, height=8, media_type="image/png", prefix=""):
    data = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(8) + struct.pack(">II", width, height) + b"IEND").decode()
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": prefix + data}}


def pdf(trailer):
    data = base64.b64encode(b"%PDF-1.7\ntrailer << " + trailer + b" >>\n%%EOF").decode()
    return {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": data}}


def document(cited):
    return {
        "type": "document",
        "source": {"type": "text", "media_type": "text/plain", "data": "Hi"},
        "citations": {"enabled": cited},
    }


def closed(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def formatted(schema):
    return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}


def edits(*listed):
    return {"context_management": {"edits": list(listed)}}


def marked(*controls):
    return {"system": [text(f"Part {number}", cache_control=control) for number, control in enumerate(controls)]}


def budget(tokens):
    return {"thinking": {"type": "enabled", "budget_tokens": tokens}}


def system(content="Be brief.", **fields):
    return {"role": "system", "content": content, **fields}


def after_call(*content):
    return said(HELLO, assistant(call()), user(*content), tools=[tool()])


STRING = {"type": "string"}
TARGET = [
    case("coverage_gap", {"model": "claude-next"}),
    case("coverage_gap", {"api_version": "2030-01-01"}),
    case("model_retired", {"day": "2027-01-23"}, {"day": "2027-01-22"}, model="claude-opus-4-5"),
    case("model_deprecated", {"model": "claude-opus-4-5"}),
    case("model_id_foreign", {"model": HAIKU}, {"model": f"{HAIKU}@20251001"}, provider="vertex"),
    case(
        "model_needs_profile", {"model": f"anthropic.{MODEL}"}, {"model": f"us.anthropic.{MODEL}"}, provider="bedrock"
    ),
    case("api_version_refused", {"api_version": "2026-10-21"}, provider="bedrock"),
    case(
        "api_version_refused",
        {"anthropic_version": "2023-06-01"},
        {"anthropic_version": "bedrock-2023-05-31"},
        provider="bedrock",
    ),
    case("beta_missing", {"betas": []}, {"betas": ["compact-2026-01-12"]}, **edits(COMPACT)),
    case("beta_unknown", {"betas": ["made-up"]}),
    case("beta_outdated", {"betas": ["context-1m-2025-08-07"]}),
    case("model_lacks_feature", {"model": HAIKU}, **edits(COMPACT)),
    case("model_lacks_feature", {"speed": "fast"}),
    case("platform_lacks_feature", {"provider": "bedrock"}, cache_control=MARK, model=HAIKU),
    case("platform_lacks_feature", {"provider": "bedrock"}, tools=[SEARCH]),
    case("count_unsupported", {"endpoint": "count_tokens", "max_tokens": ...}, tools=[SEARCH]),
    case("batch_unsupported", {"stream": True}, endpoint="batch"),
    case("fallback_invalid", {"fallbacks": [{"model": NEW}]}, {"fallbacks": [{"model": "claude-opus-5"}]}, model=NEW),
]
SHAPE = [
    case("field_missing", {"max_tokens": ...}),
    case("field_wrong_type", {"max_tokens": True}),
    case("field_wrong_type", {"system": None}),
    case("field_not_allowed", {"messages": [HELLO | {"cache_control": MARK}]}),
    case("field_not_allowed", {"tools": [{"name": "a", "parameters": closed()}]}),
    case("field_unknown", {"invented_next_year": 1}),
    case("value_not_allowed", {"messages": [{"role": "tool", "content": "Hi"}]}),
    case("value_not_allowed", {"messages": [user({"type": "image_url"})]}),
    case("value_unknown", {"tools": [{"type": "teleport_20300101"}]}),
    case("value_out_of_range", {"temperature": 1.5}, {"temperature": 0.5}),
]
SETTINGS = [
    case("too_many_cache_markers", {"cache_control": MARK}, **marked(*[MARK] * 4)),
    case("cache_marker_not_allowed", {"tools": [tool(), tool("b", defer_loading=True, cache_control=MARK)]}),
    case("cache_ttl_order", marked(MARK, HOUR), marked(HOUR, MARK)),
    case(
        "cache_ttl_conflict",
        {"cache_control": HOUR},
        {"cache_control": MARK},
        messages=[user(text(cache_control=MARK, words="Hi"))],
    ),
    case("prewarm_conflict", {"stream": True}, max_tokens=0),
    case("prewarm_conflict", formatted(closed()), max_tokens=0),
    case("thinking_mode_unsupported", {"model": NEW}, **budget(1024)),
    case("thinking_mode_unsupported", {"model": "claude-sonnet-5-5"}, thinking={"type": "disabled"}),
    case("thinking_mode_unsupported", {"model": HAIKU}, thinking={"type": "adaptive"}),
    case("thinking_budget_invalid", budget(1023), budget(1024)),
    case("thinking_budget_invalid", {"betas": []}, {"betas": ["interleaved-thinking-2025-05-14"]}, **budget(4096)),
    case("thinking_with_forced_tool", budget(1024), tools=[tool()], tool_choice={"type": "any"}),
    case("effort_unsupported", {}, {"model": NEW}, output_config={"effort": "xhigh"}),
    case(
        "effort_needs_thinking",
        {"thinking": {"type": "disabled"}},
        model="claude-opus-5",
        output_config={"effort": "max"},
    ),
    case("sampling_not_allowed", {"temperature": 0}, {"temperature": 1}, model=NEW),
    case("sampling_not_allowed", {"api_version": "2026-10-21"}, temperature=1),
    case("sampling_not_allowed", {"top_p": 0.5}, temperature=0.5),
    case("max_tokens_too_high", {"max_tokens": 128_001}, {"max_tokens": 128_000}),
    case("stop_sequence_blank", {"stop_sequences": ["\n", "END"]}, {"stop_sequences": ["END"]}),
    case("prefill_not_allowed", {}, {"model": HAIKU}, messages=[HELLO, assistant("It is")]),
    Case("prefill_not_allowed", said(HELLO, assistant("It")), said(HELLO, assistant(SERVER_CALL), tools=[SEARCH])),
    case("prefill_trailing_space", {"messages": [HELLO, assistant("It is ")]}, model=HAIKU),
    case(
        "output_format_moved",
        {"output_format": {"type": "json_schema", "schema": closed()}},
        formatted(closed()),
        betas=[],
    ),
    case("context_edit_invalid", edits(COMPACT, CLEAR_THINKING), edits(CLEAR_THINKING, COMPACT), model=NEW),
    case("context_edit_invalid", {}, {"model": NEW}, **edits(CLEAR_THINKING)),
    case(
        "compaction_trigger_too_low",
        edits(COMPACT | {"trigger": {"type": "input_tokens", "value": 49_999}}),
        edits(COMPACT),
    ),
    case("compaction_conflict", {"stop_sequences": ["END"]}, compaction={"type": "summarize"}),
    case("compaction_conflict", edits(COMPACT), messages=[assistant(SUMMARY), HELLO]),
    case(
        "thread_conflict",
        {"system": "Hi"},
        messages=[user(result())],
        thread={"type": "continue", "previous_message_id": "m"},
    ),
]
TOOLS = [
    case("tool_name_invalid", {"tools": [tool("a.b")]}, {"tools": [tool("a-b")]}),
    case("tool_name_repeated", {"tools": [tool(), tool()]}),
    case("tool_version_unsupported", {"tools": [{"type": "text_editor_20250124", "name": "str_replace_editor"}]}),
    case("tool_version_outdated", {"tools": [{"type": "code_execution_20250522", "name": "code_execution"}]}),
    case(
        "tool_setting_invalid", {"tools": [SEARCH | {"allowed_domains": ["https://example.com"]}]}, {"tools": [SEARCH]}
    ),
    Case("tool_missing", after_call(result(status="running")), after_call(result(status="completed"))),
    case(
        "all_tools_deferred", {"tools": [tool(defer_loading=True)]}, {"tools": [tool(), tool("b", defer_loading=True)]}
    ),
    Case(
        "tool_reference_unresolved",
        *(after_call(result(content=[{"type": "tool_reference", "tool_name": name}])) for name in ("gone", "search")),
    ),
    case("forced_tool_unsupported", {"model": NEW}, tools=[tool()], tool_choice={"type": "any"}),
    case(
        "tool_choice_invalid",
        {"tools": [tool("other")]},
        {"tools": [tool()]},
        tool_choice={"type": "tool", "name": "search"},
    ),
    case("mcp_server_mismatch", {}, {"mcp_servers": MCP}, tools=[{"type": "mcp_toolset", "mcp_server_name": "docs"}]),
    case("tool_schema_invalid", {"tools": [tool(input_schema={"type": "object", "anyOf": []})]}),
    case("tool_schema_invalid", {"tools": [tool(input_schema=closed(a={"type": "str"}))]}),
    case(
        "tool_example_invalid",
        *({"tools": [tool(input_schema=closed(a=STRING), input_examples=[{"a": a}])]} for a in (1, "x")),
    ),
    case("strict_schema_open", formatted({"type": "object"}), formatted(closed())),
    case(
        "strict_schema_unsupported",
        formatted(closed(a={"type": "integer", "minimum": 1})),
        formatted(closed(minimum=STRING)),
    ),
    case("strict_schema_unsupported", formatted(closed(a={"$ref": "#"}))),
    Case(
        "strict_schema_unsupported",
        sent(model="claude-opus-5-6", **formatted(closed(a={"type": "string", "nullable": True}))),
        sent(model=NEW, **formatted(closed(a={"type": "string", "nullable": True}))),
    ),
    Case("pdf_encrypted", said(user(pdf(b"/Encrypt 5 0 R"))), said(user(pdf(b"/Size 1")))),
    case(
        "strict_limit_exceeded",
        *({"tools": [tool(f"t{n}", strict=True, input_schema=closed()) for n in range(k)]} for k in (21, 20)),
    ),
]
HISTORY = [
    Case("content_empty", said(user(text(""), text("Hi"))), said(HELLO, assistant(""))),
    Case("content_empty", said(HELLO, assistant("Hi"), user("")), said(HELLO)),
    case("content_empty", {}, {"thread": {"type": "continue", "previous_message_id": "m"}}, messages=[]),
    *(
        case("prefill_not_allowed", {}, token, model=NEW, messages=[HELLO, assistant("It is")])
        for token in ({"resumption": {"type": "enabled", "token": "t"}}, {"fallback_credit_token": "t"})
    ),
    Case("text_not_unicode", said(user("\ud83d")), said(user("\U0001f600"))),
    Case("block_wrong_role", said(HELLO, assistant(png()), HELLO), said(user(png()))),
    Case(
        "thinking_unsigned",
        *(said(HELLO, assistant(THOUGHT | {"signature": s}, text("Hi")), HELLO) for s in ("", "c2ln")),
    ),
    Case("tool_result_invalid", after_call(result(is_error=True, content="")), after_call(result(is_error=True))),
    Case("citations_conflict", said(user(document(True), document(False))), said(user(document(True), document(True)))),
    Case("tool_id_invalid", *(said(HELLO, assistant(call(name)), user(result(name))) for name in ("a:1", "a_1"))),
    Case("tool_result_orphaned", said(user(result(), text("Hi"))), after_call(result())),
    Case(
        "tool_result_orphaned",
        after_call(result(), result()),
        said(
            *(
                HELLO,
                assistant(call()),
                user(result(status="running")),
                assistant("Waiting."),
                user(result(status="completed")),
            ),
            model=NEW,
            tools=[tool(), {"type": "wait_20261101", "name": "wait"}],
        ),
    ),
    Case("tool_call_unanswered", after_call("Never mind."), after_call(result())),
    Case(
        "tool_call_unanswered",
        *(
            said(HELLO, assistant(call("a"), call("b")), *ends)
            for ends in ([user(result("a"))], [user(result("a")), user(result("b"))])
        ),
    ),
    Case("tool_result_not_first", after_call(text("Here:"), result()), after_call(result(), text("There."))),
    Case(
        "server_result_orphaned",
        *(said(HELLO, assistant(*b, text("So.")), HELLO) for b in ([SERVER_RESULT], [SERVER_CALL, SERVER_RESULT])),
    ),
    Case("server_call_unanswered", said(HELLO, assistant(SERVER_CALL), HELLO), said(HELLO, assistant(SERVER_CALL))),
    Case("system_message_misplaced", said(system(), HELLO, model=NEW), said(HELLO, system(), model=NEW)),
    Case(
        "system_message_misplaced",
        *(
            said(HELLO, assistant(call()), *ends, model=NEW)
            for ends in ([system(), user(result())], [user(result()), system()])
        ),
    ),
    Case(
        "system_message_invalid",
        said(HELLO, system(clear_at="next_user_message", output_config={"effort": "low"}), model=NEW),
        said(HELLO, system([], output_config={"effort": "low"}), model=NEW),
    ),
    Case("compaction_block_invalid", said(HELLO, assistant(SUMMARY), HELLO), said(assistant(SUMMARY), HELLO)),
    Case("media_invalid", said(user(png(media_type="image/gif"))), said(user(png()))),
    Case("media_invalid", said(user(png(prefix="data:image/png;base64,"))), said(user(png()))),
    Case("media_too_large", said(user(png(8001))), said(user(png(8000)))),
    Case("media_too_many", *(said(user(*[png()] * count), model=HAIKU) for count in (101, 100))),
    case(
        "request_too_large",
        {"provider": "vertex"},
        tools=[tool(description=" " * 32_000_000)],
        endpoint="count_tokens",
        max_tokens=...,
    ),
    case("prompt_too_long", {"model": HAIKU}, system=prose(30_000)),
    case("window_may_overflow", {"max_tokens": 64_000}, model=HAIKU, system=prose(14_000)),
]
AGENTS = [
    Case(
        "agent_request_invalid",
        *(sent({"path_prefix": p}, endpoint="/v1/memory_stores/m/memories") for p in ("/a", "/a/")),
    ),
    Case(
        "agent_update_unversioned",
        *(sent(raw, endpoint="/v1/agents/a") for raw in ({"name": "a"}, {"name": "a", "version": 2})),
    ),
    Case("agent_budget_missing", sent(SESSION), sent(SESSION | {"budget": BUDGET})),
    Case(
        "agent_secret_in_prompt",
        *(sent({"name": "a", "model": NEW, "system": s}) for s in ("Use ghp_" + "x" * 36, "Hi")),
    ),
]
CASES = TARGET + SHAPE + SETTINGS + TOOLS + HISTORY + AGENTS
