"""The messages are from the API's documentation; the wrappers and requests around them are written here."""

import io
import json

import pytest

import ctxpolicy
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import catalogue
from ctxpolicy.core.packet import packet_json
from ctxpolicy.live import recorder
from ctxpolicy.prompt.parts import Digests

ORPHAN = "messages.0.content.0: unexpected `tool_use_id` found in `tool_result` blocks: toolu_SECRET."
THINKING = '"thinking.type.enabled" is not supported for this model. Use "thinking.type.adaptive".'
RESULT = {"type": "tool_result", "tool_use_id": "toolu_1", "content": "4"}
GOOD = {"model": "claude-sonnet-5-5", "max_tokens": 4096, "messages": [{"role": "user", "content": "Hello."}]}
BAD = GOOD | {"messages": [{"role": "user", "content": [RESULT]}]}


def body(message, kind="invalid_request_error"):
    return {"type": "error", "error": {"type": kind, "message": message}}


WRAPPERS = {
    "bare": lambda text: f"400 {text}",
    "python": lambda text: f"Error code: 400 - {body(text)!r}",
    "traceback": lambda text: (
        'Traceback (most recent call last):\n  File "a.py", line 500\n    ask("bound to a different conversation")\n'
        f"anthropic.BadRequestError: Error code: 400 - {text}"
    ),
    "litellm": lambda text: json.dumps(
        {"error": {"message": f"AnthropicException - {json.dumps(body(text)).encode()!r}", "code": "400"}}
    ),
    "bedrock": lambda text: f"ValidationException: The model returned the following errors: {text} (Status Code: 400)",
    "vercel": lambda text: (
        f"AI_APICallError: {text} {{\n requestBodyValues: {{ system: 'bound to a different conversation' }},\n"
        f" statusCode: 400,\n responseBody: {json.dumps(body(text))!r}\n}}"
    ),
    "terminal": lambda text: f"\x1b[31mAPI Error: 400 {json.dumps(body(text[:44] + '@' + text[44:]))}".replace(
        "@", "\r\n    "
    ),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize(
    ("message", "code", "path"),
    [(ORPHAN, "tool_result_orphaned", "/messages/0/content/0"), (THINKING, "thinking_mode_unsupported", None)],
)
def test_a_message_is_known_in_any_wrapper(wrapper, message, code, path):
    told = ctxpolicy.explain(WRAPPERS[wrapper](message))
    assert (told.code, told.status, told.path) == (code, 400, path)


@pytest.mark.parametrize(
    ("stated", "path"),
    [
        ("messages.1.content.0.text.text", "/messages/1/content/0/text"),
        ("messages.1.content.0.thinking.signature", "/messages/1/content/0/signature"),
        (
            "messages.2.content.0.tool_result.content.1.image.source.base64.data",
            "/messages/2/content/0/content/1/source/data",
        ),
        ("tools.3.custom.input_schema", "/tools/3/input_schema"),
        ("tools.0.bash_20250124.name", "/tools/0/name"),
        ("thinking.enabled.budget_tokens", "/thinking/budget_tokens"),
    ],
)
def test_a_path_loses_the_steps_that_name_a_type(stated, path):
    assert ctxpolicy.explain(f"{stated}: Field required").path == path


def test_every_phrase_leads_to_its_own_code():
    known = packet_json("knowledge/api-errors.json")
    for entry in known["messages"]:
        for phrase in entry["phrases"]:
            assert ctxpolicy.explain(phrase.replace("...", "x")).code == entry["code"], phrase
    alike = (code for first, rest in known["alike"].items() for code in (first, *rest))
    by_status = (each["code"] for each in known["statuses"].values() if "code" in each)
    assert {*known["types"].values(), *known["whole"].values(), *alike, *by_status} <= catalogue().keys()


def test_bound_thinking_is_explained_with_the_field_and_its_beta(cli):
    ran = cli("explain", "Invalid signature in thinking block. The block is bound to a different conversation")
    assert "thinking.block_binding.prefix_mismatch_behavior" in ran.out
    assert "thinking-binding-controls-2026-08-01" in ran.out


def test_a_missing_model_is_told_from_other_missing_things():
    assert ctxpolicy.explain(json.dumps(body("model: my model", "not_found_error"))).code == "model_not_found"
    assert ctxpolicy.explain(json.dumps(body("No such file", "not_found_error"))).code == "resource_not_found"


def test_an_audit_leaves_changed_thinking_to_the_comparison_with_its_reply(tmp_path):
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
    call = {"type": "tool_use", "id": "toolu_1", "name": "add", "input": {}}
    first = GOOD | {"tools": [{"name": "add", "input_schema": {"type": "object"}}]}
    turns = [{"role": "assistant", "content": [thought | {"thinking": "Oh."}, call]}, *BAD["messages"]]
    reply = {"role": "assistant", "content": [thought, call], "usage": {"input_tokens": 9, "output_tokens": 9}}
    refusal = body("messages.1.content.0: `thinking` blocks in the latest assistant message cannot be modified.")
    lines = [
        {"request": first, "response": reply},
        {"request": first | {"messages": GOOD["messages"] + turns}, "response": refusal, "status": 400},
    ]
    log = tmp_path / "log.jsonl"
    log.write_text("\n".join(map(json.dumps, lines)))
    (told,) = (each for each in ctxpolicy.audit(log).findings if each.code == "thinking_changed")
    assert "The request failed" not in told.message


def test_an_unknown_message_is_not_guessed(cli):
    ran = cli("explain", f"400 {json.dumps(body('tools.2.custom.name: the moon is full'))}", "--format", "json")
    assert (ran.status, ran.json["code"], ran.json["status"], ran.json["path"]) == (1, None, 400, "/tools/2/name")
    assert "not known" in cli("explain", "the moon is full").out
    assert ctxpolicy.explain(json.dumps(body("the moon is full", "permission_error"))).basis == "type"


def test_standard_input_and_a_log_give_the_place(cli, tmp_path, monkeypatch):
    log = tmp_path / "log.jsonl"
    log.write_text(f"{json.dumps(GOOD)}\n{json.dumps(BAD)}\n")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(ORPHAN.encode("utf-16"))))
    ran = cli("explain", "-", "--request", log)
    assert ran.status == 0
    assert f"{log}:2: error tool_result_orphaned at /messages/0/content/0" in ran.out
    assert cli("explain", THINKING, "--request", log).status == 2


