"""Repairs to a Converse body are written in its own form."""

import json

import pytest

from ctxpolicy.api import open_log
from ctxpolicy.rewriting.linting import lint_log

POINT, HI = {"cachePoint": {"type": "default"}}, {"text": "Hi"}
REASONING = {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "c2ln"}}}
TOOLS = {"tools": [{"toolSpec": {"name": "tide", "inputSchema": {"json": {"type": "object"}}}}]}


def call(name):
    return {"toolUse": {"toolUseId": name, "name": "tide", "input": {}}}


def result(name, *content, **fields):
    return {"toolResult": {"toolUseId": name, "content": list(content or [HI]), **fields}}


def notes(name):
    return {"document": {"format": "txt", "name": name, "source": {"bytes": "SGk="}}}


def body(*contents, roles="uauau"):
    messages = [
        {"role": "user" if role == "u" else "assistant", "content": content}
        for role, content in zip(roles, contents, strict=False)
    ]
    return {"modelId": "global.anthropic.claude-sonnet-4-6", "messages": messages, "toolConfig": TOOLS}


INTERRUPTED = result("a", {"text": "The call was interrupted and has no result."}, status="error")
PAIRS = {
    "after reasoning": (body([HI], [HI, REASONING, POINT], [HI]), body([HI], [HI, POINT, REASONING], [HI])),
    "after empty text": (body([HI, {"text": ""}, POINT]), body([HI, POINT])),
    "first in its list": (body([HI], [HI], [POINT, HI]), body([HI], [HI, POINT], [HI])),
    "after a document": (body([HI, notes("a"), POINT]), body([HI, POINT, notes("a")])),
    "inside a result": (
        body([HI], [call("a")], [result("a", HI, POINT)]),
        body([HI], [call("a")], [result("a"), POINT]),
    ),
    "document names": (body([HI, notes("a.txt"), notes("a txt")]), body([HI, notes("a txt (2)"), notes("a txt")])),
    "split results": (
        body([HI], [call("a"), call("b")], [result("a")], [result("b")], roles="uauu"),
        body([HI], [call("a"), call("b")], [result("a"), result("b")]),
    ),
    "no result": (
        body([HI, POINT], [call("a"), call("b")], [result("b")]),
        body([HI, POINT], [call("a"), call("b")], [INTERRUPTED, result("b")]),
    ),
}


@pytest.mark.parametrize(("wrong", "right"), PAIRS.values(), ids=PAIRS)
def test_the_body_is_repaired_in_its_own_form(facts, tmp_path, wrong, right):
    path = tmp_path / "request.json"
    path.write_text(json.dumps(wrong))
    (repaired,) = lint_log(open_log([path]), facts, lambda found: True, fix=True, unsafe=True).repairs
    assert repaired.repair.exchange.request == right
    assert not [found for found in repaired.repair.remaining if found.severity == "error"]
