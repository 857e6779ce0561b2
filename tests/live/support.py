"""What the guard's tests share besides fixtures."""

import pytest

from ctxpolicy import RequestBlocked
from tests.policy.test_validator import POLICY
from tests.traffic import assistant, call, prose, result, user

NO_REDUCTION = {"/compaction": None, "/editing/tool_results": None, "/strategy": POLICY["strategy"][:1]}
ZDR = {"/retention/zero_data_retention": True, "/boundary/routed_elsewhere": ["data_privacy"]}


def blocked(client, request):
    with pytest.raises(RequestBlocked) as raised:
        client.beta.messages.create(**request)
    return [(found.code, found.path) for found in raised.value.findings]


def edits_of(received):
    return received.body.get("context_management", {}).get("edits", [])


def idle(guard, clock, seconds, step=5):
    for _ in range(seconds // step):
        clock.advance(step)
        guard.send_due_keep_alives()


def warmings(api):
    return [each for each in api.exchanges if each.request["max_tokens"] == 0]


def tool_loop(*names, task="Mend the parser."):
    """A history in which each of these tools was called in turn and has answered."""
    messages = [user(task)]
    for number, name in enumerate(names):
        call_id = f"toolu_{len(task)}_{number}"
        messages += [assistant(call(call_id, name)), user(result(call_id, content=prose(20, call_id)))]
    return messages
