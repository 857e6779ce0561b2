"""What a URL says about a call: the platform, the endpoint and, on some platforms, the model."""

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

CREATE_BATCH, BATCH_RESULTS, CONVERSE = "create_batch", "batch_results", "converse"

_URL = re.compile(r"(?:\w+://(?:[^/@]*@)?([^/:?#]*)[^/?#]*)?([^?#]*)")
_HOSTS = {
    "anthropic": r"(.*\.)?anthropic\.com",
    "aws": r"(.*\.)?aws-external-anthropic\..*",
    "bedrock-mantle": r"(.*\.)?bedrock-mantle\..*",
    "google-anthropic": r"claude\.googleapis\.com",
    "foundry": r".*\.azure\.(com|us)",
}
_API_PATH = re.compile(r"/messages(/count_tokens|/batches(?:/([^/]+)/results)?)?$")
_BEDROCK_PATH = re.compile(r"/model/(.+)/(invoke|invoke-with-response-stream|converse|converse-stream|count-tokens)$")
_VERTEX_PATH = re.compile(r"/publishers/anthropic/models/([^/]+):(?:streamRaw|raw)Predict$")
_LOCATION_PATH = re.compile(r"/locations/([^/]+)/publishers/anthropic/")
_WORKSPACE_PATH = re.compile(r"/workspaces/([^/]+)/invoke/")


class Destination(NamedTuple):
    """`provider` is empty for a host that is no platform's own, such as a gateway."""

    provider: str
    endpoint: str
    model: str | None = None
    workspace: str | None = None
    batch: str = ""


@lru_cache(256)
def destination_of(url: str) -> Destination | None:
    """None for a URL that cannot be a call to the Messages API."""
    path = _split(url)[1]
    if bedrock := _BEDROCK_PATH.search(path):
        endpoint = {"invoke": "messages", "converse": CONVERSE, "count": "count_tokens"}[bedrock[2].split("-")[0]]
        return Destination("bedrock", endpoint, bedrock[1])
    if vertex := _VERTEX_PATH.search(path):
        counting = vertex[1] == "count-tokens"
        return Destination("vertex", "count_tokens") if counting else Destination("vertex", "messages", vertex[1])
    if not (api := _API_PATH.search(path)):
        return None
    endpoint = {None: "messages", "/count_tokens": "count_tokens", "/batches": CREATE_BATCH}.get(api[1], BATCH_RESULTS)
    workspace = _WORKSPACE_PATH.search(path)
    return Destination(platform_of(url), endpoint, workspace=workspace[1] if workspace else None, batch=api[2] or "")


def platform_of(url: str) -> str:
    host = _split(url)[0]
    return next((name for name, pattern in _HOSTS.items() if re.fullmatch(pattern, host)), "")


def region_of(url: str) -> str | None:
    """The location in a Vertex URL. On Bedrock the model's id decides where a call is served, whatever the host."""
    location = _LOCATION_PATH.search(_split(url)[1])
    return location[1] if location else None


def _split(url: str) -> tuple[str, str]:
    """The host and the path."""
    parts = _URL.match(url)
    host, path = parts.groups("") if parts else ("", "")
    return host.lower(), unquote(path).rstrip("/")
