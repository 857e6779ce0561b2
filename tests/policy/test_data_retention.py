"""Expected values are from "API and data retention" of 2026-11-13, and "Server tools" for `allowed_callers`."""

import json
from datetime import date
from typing import get_args

import pytest
from anthropic.types.beta import BetaContentBlockParam, BetaOutputConfigParam, BetaToolUnionParam
from anthropic.types.beta.message_create_params import MessageCreateParamsStreaming
from hypothesis import given
from hypothesis import strategies as st
from typing_extensions import get_type_hints, is_typeddict

from ctxpolicy.facts import load_facts
from ctxpolicy.policy.data_retention import judge
from ctxpolicy.request.features import Feature, features_of

MODEL = "claude-opus-5-5"
NO, UNKNOWN = "retention_not_eligible", "retention_unknown"
TEXT = {"type": "text", "text": "Hello"}
UPLOADED = {"type": "image", "source": {"type": "file", "file_id": "file_1"}}
CUSTOM = {"name": "lookup", "input_schema": {"type": "object"}}
MARKER = {"type": "ephemeral"}
FILTERING = [f"web_search_{day}" for day in (20260209, 20260318)]
FILTERING += [f"web_fetch_{day}" for day in (20260209, 20260309, 20260318)]
COVERED = [f"claude-{family}-{version}" for family in ("fable", "mythos") for version in ("5", "5-1", "5-2")]


def saying(*blocks, role="user"):
    return {"messages": [{"role": "user", "content": "Hello"}, {"role": role, "content": list(blocks)}]}


def with_tool(kind, **options):
    return {"tools": [CUSTOM, {"type": kind, **options}]}


def result(*blocks):
    return {"type": "tool_result", "tool_use_id": "toolu_1", "content": list(blocks)}


