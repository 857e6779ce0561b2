"""What a pair of cases cannot show: what repairs give, the warnings of codes that are errors, and the draft itself."""

import base64

import pytest
from jsonschema import Draft202012Validator

from ctxpolicy import rules
from ctxpolicy.rules import metaschema
from ctxpolicy.rules.repair import repair
from tests.rules.cases import HELLO, closed, document, formatted, said, sent
from tests.rules.cases_pages import PNG, PNG_TEXT, attached, crowd
from tests.traffic import assistant, text, user

VALUES = [None, True, 0, 1, -1, 1.5, 2.0, "", "string", "a#b", [], ["a"], ["a", "a"], ["null"], [{}], [1], {}]
VALUES += [{"a": {}}, {"a": ["b"]}, {"a": 1}]


def severities(exchange, facts, code):
    return [found.severity for found in rules.check(exchange, facts) if found.code == code]


@pytest.mark.parametrize("keyword", sorted(metaschema.KEYWORDS - {"$vocabulary"}))
def test_each_keyword_takes_what_the_published_metaschema_takes(keyword):
    published = Draft202012Validator(Draft202012Validator.META_SCHEMA)
    for value in VALUES:
        faults = list(metaschema.faults("tool_schema_invalid", "", {keyword: value}, is_root=False))
        assert (not faults) == published.is_valid({keyword: value}), value


@pytest.mark.parametrize(
    "spelt", [f"b'{PNG_TEXT}'", base64.urlsafe_b64encode(PNG).decode(), base64.encodebytes(PNG).decode()]
)
def test_a_safe_repair_gives_the_standard_base64_of_the_same_bytes(spelt, facts):
    mended = repair(said(user(attached(spelt))), facts, unsafe=False)
    assert mended.exchange.request["messages"] == [user(attached(PNG))]


def test_a_nullable_enum_is_split_into_branches(facts):
    exchange = sent(**formatted(closed(a={"type": ["string", "null"], "enum": ["x", None]})))
    schema = repair(exchange, facts, unsafe=True).exchange.request["output_config"]["format"]["schema"]
    assert schema == closed(a={"anyOf": [{"type": "string", "enum": ["x"]}, {"type": "null"}]})


def test_between_two_copies_of_the_vision_page_the_former_edge_only_warns(facts):
    assert severities(crowd(2001, day="2026-10-01"), facts, "media_too_large") == ["warning"]


@pytest.mark.parametrize(("day", "expected"), [("2026-08-01", ["error"]), ("2026-11-12", [])])
def test_google_clouds_limit_on_an_image_rose_from_5_to_10_mb(day, expected, facts):
    exchange = said(user(attached(PNG + bytes(4_500_000))), provider="vertex", day=day)
    assert severities(exchange, facts, "media_too_large") == expected


@pytest.mark.parametrize(("index", "expected"), [(0, []), (1, ["warning"])])
def test_a_citation_of_a_document_that_is_gone_warns(index, expected, facts):
    place = {"document_index": index, "document_title": None, "start_char_index": 0, "end_char_index": 2}
    answer = text("Hi", citations=[{"type": "char_location", "cited_text": "Hi", **place}])
    assert severities(said(user(document(True)), assistant(answer), HELLO), facts, "citation_unresolved") == expected
