"""LiteLLM's, LangSmith's and Langfuse's logs. The records are written here, in the shapes that those tools give."""

import csv
import io
import json

import pytest

from ctxpolicy.core.coverage import Unseen
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.usage import Tokens
from ctxpolicy.readers import Log
from ctxpolicy.readers.rebuilt import wrapped_calls
from ctxpolicy.wire.reading import OTHER_PROVIDERS, REPEATS

MODEL, START, END = "claude-sonnet-4-6", "2027-01-01T12:00:00Z", "2027-01-01T12:00:01Z"
EPOCH = 1_798_804_800
SYSTEM = [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]
QUESTION = {"role": "user", "content": [{"type": "text", "text": "High tide?"}]}
CHAT = [{"role": "system", "content": SYSTEM}, QUESTION]
TOOLS = [{"name": "tide", "input_schema": {"type": "object"}}]
TOKENS = Tokens(uncached=7, read=900, write_5m=60, write_1h=40, output=5)
SPLIT = {"ephemeral_5m_input_tokens": 60, "ephemeral_1h_input_tokens": 40}

DETAILS = {"cached_tokens": 900, "cache_creation_tokens": 100, "cache_creation_token_details": SPLIT}
COUNTED = {"prompt_tokens": 1007, "completion_tokens": 5}
COMMON = COUNTED | {"call_type": "acompletion", "model": MODEL, "custom_llm_provider": "anthropic", "status": "success"}
COMMON |= {"metadata": {"usage_object": COUNTED | {"prompt_tokens_details": DETAILS}}}
PAYLOAD = COMMON | {"id": "c1", "startTime": EPOCH, "messages": CHAT, "model_parameters": {"tools": TOOLS}}
BODY = {"model": "support", "max_tokens": 9, "system": SYSTEM, "messages": [QUESTION], "tools": TOOLS}
SPEND = COMMON | {"request_id": "c1", "startTime": START, "cache_hit": "None", "proxy_server_request": BODY}

SUMMED = {"input_tokens": 1007, "output_tokens": 5, "total_tokens": 1012}
SUMMED |= {"input_token_details": {"cache_read": 900, "cache_creation": 0} | SPLIT}
POST = {"id": "r1", "run_type": "llm", "trace_id": "t", "start_time": START, "inputs": {"messages": [CHAT]}}
POST |= {"parent_run_id": "r0", "extra": {"invocation_params": {"model": MODEL, "tools": TOOLS}}}
PATCH = {"id": "r1", "end_time": END, "inputs": None, "extra": {"metadata": {"ls_provider": "anthropic"}}}
PATCH |= {"outputs": {"generations": [[{"message": {"kwargs": {"content": "Six", "usage_metadata": SUMMED}}}]]}}
RUN = PATCH | POST
CHAIN = RUN | {"id": "r0", "run_type": "chain", "parent_run_id": None} | COUNTED
WRAPPED = RUN | {"inputs": {"model": MODEL, "messages": CHAT, "tools": TOOLS}, "outputs": {"usage_metadata": SUMMED}}

BUCKETS = {"input": 7, "output": 5, "input_cache_read": 900, "input_cache_creation_5m": 60}
BUCKETS |= {"input_cache_creation_1h": 40}
INPUT = [*CHAT, {"role": "tool", "content": TOOLS[0]}]
SEEN = {"id": "o1", "type": "GENERATION", "traceId": "t", "startTime": START, "model": MODEL}
SEEN |= {"input": INPUT, "usageDetails": BUCKETS}
SPAN = SEEN | {"id": "o0", "type": "SPAN"}
BLOB = {"id": "o1", "type": "GENERATION", "trace_id": "t", "start_time": "2027-01-01 12:00:00.000000"}
BLOB |= {"provided_model_name": MODEL, "input": json.dumps(INPUT), "usage_details": BUCKETS}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def table(row):
    text = io.StringIO()
    cells = [value if isinstance(value, str) else json.dumps(value) for value in row.values()]
    csv.writer(text).writerows([row, cells])
    return text.getvalue()