def adding(tool):
    return {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": tool}}


def verdicts(facts, request, model=MODEL, provider="anthropic", endpoint="messages", day=None):
    return [(each.code, each.path) for each in judge(features_of(request, endpoint), model, provider, facts, day)]


def message_of(facts, request, model=MODEL, provider="anthropic"):
    [found] = judge(features_of(request), model, provider, facts)
    return found.message


@pytest.fixture
def contract(tmp_path):
    def load(**tables):
        path = tmp_path / "contract.json"
        path.write_text(json.dumps({"source": "our contract", "checked": "2026-12-01", **tables}))
        return load_facts(path, date(2027, 1, 1))

    return load


def test_a_plain_request_is_the_messages_api_and_nothing_else(facts):
    call = {"type": "tool_use", "id": "toolu_1", "name": "lookup", "input": {"source": {"type": "file"}}}
    image = {"type": "image", "source": {"type": "base64", "data": "AA=="}}
    request = saying(TEXT, call, result(TEXT, image), {"type": "thinking"}, {"type": "redacted_thinking"}) | {
        "model": MODEL,
        "max_tokens": 100,
        "system": "Be brief.",
        "tools": [CUSTOM, CUSTOM | {"type": "custom", "allowed_callers": ["direct"], "strict": False}],
        "tool_choice": {"type": "auto"},
        "temperature": 1,
        "top_k": 5,
        "top_p": 0.9,
        "stream": True,
        "stop_sequences": ["END"],
        "metadata": {"user_id": "u"},
        "service_tier": "auto",
        "anthropic_version": "bedrock-2023-05-31",
        "anthropic_beta": ["a-beta"],
    }
    assert list(features_of(request)) == [Feature("endpoint:messages", "")]
    assert verdicts(facts, request) == []


@pytest.mark.parametrize(
    "unset",
    [
        {"thread": None},
        {"thread": False},
        {"mcp_servers": []},
        {"resumption": {"type": "disabled"}},
        {"output_config": {"task_budget": None}},
    ],
)
def test_a_feature_that_is_turned_off_is_not_used(unset):
    assert list(features_of(unset | {"speed": "fast"}))[1:] == [("field:speed", "/speed")]


@pytest.mark.parametrize(
    ("request_", "name", "path"),
    [
        ({"cache_control": MARKER}, "field:cache_control", "/cache_control"),
        ({"system": [TEXT | {"cache_control": MARKER}]}, "field:cache_control", "/system/0/cache_control"),
        ({"tools": [CUSTOM | {"cache_control": MARKER}]}, "field:cache_control", "/tools/0/cache_control"),
        (saying(TEXT | {"cache_control": MARKER}), "field:cache_control", "/messages/1/content/0/cache_control"),
        (saying(TEXT | {"citations": [{}]}), "field:citations", "/messages/1/content/0/citations"),
        ({"diagnostics": {}}, "field:diagnostics", "/diagnostics"),
        ({"thinking": {"type": "disabled"}}, "field:thinking", "/thinking"),
        ({"inference_geo": "us"}, "field:inference_geo", "/inference_geo"),
        ({"speed": "fast"}, "field:speed", "/speed"),
        ({"output_config": {"effort": "low"}}, "field:effort", "/output_config/effort"),
        ({"output_config": {"format": {}}}, "field:format", "/output_config/format"),
        ({"output_format": {}}, "field:output_format", "/output_format"),
        ({"tools": [CUSTOM | {"strict": True}]}, "field:strict", "/tools/0/strict"),
        ({"tools": [{"defer_loading": True}]}, "field:defer_loading", "/tools/0/defer_loading"),
        ({"tools": [{"eager_input_streaming": 1}]}, "field:eager_input_streaming", "/tools/0/eager_input_streaming"),
        *(
            ({"context_management": {"edits": [{"type": kind}]}}, f"edit:{kind}", "/context_management/edits/0")
            for kind in ("clear_tool_uses_20250919", "clear_thinking_20251015", "compact_20260112")
        ),
        (saying({"type": "compaction", "content": "So far"}), "block:compaction", "/messages/1/content/0"),
        (saying({"type": "document", "source": {"type": "text"}}), "block:document", "/messages/1/content/0"),
        (saying({"type": "document", "source": {"type": "url"}}), "source:url", "/messages/1/content/0/source"),
        (saying({"type": "search_result", "source": "a.example"}), "block:search_result", "/messages/1/content/0"),
        (saying(TEXT, role="system"), "role:system", "/messages/1"),
        (saying(adding(CUSTOM), role="system"), "block:tool_addition", "/messages/1/content/0"),
        (
            saying({"type": "tool_addition", "tool": {"type": "tool_reference"}}),
            "addition:tool_reference",
            "/messages/1/content/0/tool",
        ),
        (with_tool("advisor_20260301", model="claude-opus-5"), "model:claude-opus-5", "/tools/1/model"),
        *(
            (with_tool(kind), f"tool:{kind}", "/tools/1")
            for kind in (
                *("bash_20250124", "text_editor_20250728", "memory_20250818", "computer_20251124"),
                *("browser_toolset_20260801", "tool_search_tool_bm25_20251119"),
                *("web_search_20250305", "web_fetch_20250910"),
            )
        ),
        *(
            (with_tool(kind, allowed_callers=["direct"]), f"tool:{kind}+direct", "/tools/1")
            for kind in (*FILTERING, "web_search_20250305")
        ),
    ],
)
def test_an_eligible_feature_is_named_and_passes(facts, request_, name, path):
    assert Feature(name, path) in features_of(request_)
    assert verdicts(facts, request_) == []


@pytest.mark.parametrize(
    ("request_", "paths"),
    [
        *((with_tool(f"code_execution_{day}"), ["/tools/1"]) for day in (20250522, 20250825, 20260120, 20260521)),
        (with_tool("code_execution_20260521", allowed_callers=["direct"]), ["/tools/1"]),
        *((with_tool(kind), ["/tools/1"]) for kind in FILTERING),
        (
            with_tool("web_search_20260209", allowed_callers=["direct", "code_execution_20260120"]),
            ["/tools/1", "/tools/1/allowed_callers"],
        ),
        (with_tool("web_search_20250305", allowed_callers=["code_execution_20260521"]), ["/tools/1/allowed_callers"]),
        (with_tool("custom", allowed_callers=["code_execution_20250825"]), ["/tools/1/allowed_callers"]),
        ({"container": "container_1"}, ["/container"]),
        ({"container": {"skills": [{"skill_id": "pdf"}]}}, ["/container", "/container/skills"]),
        ({"mcp_servers": [{"type": "url"}]} | with_tool("mcp_toolset"), ["/mcp_servers", "/tools/1"]),
        ({"thread": {"type": "create"}}, ["/thread"]),
        (with_tool("advisor_20260301", model="claude-fable-5-2"), ["/tools/1/model"]),
        (saying({"type": "container_upload", "file_id": "file_1"}), ["/messages/1/content/0"]),
        (saying(TEXT, UPLOADED, UPLOADED), ["/messages/1/content/1/source"]),
        (saying("stray", UPLOADED), ["/messages/1/content/1/source"]),
        ({"messages": [None, {"content": [UPLOADED]}]}, ["/messages/1/content/0/source"]),
        (saying(result(TEXT, UPLOADED, UPLOADED)), ["/messages/1/content/0/content/1/source"]),
        (
            saying(result({"type": "document", "source": {"type": "content", "content": [UPLOADED]}})),
            ["/messages/1/content/0/content/0/source/content/0/source"],
        ),
        (
            saying({"type": "web_fetch_tool_result", "content": {"content": UPLOADED | {"type": "document"}}}),
            ["/messages/1/content/0/content/content/source"],
        ),
        (saying(adding({"type": "web_fetch_20260318"}), role="system"), ["/messages/1/content/0/tool/definition"]),
        (saying({"type": "tool_addition", "tool": {"type": "mcp_toolset_reference"}}), ["/messages/1/content/0/tool"]),
        (
            saying({"type": "compaction", "tool_changes": [adding({"type": "code_execution_20260521"})]}),
            ["/messages/1/content/0/tool_changes/0/tool/definition"],
        ),
    ],
)
def test_an_ineligible_feature_is_an_error_at_its_first_use(facts, request_, paths):
    assert verdicts(facts, request_) == [(NO, path) for path in paths]


@pytest.mark.parametrize(
    ("request_", "path"),
    [
        ({"new_field": 0}, "/new_field"),
        ({"output_config": {"new_setting": 1}}, "/output_config/new_setting"),
        ({"output_config": "low"}, "/output_config"),
        ({"resumption": {"type": "enabled"}}, "/resumption"),
        ({"compaction": {"type": "summarize"}}, "/compaction"),
        ({"context_management": {"edits": [{"type": "compact_20270101"}]}}, "/context_management/edits/0"),
        (with_tool("web_search_20270101", allowed_callers=["direct"]), "/tools/1"),
        (with_tool("custom", allowed_callers=["sandbox"]), "/tools/1/allowed_callers"),
        (with_tool("advisor_20260301", model="claude-next"), "/tools/1/model"),
        (saying({"type": "video"}), "/messages/1/content/0"),
        (saying(result({"type": "video"})), "/messages/1/content/0/content/0"),
        (saying({"type": "image", "source": {"type": "bucket"}}), "/messages/1/content/0/source"),
        (saying({"type": "compaction", "signature": "c2ln"}), "/messages/1/content/0"),
        (saying({"type": "mcp_tool_use"}), "/messages/1/content/0"),
    ],
)
def test_what_the_page_does_not_settle_is_a_gap(facts, request_, path):
    assert verdicts(facts, request_) == [(UNKNOWN, path)]


def test_each_fallback_is_judged_with_its_settings(facts, contract):
    chain = {"fallbacks": [{"model": "claude-opus-4-8", "new_field": 1}, {"model": "claude-fable-5"}]}
    of_entries = [(UNKNOWN, "/fallbacks/0/new_field"), (NO, "/fallbacks/1/model")]
    assert verdicts(facts, chain) == [(UNKNOWN, "/fallbacks"), *of_entries]
    allowed = contract(data_retention={"field:fallbacks": {"eligible": "yes"}})
    assert verdicts(allowed, chain) == of_entries
    assert verdicts(allowed, {"fallbacks": "default"}) == [(UNKNOWN, "/fallbacks")]
    assert "list the fallback models" in message_of(allowed, {"fallbacks": "default"})


@pytest.mark.parametrize(("endpoint", "codes"), [("count_tokens", []), ("batch", [NO]), ("sessions", [UNKNOWN])])
def test_endpoints(facts, endpoint, codes):
    assert verdicts(facts, {}, endpoint=endpoint) == [(code, "") for code in codes]


def test_only_covered_models_are_refused_and_every_shipped_model_is_settled(facts):
    refused = {model: found for model in facts.model_ids if (found := verdicts(facts, {}, model))}
    # Opus 5.6 is newer than the page; the API guide in Claude Code 2.1.358 names it.
    assert refused == {model: [(NO, "/model")] for model in (*COVERED, "claude-opus-5-6")}


def test_a_model_is_judged_under_any_spelling(facts):
    assert verdicts(facts, {}, "claude-haiku-4-5-20251001") == []
    assert verdicts(facts, {}, "us.anthropic.claude-fable-5", "bedrock") == [(UNKNOWN, ""), (NO, "/model")]


def test_a_new_model_is_a_gap_even_with_other_facts(facts, contract):
    assert verdicts(facts, {}, "claude-next") == [(UNKNOWN, "/model")]
    sized = contract(models={"claude-next": {"window": 1000}})
    assert verdicts(sized, {}, "claude-next") == [(UNKNOWN, "/model")]


def test_platforms(facts):
    unsettled = {each: found for each in facts.providers if (found := verdicts(facts, {}, provider=each))}
    assert unsettled == {each: [(UNKNOWN, "")] for each in ("bedrock", "bedrock-mantle", "vertex", "foundry")}


def test_messages_name_the_feature_the_source_and_the_way_out(facts):
    assert message_of(facts, with_tool("web_search_20260209")) == (
        "tool:web_search_20260209 (with dynamic filtering) is not eligible for zero data retention "
        '(api-and-data-retention, 2026-11-13); set allowed_callers to ["direct"].'
    )
    assert message_of(facts, {"new_field": 1}) == (
        "The facts do not say whether field:new_field is eligible for zero data retention."
    )
    assert "thread=False" in message_of(facts, {"thread": {"type": "create"}})
    assert "that provider's terms" in message_of(facts, {}, provider="vertex")
    covered = message_of(facts, {}, "claude-fable-5")
    assert covered.startswith("model:claude-fable-5 is not eligible")
    assert "needs_retention" in covered
    doubted = message_of(facts, {"fallback_credit_token": "token"})
    assert "field:fallback_credit_token" in doubted
    assert "in doubt (features-overview, 2026-08-22): it keeps no message content" in doubted


def test_a_contract_overrides_the_table_on_its_days_and_platforms(contract):
    scope = {"from": "2026-12-01", "platforms": ["aws"]}
    own = contract(
        data_retention={
            "field:thread": {"eligible": {"value": "yes", **scope}},
            "tool:bash_20250124": {"eligible": {"value": "no", **scope}},
            "model:claude-next": {"eligible": {"value": "yes", **scope}},
        },
        models={"claude-fable-5": {"needs_retention": {"value": False, **scope}}},
    )
    request = {"thread": {"type": "create"}} | with_tool("bash_20250124", allowed_callers=["direct"])
    for model, usual in (("claude-fable-5", NO), ("claude-next", UNKNOWN)):
        as_shipped = [(usual, "/model"), (NO, "/thread")]
        assert verdicts(own, request, model, "aws") == [(NO, "/tools/1")]
        assert verdicts(own, request, model, "anthropic") == as_shipped
        assert verdicts(own, request, model, "aws", day=date(2026, 11, 30)) == as_shipped
    assert "(our contract, 2026-12-01)" in message_of(own, request, provider="aws")


def test_one_statement_covers_on_demand_compaction_and_its_signed_block(contract):
    own = contract(data_retention={"field:compaction": {"eligible": "qualified"}})
    assert verdicts(own, {"compaction": {"type": "summarize"}}) == []
    assert verdicts(own, saying({"type": "compaction", "signature": "c2ln"})) == []


def test_a_doubt_supports_no_approval(contract):
    own = contract(models={MODEL: {"needs_retention": {"value": False, "doubt": "not in writing"}}})
    assert verdicts(own, {}) == [(UNKNOWN, "/model")]


@pytest.mark.parametrize("text", ["my private words", "https://private.example", "private" * 10])
def test_names_paths_and_messages_repeat_no_free_text(facts, text):
    request = {text: 1} | with_tool(text, name="private", model=text) | saying({"type": text, "source": {"type": text}})
    assert list(features_of(request))[1:] == [
        ("field:other", ""),
        ("tool:other", "/tools/1"),
        ("model:other", "/tools/1/model"),
        ("block:other", "/messages/1/content/0"),
        ("source:other", "/messages/1/content/0/source"),
    ]
    findings = judge(features_of(request), text, "anthropic", facts)
    assert [each.severity for each in findings] == ["gap"] * 6
    assert "private" not in repr(findings)


def test_a_file_is_found_at_any_depth():
    block = UPLOADED
    for _ in range(2000):
        block = result(block)
    assert [each.name for each in features_of(saying(block))] == ["endpoint:messages", "source:file"]


KEYS = st.sampled_from(["type", "content", "source", "tool", "definition", "model", "allowed_callers", "edits"])
LEAVES = st.sampled_from([None, True, 1, "", "document", "tool_addition", "tool_definition", "web_fetch_tool_result"])
ANY_JSON = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4))


