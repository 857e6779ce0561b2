"""Bedrock's Converse API. The shapes follow botocore's service model, and every sample is written here."""

import base64
import gzip
import json
import struct
import zlib

import pytest
from botocore.session import get_session
from botocore.validate import validate_parameters

import ctxpolicy
from ctxpolicy.core.coverage import Unseen
from ctxpolicy.readers import Log
from ctxpolicy.wire.converse_request import is_converse, translated
from ctxpolicy.wire.converse_terms import own_path

MODEL = "global.anthropic.claude-sonnet-4-6"
POINT, HOUR = {"cachePoint": {"type": "default"}}, {"cachePoint": {"type": "default", "ttl": "1h"}}
MARKER = {"type": "ephemeral"}
SCHEMA = {"type": "object", "properties": {}, "additionalProperties": False}
CALL = {"toolUse": {"toolUseId": "t1", "name": "tide", "input": {"port": "Leith"}}}
THOUGHT = {"reasoningContent": {"reasoningText": {"text": "Look it up.", "signature": "c2ln"}}}
NOTES = {"document": {"name": "notes", "format": "md", "source": {"bytes": base64.b64encode(b"# Tides").decode()}}}
STORED = {"image": {"format": "png", "source": {"s3Location": {"uri": "s3://charts/leith.png"}}}}
RESULT = {"toolResult": {"toolUseId": "t1", "content": [{"json": {"metres": 4}}], "status": "error"}}
FULL = {
    "modelId": MODEL,
    "system": [{"text": "Be brief."}, HOUR, {"guardContent": {"text": {"text": "Tides only."}}}],
    "messages": [
        {"role": "user", "content": [{"text": "High water?"}, POINT, NOTES, STORED]},
        {"role": "assistant", "content": [THOUGHT, CALL]},
        {"role": "user", "content": [RESULT, POINT]},
    ],
    "toolConfig": {
        "tools": [{"toolSpec": {"name": "tide", "inputSchema": {"json": SCHEMA}}}, HOUR],
        "toolChoice": {"auto": {}},
    },
    "inferenceConfig": {"stopSequences": ["END"]},
    "additionalModelRequestFields": {"thinking": {"type": "adaptive"}},
    "outputConfig": {
        "textFormat": {"type": "json_schema", "structure": {"jsonSchema": {"schema": json.dumps(SCHEMA)}}}
    },
}


def asking(**fields):
    return {"modelId": MODEL, "messages": [{"role": "user", "content": [{"text": "High water?"}]}]} | fields


def stamped(minute):
    rules = {"text": f"It is 2026-06-01T10:0{minute}:00Z. " + "Mind the tide. " * 2000}
    return asking(system=[{"text": "Be brief."}, POINT, rules, POINT])


def answer(written=10_000):
    usage = {"inputTokens": 4, "outputTokens": 2, "cacheReadInputTokens": 0, "cacheWriteInputTokens": written}
    message = {"role": "assistant", "content": [{"text": "Noon."}]}
    return {"output": {"message": message}, "stopReason": "end_turn", "usage": usage}


def record(minute, **sent):
    stated = {"schemaType": "ModelInvocationLog", "timestamp": f"2026-06-01T10:0{minute}:00Z", "modelId": MODEL}
    return stated | {"operation": "Converse", "input": sent, "output": {"outputBodyJson": answer()}}


def entry(minute, body, content, action="converse"):
    url = f"https://bedrock-runtime.us-east-1.amazonaws.com/model/{MODEL}/{action}"
    sent = json.dumps({name: value for name, value in body.items() if name != "modelId"})
    request = {"method": "POST", "url": url, "postData": {"text": sent}}
    return {
        "startedDateTime": f"2026-06-01T10:0{minute}:00Z",
        "request": request,
        "response": {"status": 200, "content": content},
    }


