import gc
import json
import re
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection

import anthropic
import pytest
from pydantic import BaseModel, Field

from ctxpolicy.core.packet import ROOT
from ctxpolicy.offline import DUMMY_KEY
from ctxpolicy.offline.api import OfflineApi
from ctxpolicy.offline.placeholders import Placeholders
from ctxpolicy.offline.server import Received
from tests.log_lines import MODEL, asking

ANY = {"type": "any"}


class Answer(BaseModel):
    city: str
    stars: int = Field(ge=1, le=5)


SCHEMA = Answer.model_json_schema()
TOOLS = [{"name": name, "input_schema": SCHEMA} for name in ("delete_all", "search", "final_result")]


@contextmanager
def served(facts, *options):
    with (
        OfflineApi(facts, *options) as api,
        anthropic.Anthropic(api_key=DUMMY_KEY, base_url=api.url, max_retries=0) as client,
    ):
        yield client


@pytest.fixture
def client(facts):
    with served(facts) as client:
        yield client


def connection(url):
    return closing(HTTPConnection(str(url).removeprefix("http://").rstrip("/"), timeout=60))


def kinds(message):
    return [getattr(block, "name", block.type) for block in message.content]


def converse(client, steps, beside_result=(), **options):
    """An agent's loop, which asks again whenever it gets text. Gives what each reply held."""
    messages, seen = asking("Go")["messages"], []
    for _ in range(steps):
        reply = client.messages.create(model=MODEL, max_tokens=2000, messages=messages, tools=TOOLS, **options)
        seen += kinds(reply)
        last = reply.content[-1]
        following = "Again"
        if last.type == "tool_use":
            following = [{"type": "tool_result", "tool_use_id": last.id, "content": "Done"}]
            following += [{"type": "text", "text": "And now?"}] * (last.name in beside_result)
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": following}]
    return seen


def test_replies_and_ids_differ_within_a_run_and_between_runs(facts, client):
    with served(facts) as other:
        replies = [each.messages.create(**asking("Hello")) for each in (client, client, other)]
    assert len({reply.content[0].text for reply in replies}) == len({reply.id for reply in replies}) == 3


@pytest.mark.parametrize("remembered", [0, 1000])
def test_a_repeated_prefix_is_written_and_then_read(client, monkeypatch, remembered):
    monkeypatch.setattr("ctxpolicy.offline.billing.REQUESTS_REMEMBERED", remembered)
    system = [{"type": "text", "text": "A rule of the house. " * 600, "cache_control": {"type": "ephemeral"}}]
    first, second = (client.messages.create(**asking(words), system=system).usage for words in ("One", "Two"))
    assert first.cache_read_input_tokens == second.cache_creation_input_tokens == 0
    assert first.cache_creation_input_tokens == second.cache_read_input_tokens > 1024


def test_output_fits_its_schema_under_either_name(client):
    assert isinstance(client.messages.parse(**asking("Where?"), output_format=Answer).parsed_output, Answer)
    older = {"output_format": {"type": "json_schema", "schema": anthropic.transform_schema(Answer)}}
    reply = client.beta.messages.create(**asking("Where?"), extra_body=older, betas=["structured-outputs-2025-11-13"])
    assert Answer.model_validate_json(reply.content[0].text).city


def test_a_tool_forced_by_name_gets_valid_input_in_a_stream(client):
    with client.messages.stream(**asking("Go"), tools=TOOLS, tool_choice={"type": "tool", "name": "search"}) as stream:
        reply = stream.get_final_message()
    assert (kinds(reply), reply.stop_reason) == (["search"], "tool_use")
    assert Answer.model_validate(reply.content[0].input).city


def test_no_other_tool_is_called(client, caplog):
    assert converse(client, 2) == ["text", "text"]
    assert caplog.messages == []


def test_a_demand_for_any_tool_gets_text_and_the_user_is_told_once(client, caplog):
    for _ in range(3):
        assert kinds(client.messages.create(**asking("Go"), tools=TOOLS[2:], tool_choice=ANY)) == ["text"]
    (record,) = caplog.records
    assert record.name == "ctxpolicy"
    assert record.message.endswith("pass --call-tool final_result.")


@pytest.mark.parametrize(
    ("named", "options", "expected"),
    [
        (["search"], {}, ["search", "text"] * 2),
        (["search"], {"beside_result": ["search"]}, ["search", "text"] * 2),
        (["final_result", "search"], {}, ["final_result", "search", "text", "final_result"]),
        (["search"], {"tool_choice": {"type": "none"}}, ["text"] * 4),
        (["search"], {"tool_choice": ANY}, ["search", "text"] * 2),
        (
            ["search", "final_result"],
            {"tool_choice": ANY, "beside_result": ["final_result"]},
            ["search", "final_result"] * 2,
        ),
    ],
)
def test_a_named_tool_is_called_once_in_a_user_turn(facts, named, options, expected):
    with served(facts, named) as client:
        assert converse(client, 4, **options) == expected


def test_a_name_that_no_request_offers_is_reported(facts, caplog):
    with served(facts, ["search", "serach"]) as client:
        converse(client, 1)
    assert caplog.messages == ["--call-tool serach: no request offered a tool of that name."]