def test_a_request_that_lacks_the_place_is_said_to():
    place = ctxpolicy.explain(ORPHAN, GOOD).place
    assert (place.path, place.findings) == ("/messages/0/content", ())


def audited(tmp_path, request, response, status=400, **options):
    log = tmp_path / "log.jsonl"
    log.write_text(json.dumps({"request": request, "response": response, "status": status}))
    return ctxpolicy.audit(log, **options)


def test_an_audit_names_a_fault_once(tmp_path):
    audit = audited(tmp_path, BAD, body(ORPHAN))
    assert [(each.code, each.severity) for each in audit.findings] == [("tool_result_orphaned", "error")]
    assert audit.stops["other_errors"] == 1


def test_an_audit_keeps_a_failure_that_the_rules_did_not_name(tmp_path):
    audit = audited(tmp_path, BAD, body("invalid x-api-key", "authentication_error"), 401)
    assert {each.code for each in audit.findings} == {"tool_result_orphaned", "auth_failed"}


@pytest.mark.parametrize("excerpts", [False, True])
def test_an_audit_quotes_the_message_only_if_asked(tmp_path, excerpts):
    audit = audited(tmp_path, GOOD, body(ORPHAN), excerpts=excerpts)
    assert [each.code for each in audit.findings] == ["tool_result_orphaned"]
    assert ("SECRET" in json.dumps(audit.as_json())) is excerpts


@pytest.mark.parametrize("response", [body(ORPHAN), {"message": ORPHAN}])
def test_a_trace_without_text_keeps_the_code(tmp_path, response):
    trace = tmp_path / "trace.jsonl"
    recorder.append(trace, Exchange(request=GOOD, response=response, status=400), None, Digests(), bodies=False)
    assert "SECRET" not in trace.read_text()
    found = [(each.code, each.path) for each in ctxpolicy.audit(trace).findings]
    assert ("tool_result_orphaned", "/messages/0/content/0") in found