@pytest.fixture
def write(tmp_path):
    def write(*records, name="log.jsonl"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        data = "".join(json.dumps(each) + "\n" for each in records).encode()
        path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return path

    return write


def test_the_full_sample_is_one_that_boto3_takes_and_draws_no_error():
    shape = get_session().get_service_model("bedrock-runtime").operation_model("Converse").input_shape
    validate_parameters(FULL, shape)
    assert [found for found in ctxpolicy.lint(FULL) if found.severity != "gap"] == []


def test_each_part_is_translated():
    request = translated(FULL)
    hour = MARKER | {"ttl": "1h"}
    assert request["tools"] == [{"name": "tide", "input_schema": SCHEMA, "cache_control": hour}]
    assert request["system"] == [
        {"type": "text", "text": "Be brief.", "cache_control": hour},
        {"type": "text", "text": "Tides only."},
    ]
    question, reply, result = (message["content"] for message in request["messages"])
    assert question[1]["source"] == {"type": "text", "media_type": "text/plain", "data": "# Tides"}
    assert reply == [
        {"type": "thinking", "thinking": "Look it up.", "signature": "c2ln"},
        {"type": "tool_use", "id": "t1", "name": "tide", "input": {"port": "Leith"}},
    ]
    told = {"content": [{"type": "text", "text": '{"metres":4}'}], "is_error": True, "cache_control": MARKER}
    assert result == [{"type": "tool_result", "tool_use_id": "t1"} | told]
    assert request["output_config"] == {"format": {"type": "json_schema", "schema": SCHEMA}}
    assert (request["thinking"], request["tool_choice"]) == ({"type": "adaptive"}, {"type": "auto"})


@pytest.mark.parametrize(
    ("path", "own"),
    [
        ("/model", "/modelId"),
        ("/max_tokens", "/inferenceConfig/maxTokens"),
        ("/thinking/type", "/additionalModelRequestFields/thinking/type"),
        ("/system/1", "/system/2"),
        ("/system/0/cache_control/ttl", "/system/1/cachePoint/ttl"),
        ("/tools/0/input_schema/type", "/toolConfig/tools/0/toolSpec/inputSchema/json/type"),
        ("/tool_choice", "/toolConfig/toolChoice"),
        ("/messages/0/content/1/source/data", "/messages/0/content/2/document/source/bytes"),
        ("/messages/1/content/0/signature", "/messages/1/content/0/reasoningContent/reasoningText/signature"),
        ("/messages/2/content/0/tool_use_id", "/messages/2/content/0/toolResult/toolUseId"),
        ("/messages/2/content/0/content/0/text", "/messages/2/content/0/toolResult/content/0/json"),
        ("/output_config/format/schema/type", "/outputConfig/textFormat/structure/jsonSchema/schema"),
    ],
)
def test_paths_lead_into_the_original(path, own):
    assert own_path(path, FULL) == own


@pytest.mark.parametrize("beside", [{"model": "claude-sonnet-4-6"}, {"max_tokens": 9}, {"anthropic_version": "x"}])
def test_a_messages_request_that_forgot_a_type_is_not_converse(beside):
    body = {"messages": asking()["messages"]}
    assert is_converse(body)
    assert not is_converse(body | beside)


@pytest.mark.parametrize("carrier", ["trace", "invocations", "har"])
def test_a_timestamp_is_found_wherever_the_call_was_logged(write, carrier):
    minutes = range(3)
    if carrier == "har":
        entries = [entry(each, stamped(each), {"text": json.dumps(answer())}) for each in minutes]
        lines = [{"log": {"entries": entries}}]
    elif carrier == "trace":
        lines = [{"time": f"2026-06-01T10:0{n}:00Z", "request": stamped(n), "response": answer()} for n in minutes]
    else:
        lines = [record(each, inputBodyJson=stamped(each)) for each in minutes]
    result = ctxpolicy.audit(write(*lines), per_request=True)
    [miss] = [group for group in result.findings if group.code == "cache_system_changed"]
    assert (miss.path, miss.count, result.requests[2].cache.path) == ("/system/2", 2, "/system/2")
    assert "cachePoint" in miss.remedy
    assert "proxy" not in miss.remedy
    assert [group for group in result.findings if group.severity == "error"] == []


def frame(kind, payload):
    header = b"\x0b:event-type\x07" + struct.pack(">H", len(kind)) + kind.encode()
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(header) + len(body), len(header))
    data = prelude + struct.pack(">I", zlib.crc32(prelude)) + header + body
    return data + struct.pack(">I", zlib.crc32(data))