@pytest.mark.parametrize(
    "tool",
    [{"type": "bash_20250124", "name": "bash"}, {"name": "bash", "input_schema": {"type": "object", "not": {}}}],
)
def test_the_user_is_told_of_a_tool_whose_input_cannot_be_made(facts, caplog, tool):
    with served(facts, ["bash"]) as client:
        reply = client.messages.create(**asking("Go"), tools=[tool])
    assert kinds(reply) == ["text"]
    assert "--replies" in caplog.text


def test_thinking_with_a_budget_opens_the_reply_and_can_be_sent_back(facts):
    with served(facts, ["search"]) as client:
        seen = converse(client, 2, thinking={"type": "enabled", "budget_tokens": 1024})
    assert seen == ["thinking", "search", "thinking", "text"]


def test_the_manuals_script_is_used_in_order_and_only_by_calls_that_want_an_answer(facts, tmp_path):
    (tmp_path / "replies").write_text(re.search(r"```jsonl\n(.*?)```", (ROOT / "docs/offline.md").read_text(), re.S)[1])
    with served(facts, (), tmp_path / "replies") as client:
        warmed = client.messages.create(**asking("Go") | {"max_tokens": 0})
        assert (warmed.content, warmed.stop_reason, warmed.usage.output_tokens) == ([], "max_tokens", 0)
        assert client.messages.count_tokens(model=MODEL, messages=asking("Go")["messages"]).input_tokens > 0
        with pytest.raises(anthropic.BadRequestError):
            client.messages.create(**asking(""))
        replies = [client.messages.create(**asking("Go")) for _ in range(3)]
        with pytest.raises(anthropic.RateLimitError) as raised:
            client.messages.create(**asking("Go"))
        structured, placeholder = (client.messages.create(**asking("Go")).content[0].text for _ in range(2))
    assert list(map(kinds, replies)) == [["text"], ["text", "search"], ["read", "read"]]
    assert len({block.id for block in replies[2].content}) == 2
    assert raised.value.response.headers["retry-after"] == "1"
    assert json.loads(structured) == {"city": "Oslo"}
    assert placeholder.startswith("Simulated reply")


def test_a_fifth_marker_is_rejected_in_the_shape_of_the_api(client):
    marked = [{"type": "text", "text": "Rule", "cache_control": {"type": "ephemeral"}}]
    client.messages.create(**asking("Go"), system=marked * 4)
    with pytest.raises(anthropic.BadRequestError) as raised:
        client.messages.create(**asking("Go"), system=marked * 5)
    assert (raised.value.body["type"], raised.value.body["error"]["type"]) == ("error", "invalid_request_error")


def test_models_are_listed(client):
    assert MODEL in [model.id for model in client.models.list()]
    assert client.models.retrieve(MODEL).id == MODEL


@pytest.mark.parametrize(
    ("method", "path", "body", "headers", "status"),
    [
        ("HEAD", "/api/hello", None, {}, 200),
        ("DELETE", "/v1/files/file_1", None, {}, 404),
        ("POST", "/v1/files", b"--upload", {}, 404),
        ("POST", "/v1/messages/batches", b"{}", {}, 404),
        ("POST", "/v1/messages", b"{", {}, 400),
        ("POST", "/v1/messages", b"{}", {}, 400),
        ("POST", "/v1/messages", b'{"messages": 5, "tools": 5, "model": 5}', {}, 400),
        ("POST", "/v1/messages", b"plain", {"content-encoding": "gzip"}, 400),
        ("POST", "/v1/messages", None, {"content-length": "-1"}, 400),
        ("TRACE", f"/v1/messages?key={DUMMY_KEY}", None, {}, 501),
    ],
)
def test_other_calls_are_answered_in_silence(client, capfd, caplog, method, path, body, headers, status):
    with connection(client.base_url) as link:
        link.request(method, path, body, headers | {"x-api-key": DUMMY_KEY})
        assert link.getresponse().status == status
    assert (capfd.readouterr().err, caplog.text) == ("", "")


def test_a_fault_of_its_own_is_a_500_that_quotes_nothing(client, monkeypatch, caplog):
    monkeypatch.setattr(Placeholders, "blocks", lambda *_: {}[DUMMY_KEY])
    with pytest.raises(anthropic.InternalServerError) as raised:
        client.messages.create(**asking("Go"))
    assert raised.value.response.headers["x-should-retry"] == "false"
    assert "KeyError" in caplog.text
    assert DUMMY_KEY not in caplog.text + raised.value.response.text


def test_500_open_connections_are_served_and_no_request_is_kept(facts):
    resource = pytest.importorskip("resource")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with OfflineApi(facts) as api, ExitStack() as stack:
        # Both ends of each connection are in this process.
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        links = [stack.enter_context(connection(api.url)) for _ in range(500)]
        for number, link in enumerate(links):
            link.request("POST", "/v1/messages?crowd", json.dumps(asking(f"Question {number}")))
        texts = {json.load(link.getresponse())["content"][0]["text"] for link in links}
        assert len(texts) == 500
        assert not [each for each in gc.get_objects() if type(each) is Received and each.path.endswith("crowd")]
