"""Chat messages and inclusive counts in the API's terms."""

from copy import deepcopy

import pytest

from ctxpolicy.core.usage import Tokens, parse_usage
from ctxpolicy.readers.rebuilt.chat import request_from_chat
from ctxpolicy.readers.rebuilt.usage import usage_from_inclusive

MARKER = {"cache_control": {"type": "ephemeral"}}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
TOOL = {"name": "weather", "description": "Today's weather.", "input_schema": SCHEMA}
CALL = {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {"city": "Oslo"}}
SYSTEM = [{"type": "text", "text": "Be brief."} | MARKER]
RESULT = {"type": "tool_result", "tool_use_id": "toolu_1", "content": [{"type": "text", "text": "Rain"}]}
TURNS = [
    {"role": "user", "content": [{"type": "text", "text": "Oslo?"}]},
    {"role": "assistant", "content": [CALL]},
    {"role": "user", "content": [RESULT, {"type": "text", "text": "Thanks"}]},
]
OPENAI_CALL = {"id": "toolu_1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
LANGCHAIN_CALL = {"id": "toolu_1", "type": "tool_call", "name": "weather", "args": {"city": "Oslo"}}
STREAMED_CALL = CALL | {"input": {}, "partial_json": '{"city": "Oslo"}', "index": 0}
FORMS = {
    "openai": [
        {"role": "system", "content": "Be brief."} | MARKER,
        {"role": "user", "content": "Oslo?"},
        {"role": "assistant", "content": None, "tool_calls": [OPENAI_CALL]},
        {"role": "tool", "tool_call_id": "toolu_1", "content": "Rain"},
        {"role": "user", "content": "Thanks"},
    ],
    "langchain": [
        {"lc": 1, "type": "constructor", "id": ["langchain", "SystemMessage"], "kwargs": {"content": SYSTEM}},
        {"type": "human", "data": {"content": "Oslo?"}},
        {"type": "AIMessageChunk", "content": [STREAMED_CALL], "tool_calls": [LANGCHAIN_CALL]},
        {"type": "tool", "tool_call_id": "toolu_1", "content": "Rain", "status": "success"},
        ["human", "Thanks"],
    ],
    "api": [{"role": "system", "content": SYSTEM}, *TURNS],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_request_and_is_left_as_it_was(form: str) -> None:
    messages = deepcopy(FORMS[form])
    assert request_from_chat(messages, [TOOL]) == {"tools": [TOOL], "system": SYSTEM, "messages": TURNS}
    assert messages == FORMS[form]


def test_a_function_becomes_a_tool_and_a_server_tool_stays() -> None:
    function = {"name": "weather", "description": "Today's weather.", "parameters": SCHEMA}
    search = {"type": "web_search_20250305", "name": "web_search"}
    tools = [{"type": "function", "function": function} | MARKER, search]
    assert request_from_chat([], tools)["tools"] == [TOOL | MARKER, search]


def test_an_inline_image_becomes_a_source() -> None:
    part = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    (block,) = request_from_chat([{"role": "user", "content": [part]}], None)["messages"][0]["content"]
    assert block == {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}


@pytest.mark.parametrize("stated", [1007, 7])
def test_cached_tokens_are_taken_out_of_an_input_that_can_hold_them(stated: int) -> None:
    usage = parse_usage(usage_from_inclusive(stated, 5, 900, 100, 40))
    assert usage is not None
    assert usage.tokens == Tokens(uncached=7, read=900, write_5m=60, write_1h=40, output=5)


def test_a_cache_point_marks_the_block_before_it() -> None:
    content = [{"type": "text", "text": "Be brief."}, {"cachePoint": {"type": "default"}}]
    assert request_from_chat([{"role": "system", "content": content}])["system"] == SYSTEM