def multipart(**operations):
    parts = []
    for operation, run in operations.items():
        large = {key: run[key] for key in ("inputs", "outputs", "extra") if run.get(key)}
        parts.append((f"{operation}.r1", {key: value for key, value in run.items() if key not in large}))
        parts += [(f"{operation}.r1.{key}", value) for key, value in large.items()]
    head = '--b\r\nContent-Disposition: form-data; name="{}"\r\nContent-Type: application/json\r\n\r\n{}\r\n'
    return "".join(head.format(name, json.dumps(value)) for name, value in parts) + "--b--\r\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "log").write_bytes(text.encode())
        log = Log(tmp_path)
        return list(log), log

    return read


FILES = {
    "LiteLLM payload": lines(PAYLOAD),
    "LiteLLM spend rows": json.dumps([SPEND], indent=1),
    "LiteLLM spend page": lines({"data": [SPEND], "total": 1}),
    "LiteLLM spend CSV": table(SPEND),
    "LiteLLM pass-through": lines(
        PAYLOAD | {"call_type": "pass_through_endpoint", "messages": [{"role": "user", "content": json.dumps(BODY)}]}
    ),
    "LangSmith list": lines(CHAIN, RUN),
    "LangSmith page": lines({"runs": [CHAIN, RUN], "cursors": {}}),
    "LangSmith tree and list": lines(CHAIN | {"child_runs": [RUN]}, RUN),
    "LangSmith batches": lines({"post": [POST]}, {"patch": [PATCH]}),
    "LangSmith operations": lines(POST, PATCH),
    "LangSmith multipart": multipart(post=POST, patch=PATCH),
    "LangSmith wrap_anthropic": lines(WRAPPED),
    "LangSmith model run in a model run": lines(WRAPPED, RUN | {"id": "r0", "parent_run_id": None}),
    "Langfuse lines": lines(SPAN, SEEN),
    "Langfuse page": json.dumps({"data": [SEEN, SPAN], "meta": {"page": 1}}, indent=1),
    "Langfuse trace": lines({"id": "t", "timestamp": START, "observations": [SPAN, SEEN]}),
    "Langfuse blob": lines(BLOB),
    "Langfuse CSV": "\ufeff" + table(BLOB),
    "Langfuse inclusive input": lines(SEEN | {"usageDetails": BUCKETS | {"input": 1007, "total": 1012}}),
    "Langfuse inner span last": lines(SEEN, SEEN | {"id": "o2", "parentObservationId": "o1", "input": None}),
    "Langfuse inner span first": lines(SEEN | {"id": "o2", "parentObservationId": "o1", "input": None}, SEEN),
}


@pytest.mark.parametrize("name", FILES)
def test_every_shape_gives_the_one_call(read, name):
    (call,), log = read(FILES[name])
    assert list(log.files.values()) == [name.split()[0]]
    assert (call.model, call.provider, call.time, call.usage.tokens) == (MODEL, "anthropic", EPOCH, TOKENS)
    assert [call.request[part] for part in ("tools", "system", "messages")] == [TOOLS, SYSTEM, [QUESTION]]
    assert call.lacks(Unseen.BODY)
    assert not call.lacks(Unseen.PROMPT | Unseen.CACHE_COUNTS | Unseen.LIFETIMES)
    assert not log.problems


def asking(text):
    return BODY | {"messages": [{"role": "user", "content": text}]}


