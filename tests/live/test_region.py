import anthropic
import pytest

from ctxpolicy import Guard
from ctxpolicy.readers import Log
from tests.traffic import body, chat


@pytest.mark.parametrize("region", ["global", "eu", "us-east5"])
def test_a_recording_carries_the_vertex_location(api, trace, region):
    place = {"region": region, "project_id": "p", "base_url": f"{api.url}/v1"}
    client = anthropic.AnthropicVertex(access_token="dummy", middleware=[Guard(record=trace)], **place)
    client.messages.create(**body(chat(1), cache_control=...))
    assert [each.region for each in Log(trace)] == [region]