def test_a_streamed_reply_is_what_the_next_request_repeats(write):
    def delta(index, **fields):
        return "contentBlockDelta", {"contentBlockIndex": index, "delta": fields}

    events = [
        ("messageStart", {"role": "assistant"}),
        delta(0, reasoningContent={"text": "Look "}),
        delta(0, reasoningContent={"text": "it up."}),
        delta(0, reasoningContent={"signature": "c2ln"}),
        ("contentBlockStart", {"contentBlockIndex": 1, "start": {"toolUse": {"toolUseId": "t1", "name": "tide"}}}),
        delta(1, toolUse={"input": '{"port":'}),
        delta(1, toolUse={"input": '"Leith"}'}),
        ("messageStop", {"stopReason": "tool_use"}),
        ("metadata", {"usage": answer(7)["usage"]}),
    ]
    content = {"encoding": "base64", "text": base64.b64encode(b"".join(frame(*each) for each in events)).decode()}
    har = write({"log": {"entries": [entry(0, asking(), content, "converse-stream")]}}, name="calls.har")
    logged = record(0, inputBodyJson=asking()) | {"output": {"outputBodyJson": [dict([each]) for each in events]}}
    for [exchange] in (Log(har), Log(write(logged))):
        assert exchange.response["content"] == translated(FULL)["messages"][1]["content"]
        assert (exchange.stop_reason, exchange.usage.tokens.written) == ("tool_use", 7)


def test_lint_speaks_of_cache_points(write, cli):
    code, out, _ = cli("lint", write(asking(system=[{"text": "A"}, POINT, {"text": "B"}, HOUR])))
    assert code == 1
    assert "cache_ttl_order at /system/3/cachePoint" in out
    assert "/system/1/cachePoint" in out
    assert "cache_control" not in out


def test_fields_of_the_messages_api_are_reported():
    found = ctxpolicy.lint(asking(cache_control=MARKER, system="Be brief."))
    assert [(each.severity, each.path) for each in found] == [("error", "/system"), ("warning", "/cache_control")]


def test_repairs_are_written_in_converse_form(write, cli):
    blocks = [each for letter in "ABCDE" for each in ({"text": letter}, POINT)]
    path = write(asking(system=blocks, inferenceConfig={"maxTokens": 10**7}))
    assert cli("lint", path, "--write", "--unsafe-fixes")[0] == 0
    written = json.loads(path.read_text())
    assert written["inferenceConfig"]["maxTokens"] < 10**7
    assert written == asking(system=blocks[:3] + blocks[4:], inferenceConfig=written["inferenceConfig"])


def test_migrate_changes_the_model_id_and_never_the_form(write, cli):
    path = write(asking())
    assert "cannot be written in that form" in cli("migrate", path, "--provider", "anthropic", "--write")[1]
    assert json.loads(path.read_text()) == asking()
    assert cli("migrate", path, "--to", "claude-opus-5-5", "--write")[0] == 0
    assert json.loads(path.read_text()) == asking(modelId="global.anthropic.claude-opus-5-5")


def test_diff_names_the_users_block(write, cli):
    assert "They part at /system/2." in cli("diff", write(stamped(0), name="a"), write(stamped(1), name="b"))[1]


def test_count_sees_the_prompt_and_takes_raw_bytes():
    text = "Mind the tide. " * 200
    plain = {"model": MODEL, "messages": [{"role": "user", "content": text}]}
    own = asking(messages=[{"role": "user", "content": [{"text": text}, POINT]}])
    assert ctxpolicy.count(own).tokens == ctxpolicy.count(plain).tokens
    document = {"document": {"name": "notes", "format": "txt", "source": {"bytes": text.encode()}}}
    assert ctxpolicy.count(asking(messages=[{"role": "user", "content": [document]}])).tokens > 600


def test_other_makers_and_stored_prompts_are_not_judged(write):
    stored = {"modelId": "arn:aws:bedrock:us-east-1:1:prompt/P", "promptVariables": {"port": {"text": "Leith"}}}
    log = Log(write(asking(modelId="amazon.nova-pro-v1:0"), stored))
    [exchange] = log
    assert (exchange.request, exchange.lacks(Unseen.PROMPT)) == (None, True)
    assert log.skipped == {"calls to other providers": 1}