@pytest.mark.parametrize(
    ("record", "setting"),
    [
        (PAYLOAD | {"messages": [{"role": "user", "content": "redacted-by-litellm"}]}, "turn_off_message_logging"),
        (PAYLOAD | {"messages": "[{'role': 'user'...truncated by litellm"}, "turn_off_message_logging"),
        (SPEND | {"proxy_server_request": asking("a... (litellm_truncated skipped 9 chars) ...z")}, "MAX_STRING"),
        (SPEND | {"proxy_server_request": "{}"}, "store_prompts_in_spend_logs"),
        (SPEND | {"proxy_server_request": {"model": MODEL, "messages": [QUESTION]}}, "store_prompts_in_spend_logs"),
        (RUN | {"inputs": {}}, "LANGSMITH_HIDE_INPUTS"),
        (RUN | {"inputs": {"prompts": ["High tide?"]}}, "with their inputs"),
        (SEEN | {"input": "High tide?"}, "`io`"),
    ],
)
def test_a_prompt_that_is_not_whole_is_not_used(read, record, setting):
    (call,), _ = read(lines(record))
    assert (call.request, call.usage.tokens) == (None, TOKENS)
    assert call.lacks(Unseen.PROMPT)
    assert setting in call.coverage.remedy


@pytest.mark.parametrize(
    ("record", "unseen"),
    [
        (PAYLOAD | {"messages": [QUESTION]}, Unseen.MARKERS),
        (SPEND | {"metadata": {}}, Unseen.CACHE_COUNTS),
        (RUN | {"outputs": {}} | COUNTED, Unseen.CACHE_COUNTS),
        (RUN | {"start_time": "soon"}, Unseen.TIME),
        (SEEN | {"input": [QUESTION]}, Unseen.MARKERS | Unseen.SYSTEM | Unseen.TOOLS),
        (SEEN | {"usageDetails": {"input": 7, "input_cache_creation": 100}}, Unseen.MARKERS | Unseen.LIFETIMES),
    ],
)
def test_what_a_record_leaves_out_is_unseen(read, record, unseen):
    (call,), _ = read(lines(record))
    assert call.coverage.unseen == Unseen.BODY | unseen


@pytest.mark.parametrize(
    ("route", "stated", "provider", "model"),
    [
        ("bedrock", f"bedrock/converse/eu.anthropic.{MODEL}", "bedrock", f"eu.anthropic.{MODEL}"),
        ("vertex_ai", f"vertex_ai/{MODEL}", "vertex", MODEL),
        ("azure_ai", f"azure_ai/{MODEL}", "foundry", MODEL),
        ("anthropic", f"anthropic/{MODEL}", "anthropic", MODEL),
    ],
)
def test_litellm_gives_the_route_and_not_the_alias(read, route, stated, provider, model):
    routed = {"model": "claude-for-support", "hidden_params": {"litellm_model_name": stated}}
    (call,), _ = read(lines(PAYLOAD | routed | {"custom_llm_provider": route}))
    assert (call.provider, call.model) == (provider, model)


FAILURE = PAYLOAD | {"status": "failure", "metadata": {}, "prompt_tokens": 0, "completion_tokens": 0}
ANSWERED_BEFORE = {"usage_metadata": SUMMED | {"total_cost": 0}}


@pytest.mark.parametrize(
    ("kept", "other", "reason"),
    [
        (PAYLOAD, PAYLOAD | {"cache_hit": True}, "calls that LiteLLM answered from its own cache"),
        (SPEND, SPEND | {"cache_hit": "True"}, "calls that LiteLLM answered from its own cache"),
        (PAYLOAD, FAILURE | {"error_information": {"error_code": "401"}}, "calls that LiteLLM refused itself"),
        (PAYLOAD, PAYLOAD | {"model": "gpt-5", "custom_llm_provider": "openai"}, OTHER_PROVIDERS),
        (PAYLOAD, PAYLOAD | {"model": "amazon.nova-pro-v1:0", "custom_llm_provider": "bedrock"}, OTHER_PROVIDERS),
        (RUN, RUN | {"id": "r2", "extra": {"metadata": {"ls_model_name": "gpt-5"}}}, OTHER_PROVIDERS),
        (RUN, RUN | {"id": "r2", "outputs": ANSWERED_BEFORE}, "calls that LangChain answered from its own cache"),
        (RUN, POST | {"id": "r2"}, "model runs with no result in their file"),
        (SEEN, SEEN | {"id": "o2", "model": "gpt-5"}, OTHER_PROVIDERS),
    ],
)
def test_what_is_no_call_to_claude_is_counted(read, kept, other, reason):
    calls, log = read(lines(kept, other))
    assert (len(calls), log.skipped) == (1, {reason: 1})


