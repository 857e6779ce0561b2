"""A changed request keeps every byte that it can."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxpolicy.proxy.splice import spliced

MARK = {"type": "ephemeral"}
WRITTEN = (
    b'{ "model" : "m", "temperature": 1.00,\n "tools": [ {"name": "b", "n": 1e2} ,{"name":"a"} ],\r\n'
    b' "messages": [ {"content": [{"text": "caf\\u00e9 \xc3\xa9 \\/"}] } ], "cache_control": {"type": "ephemeral"} }\n'
)


def with_last_block(request, change):
    (message,) = request["messages"]
    return request | {"messages": [message | {"content": [change(message["content"][0])]}]}


@pytest.mark.parametrize(
    ("change", "before", "after"),
    [
        (dict, b"", b""),
        (
            lambda request: with_last_block(request, lambda block: block | {"cache_control": MARK}),
            b'\\/"}',
            b'\\/","cache_control":{"type":"ephemeral"}}',
        ),
        (lambda request: dict(list(request.items())[:-1]), b', "cache_control": {"type": "ephemeral"}', b""),
        (lambda request: dict(list(request.items())[1:]), b'{ "model" : "m",', b"{"),
        (lambda request: request | {"cache_control": MARK | {"ttl": "1h"}}, b'ral"}', b'ral","ttl":"1h"}'),
        (
            lambda request: request | {"tools": request["tools"][::-1]},
            b'[ {"name": "b", "n": 1e2} ,{"name":"a"} ]',
            b' [{"name":"a"}, {"name": "b", "n": 1e2} ]',
        ),
    ],
)
def test_only_what_changed_is_written_anew(change, before, after):
    request = json.loads(WRITTEN)
    assert spliced(WRITTEN, request, change(request)) == WRITTEN.replace(before, after)


@pytest.mark.parametrize(
    "text", [b'{"a": 1, "b": 2, "a": 333}', b'{"a": 1, "a": 2}', b'{"a": "x,\\"b\\":", "b": 1, "a": 1}']
)
def test_a_name_that_stands_twice_keeps_its_last_value(text):
    request = json.loads(text)
    assert json.loads(spliced(text, request, request | {"c": 4})) == request | {"c": 4}


SCALARS = st.none() | st.booleans() | st.integers(-2, 2) | st.sampled_from([1.0, "", '"]},é'])
NAMES = st.sampled_from(["a", "b", 'c",', "é"])
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=4) | st.dictionaries(NAMES, inner), max_leaves=15)


def edited(value, draw):
    """It shares some of its parts with the value, in any order."""
    how = draw(st.integers(0, 5))
    if how == 0:
        return draw(VALUES)
    if how == 1 or not isinstance(value, dict | list):
        return value
    if isinstance(value, list):
        items = [edited(each, draw) for each in value] + draw(st.lists(VALUES, max_size=1))
        return draw(st.permutations(items))[draw(st.integers(0, 1)) :]
    members = {name: edited(each, draw) for name, each in value.items()} | draw(
        st.dictionaries(NAMES, SCALARS, max_size=1)
    )
    return dict(draw(st.permutations(list(members.items())))[draw(st.integers(0, 1)) :])


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.dictionaries(NAMES, VALUES), st.sampled_from([None, 1]), st.data())
def test_the_result_is_always_the_new_value_in_its_order(value, indent, data):
    text = json.dumps(value, indent=indent).encode()
    old = json.loads(text)
    new = edited(old, data.draw)
    assert json.dumps(json.loads(spliced(text, old, new))) == json.dumps(new)
