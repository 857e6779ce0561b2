"""Sonnet 5.5 costs $2 a million in and $10 out. A five-minute write costs 1.25 times the input, a read a twentieth."""

import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.proxy.support import ONLY_MARKERS, OTHER_KEY, failure, lines_of, message
from tests.traffic import body, chat, prose, user

SUPPORT = [("x-ctxpolicy-route", "support")]


def series(client, name, label="route"):
    families = text_string_to_metric_families(client.call(line="GET /metrics").body.decode())
    samples = (sample for family in families for sample in family.samples)
    return {sample.labels[label]: sample.value for sample in samples if sample.name == f"ctxpolicy_{name}"}


def test_health_is_answered_without_the_upstream(proxied, upstream):
    response = proxied().call(line="GET /healthz", key=None)
    assert (response.status, json.loads(response.body)) == (200, {"status": "ok"})
    assert upstream.seen == []


def test_spend_and_failures_are_summed_by_route(proxied, upstream, trace):
    client, odd = proxied(), 'a "b" \\ c'
    for route in ("support", "support", odd):
        client.call(body(chat(1)), headers=[("x-ctxpolicy-route", route)])
    upstream.respond = lambda call: call.answer(failure("overloaded_error", "Overloaded"), 529)
    client.call(body(chat(1)), headers=SUPPORT)
    lines_of(trace, 4)
    each = (10 * 2 + 2000 * 2 / 20 + 100 * 10) / 1e6
    assert series(client, "spent_usd_total") == pytest.approx({"support": 2 * each, odd: each})
    assert series(client, "requests_total") == {"support": 3, odd: 1}
    assert series(client, "failed_requests_total") == {"support": 1, odd: 0}


def test_credentials_are_told_apart_by_number(proxied, trace):
    client = proxied()
    for options in ({}, {"key": OTHER_KEY}, {}):
        client.call(body(chat(1)), **options)
    lines_of(trace, 3)
    assert series(client, "requests_total", "credential") == {"1": 2, "2": 1}


def test_a_prompt_that_is_written_again_counts_as_lost(proxied, upstream, trace):
    usage = {"input_tokens": 0, "cache_creation_input_tokens": 2000, "output_tokens": 0}
    client, upstream.respond = proxied(), lambda call: call.answer(message(usage=usage))
    for number in (1, 2):
        client.call(body(chat(1)), headers=SUPPORT)
        lines_of(trace, number)
    assert series(client, "lost_usd_total") == pytest.approx({"support": 2000 * 2 * (1.25 - 1 / 20) / 1e6})


def test_the_saving_is_against_the_request_as_written(proxied, trace):
    client = proxied(ONLY_MARKERS)
    client.call(body([user(prose(5))], cache_control=...), headers=SUPPORT)
    lines_of(trace, 1)
    assert series(client, "saved_usd") == pytest.approx({"support": 2000 * 2 * (1 - 1 / 20) / 1e6}, rel=0.01)


def test_a_change_that_was_rejected_is_no_second_call_and_no_failure_of_the_clients(proxied, upstream, trace):
    rejection = failure("invalid_request_error", "No.")
    upstream.respond = lambda call: call.answer(rejection, 400) if len(upstream.seen) == 1 else call.answer()
    client = proxied(ONLY_MARKERS)
    client.call(body(chat(1), cache_control=...), headers=SUPPORT)
    lines_of(trace, 2)
    counts = [series(client, f"{name}_total")["support"] for name in ("requests", "failed_requests", "own_requests")]
    assert counts == [1, 0, 1]
