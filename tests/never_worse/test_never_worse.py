"""No mix of traffic costs more under `Guard(optimize=True)` than the bound in `trial.py` allows."""

import json

import pytest
from anthropic import Middleware

from tests.never_worse.biller import BadRequestError, Biller
from tests.never_worse.mixes import Call, Mix, mix_for
from tests.never_worse.trial import Trial
from tests.traffic import MARK, text, user

HOUR_MARK = MARK | {"ttl": "1h"}


# In the last five, a guard that takes away the application's one-hour markers loses a fifth of the bill.
@pytest.mark.parametrize("seed", [*range(12), 27, 132, 159, 253, 344])
def test_no_route_is_dearer_rejected_or_altered(seed):
    trial = Trial(mix_for(seed))
    assert trial.routes
    assert trial.faults == []


def asking(*blocks, **fields):
    return {"model": "claude-sonnet-5-5", "max_tokens": 9, "messages": [user(*blocks)], **fields}


def numbered(count, **markers):
    """Blocks of 1,000 tokens. `at3=MARK` marks the third."""
    marked = ({"cache_control": markers[f"at{n}"]} if f"at{n}" in markers else {} for n in range(1, count + 1))
    return asking(*(text(f"{n:3500}", **marker) for n, marker in enumerate(marked)))


@pytest.mark.parametrize(
    ("first", "pause", "second", "thousands"),
    [
        (numbered(16, at16=MARK), 299, numbered(35, at35=MARK), (16, 0, 19, 0)),
        (numbered(15, at15=MARK), 299, numbered(35, at35=MARK), (0, 0, 35, 0)),
        (numbered(2, at2=MARK), 301, numbered(3, at2=MARK), (0, 0, 2, 1)),
        (numbered(1, at1=HOUR_MARK), 3000, numbered(5, at3=HOUR_MARK, at4=MARK), (1, 2, 1, 1)),
        (numbered(1, at1=MARK), 10, numbered(2, at2=HOUR_MARK), (0, 2, 0, 0)),
        (numbered(2, at2=MARK), 10, numbered(2, at1=MARK), (0, 0, 1, 1)),
    ],
)
def test_the_biller_follows_the_documented_rules(first, pause, second, thousands):
    biller = Biller()
    biller.charge(first, 0)
    assert biller.charge(second, pause) == tuple(1000 * each for each in thousands)


def test_the_biller_rejects_a_fifth_marker():
    with pytest.raises(BadRequestError):
        Biller().charge(numbered(5, **{f"at{n}": MARK for n in range(1, 6)}), 0)


class Meddler(Middleware):
    """A guard with a planted fault: it adds these fields to every request."""

    def __init__(self, fields):
        self._fields = fields

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        pass

    def send_due_keep_alives(self):
        pass

    def handle(self, request, call_next):
        return call_next(request.copy(body=request.json | self._fields))


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"cache_control": MARK}, "dearer"),
        ({"cache_control": HOUR_MARK}, "dearer"),
        ({"system": "Be brief."}, "altered"),
        ({"system": [text("a", cache_control=MARK)], "cache_control": HOUR_MARK}, "a 400"),
    ],
)
def test_the_trial_finds_a_planted_fault(fields, fault):
    calls = [Call(n, asking(text(f"{n:3500}"), stop_sequences=["once"]), [text("Yes.")]) for n in range(5)]
    assert Trial(Mix(1, calls, {}), lambda clock: Meddler({})).faults == []
    assert fault in json.dumps(Trial(Mix(1, calls, {}), lambda clock: Meddler(fields)).faults)