@pytest.mark.parametrize(
    "record",
    [
        FAILURE | {"error_information": {"error_code": "429", "llm_provider": "anthropic"}},
        RUN | {"outputs": None, "error": "RateLimitError('Error code: 429 - slow down')"},
        SEEN | {"usageDetails": {}, "level": "ERROR", "statusMessage": "429 slow down"},
    ],
)
def test_a_failure_has_its_status_and_no_cost(read, record):
    (call,), _ = read(lines(record))
    assert (call.status, call.usage, call.has_failed) == (429, None, True)


@pytest.mark.parametrize("order", [1, -1])
def test_a_wrapper_is_counted_once_however_far_from_its_call(read, monkeypatch, order):
    monkeypatch.setattr(wrapped_calls, "ALWAYS_SORTED_BYTES", 1)
    calls, log = read(lines(*[SEEN, SEEN | {"id": "o2", "parentObservationId": "o1"}][::order]))
    assert (len(calls), log.skipped) == (1, {REPEATS: 1})


def test_messages_that_langchain_ran_together_are_taken_apart(read):
    (call,), _ = read(lines(RUN | {"inputs": {"prompts": ["System: Be brief.\nHuman: High tide?"]}}))
    assert (call.request["system"], call.request["messages"]) == ([{"type": "text", "text": "Be brief."}], [QUESTION])
    assert call.lacks(Unseen.MARKERS)


@pytest.mark.parametrize("record", [PAYLOAD, RUN, SEEN])
def test_a_stray_first_line_spoils_only_itself(tmp_path, record):
    (tmp_path / "log").write_text("# exported today\n" + lines(record))
    assert [call.usage.tokens for call in Log(tmp_path / "log")] == [TOKENS]


def test_a_wrapper_of_two_calls_leaves_the_two(read):
    inner = [SEEN | {"id": name, "parentObservationId": "o1", "input": None} for name in ("a", "b")]
    calls, _ = read(lines(SEEN | {"usageDetails": {name: 2 * count for name, count in BUCKETS.items()}}, *inner))
    assert [(call.usage.tokens, call.request) for call in calls] == [(TOKENS, None)] * 2


@pytest.mark.parametrize(("name", "count"), [("input", "many"), ("our_cache_hits", 900)])
def test_a_count_that_cannot_be_read_is_reported_with_its_line(read, name, count):
    calls, log = read(lines(SEEN, SEEN | {"id": "o2", "usageDetails": {name: count}}))
    (problem,) = log.problems
    assert (len(calls), problem.line) == (1, 2)
    assert f"`{name}`" in problem.cause


def test_traces_without_their_observations_are_refused_by_name(read):
    with pytest.raises(CannotRun, match="traces exported without their observations"):
        read(lines({"data": [{"id": "t", "htmlPath": "/t", "observations": ["o1"]}]}))


def damaged(value):
    """Each copy of the value in which one part has the wrong type."""
    yield from (None, 3, "x", [], [[1]], {"x": {}})
    if isinstance(value, dict):
        yield from (value | {key: wrong} for key in value for wrong in damaged(value[key]))
    elif isinstance(value, list):
        yield from ([*value[:at], wrong, *value[at + 1 :]] for at, item in enumerate(value) for wrong in damaged(item))


@pytest.mark.parametrize("record", [PAYLOAD, SPEND, RUN, SEEN])
def test_a_wrong_type_anywhere_is_read_skipped_or_reported(read, record):
    copies = [copy for copy in damaged(record) if isinstance(copy, dict)]
    calls, log = read(lines(record, *copies))
    assert len(calls) + log.skipped.total() + log.problem_count >= len(copies)