@given(ANY_JSON)
def test_any_json_shape_is_tolerated_and_hides_nothing_else(facts, value):
    fields = ("system", "tools", "fallbacks", "container", "context_management", "output_config", "resumption")
    for odd in (value, [value]):
        request = dict.fromkeys(fields, odd) | {"messages": [odd, {"content": odd}], "thread": {}}
        assert (NO, "/thread") in verdicts(facts, request)
    assert next(features_of(value)).name == "endpoint:messages"


def sdk_types(union):
    """`type` of each member. The first argument of `Optional[Literal[...]]` is the literal."""
    for member in filter(is_typeddict, get_args(union)):
        [kind, *_] = get_args(get_type_hints(member)["type"])
        yield kind if isinstance(kind, str) else get_args(kind)[0]


def test_everything_in_the_sdk_is_in_the_table_or_knowingly_unknown(facts):
    requests = [
        *({field: "set"} for field in get_type_hints(MessageCreateParamsStreaming) if field != "output_config"),
        {"output_config": dict.fromkeys(get_type_hints(BetaOutputConfigParam), 1)},
        *(with_tool(kind) for kind in sdk_types(BetaToolUnionParam)),
        *(saying({"type": kind, "tool": {"type": "tool_reference"}}) for kind in sdk_types(BetaContentBlockParam)),
    ]
    names = {feature.name for request in requests for feature in features_of(request)}
    assert {name for name in names if not facts.data_retention(name).get("eligible")} == {
        "field:billing_policy",
        "field:compaction",
        "field:resumption",
        "field:server_timeout_minutes",
        "field:task_budget",
        "field:user_profile_id",
        "tool:wait_20261101",
    }
