"""Markers, features and the policy agree on which blocks a request holds."""

from copy import deepcopy

import pytest

from ctxpolicy.policy.apply import apply_caching
from ctxpolicy.request.blocks import find_blocks, prompt_blocks
from ctxpolicy.request.features import features_of
from ctxpolicy.request.markers import explicit_markers
from tests.traffic import MARK, assistant, body, call, chat, result, text, tool, user

MARKED = text("Inside.", cache_control=MARK)
HOLDERS = {
    "/content/0": result(content=[MARKED]),
    "/content/0/content/0": result(content=[{"type": "search_result", "source": "s", "content": [MARKED]}]),
    "/source/content/0": {"type": "document", "source": {"type": "content", "content": [MARKED]}},
}


def caching(*places, mode="managed"):
    markers = [{"at": at, "index": index, "ttl": "5m"} for at, index in places]
    return {"mode": mode, "breakpoints": markers, "keep_alive": None, "prewarm": False}


def test_a_block_knows_its_place():
    request = {"tools": [tool("a"), tool("b")], "system": "Hi", "messages": [{"content": [None, text("Hi")]}]}
    assert [(block.path, block.place) for block in prompt_blocks(request)] == [
        ("/tools/0", 0),
        ("/tools/1", 1),
        ("/system", -1),
        ("/messages/0/content/1", 1),
    ]


@pytest.mark.parametrize("inner", HOLDERS)
def test_a_nested_marker_is_counted_named_and_removed(inner):
    request = {"messages": [user(HOLDERS[inner])]}
    original, path = deepcopy(request), f"/messages/0/content/0{inner}"
    assert [marker.path for marker in explicit_markers(request)] == [f"{path}/cache_control"]
    assert ("field:cache_control", f"{path}/cache_control") in features_of(request)
    assert "cache_control" not in str(apply_caching(caching(mode="off"), request))
    assert request == original


def test_markers_come_in_the_order_in_which_their_blocks_end():
    request = {"messages": [user(result(content=[MARKED, MARKED], cache_control=MARK))]}
    paths = [marker.path.removeprefix("/messages/0/content/0") for marker in explicit_markers(request)]
    assert paths == ["/content/0/cache_control", "/content/1/cache_control", "/cache_control"]


def test_a_calls_input_is_never_searched():
    request = {"messages": [assistant(call(input={"content": [MARKED]}))]}
    assert explicit_markers(request) == []
    assert apply_caching(caching(mode="off"), request) == request


def test_a_fetched_page_is_entered_only_on_request():
    fetched = {"type": "web_fetch_tool_result", "content": {"content": {"type": "document"}}}
    request = {"messages": [assistant(fetched)]}

    def is_document(value):
        return value.get("type") == "document"

    assert find_blocks(request, is_document) == []
    assert [block.path for block in find_blocks(request, is_document, returned=True)] == [
        "/messages/0/content/0/content/content"
    ]


def test_very_deep_nesting_does_not_exhaust_the_stack():
    block = MARKED
    for _ in range(1500):
        block = result(content=[block])
    assert len(explicit_markers({"messages": [user(block)]})) == 1


def test_places_are_found_at_both_ends_of_a_long_history():
    messages = chat(40)
    last = len(messages) - 1
    sent = apply_caching(caching(("message_block", 1), ("previous_turn", 0), ("last_block", 0)), body(messages))
    assert [marker.block.message_index for marker in explicit_markers(sent)] == [1, last - 2, last]