@pytest.mark.parametrize("folder", ["10", "11"])
def test_bodies_in_s3_are_joined_to_their_records(write, tmp_path, folder):
    write(*(record(n, inputBodyS3Path=f"s3://logs/{folder}/data/r{n}_input.json.gz") for n in range(2)), name="10/a.gz")
    write(stamped(0), name=f"{folder}/data/r0_input.json.gz")
    found, missing = Log(tmp_path)
    assert (found.converse, found.coverage) == (stamped(0), None)
    assert (missing.request, missing.lacks(Unseen.PROMPT)) == (None, True)


def test_a_link_out_of_the_synced_folder_is_not_followed(write, tmp_path):
    log = write(record(0, inputBodyS3Path="s3://logs/../../data/r0_input.json"), name="synced/log.json")
    (log.parent / "data").symlink_to(write(stamped(0), name="data/r0_input.json").parent)
    [exchange] = Log(log)
    assert exchange.request is None


def replaced_once(value, wrong):
    """Each copy of the value in which one part is `wrong`."""
    yield wrong
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for inner in replaced_once(value[key], wrong):
            copy = value.copy()
            copy[key] = inner
            yield copy


@pytest.mark.parametrize("wrong", [None, 7, "x", [], {}, [None], {"x": []}])
def test_values_of_the_wrong_type_draw_no_traceback(write, cli, wrong):
    bodies = list(replaced_once(FULL, wrong))[1:]
    replies = [{"request": FULL, "response": reply} for reply in replaced_once(answer(), wrong)]
    path = write(*bodies, *replies)
    linted = json.loads(cli("lint", path, "--unsafe-fixes", "--format", "json")[1])
    assert len(linted["requests"]) + sum(linted["skipped"].values()) == len(bodies) + len(replies)
    assert cli("audit", path, "--per-request")[0] in (0, 1)


def test_the_plans_code_places_a_cache_point(write):
    body = asking(system=[{"text": "Mind the tide. " * 2000}])
    reply = answer(0) | {"usage": {"inputTokens": 10_000, "outputTokens": 2}}
    lines = [{"time": f"2026-06-01T10:0{n}:00Z", "request": body, "response": reply} for n in range(5)]
    [action] = ctxpolicy.plan(write(*lines)).actions
    exec(action.code, {"request": body})
    assert "cachePoint" in action.detail
    assert POINT in (body["system"][-1], body["messages"][-1]["content"][-1])


def test_an_empty_block_and_a_forced_tool_are_repaired_in_place(write, cli):
    tools = FULL["toolConfig"]["tools"][:1]
    body = asking(modelId="global.anthropic.claude-opus-5-5", system=[{"text": "A"}, POINT, {"text": ""}])
    path = write(body | {"toolConfig": {"tools": tools, "toolChoice": {"tool": {"name": "tide"}}}})
    assert cli("lint", path, "--write", "--unsafe-fixes")[0] == 0
    mended = {"system": [{"text": "A"}, POINT], "toolConfig": {"tools": tools, "toolChoice": {"auto": {}}}}
    assert json.loads(path.read_text()) == body | mended


def test_a_repair_with_no_converse_form_leaves_the_file_and_says_so(write, cli):
    # The repair makes a text block of the string, and a system block has no way back to Converse.
    body = asking(system=["Be brief."])
    path = write(body)
    code, out, _ = cli("lint", path, "--write", "--unsafe-fixes")
    assert (code, json.loads(path.read_text())) == (1, body)
    assert "cannot be written in that form" in out


def test_batch_items_own_profiles_and_boto3s_errors(write):
    [item] = Log(write({"recordId": "1", "modelInput": FULL, "modelOutput": answer(7)}))
    assert (item.converse, item.usage.tokens.written) == (FULL, 7)
    profile = "arn:aws:bedrock:us-east-1:1:application-inference-profile/p"
    [call] = Log(write(record(0, inputBodyJson={"messages": asking()["messages"]}) | {"modelId": profile}))
    assert call.model == profile
    [failed] = Log(write({"request": asking(), "response": {"ResponseMetadata": {"HTTPStatusCode": 429}}}))
    assert failed.has_failed
