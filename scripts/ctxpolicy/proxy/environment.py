"""The environment in which a program finds the proxy without a change to its code."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from ctxpolicy.core.errors import CannotRun
from ctxpolicy.offline import DUMMY_KEY
from ctxpolicy.proxy.settings import CLAUDE_API

# LangChain prefers the second to the first, and LiteLLM the third.
BASE_URLS = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE")
# The Vercel AI SDK's base URL ends in /v1, and LiteLLM's may be the whole endpoint.
_ENDPOINT = re.compile(r"(/v1(/messages)?)?/*$")

# Claude Code turns these off behind any base URL but Anthropic's, which would change the traffic that is measured.
_CLAUDE_CODE_DEFAULTS = {"ENABLE_TOOL_SEARCH": "true", "CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING": "1"}
# LangChain sends even loopback calls to the first. With the second, LiteLLM would add no path to our URL.
_DETOURS = ("ANTHROPIC_PROXY", "LITELLM_ANTHROPIC_DISABLE_URL_SUFFIX")
_NETWORK_PROXIES = {"http_proxy", "https_proxy", "all_proxy", "claude_code_http_proxy", "claude_code_https_proxy"}
# scripts/run.sh needs PYTHONPATH for itself, and leaves the caller's here.
_CALLERS_PYTHONPATH = "CTXPOLICY_CALLERS_PYTHONPATH"

_KEY_NAME = re.compile(r"(ANTHROPIC|CLAUDE)_(\w+_)?KEY")
_KEY_PREFIX = "sk-ant-"
_OTHER_ACCESS = re.compile(
    r"""(ANTHROPIC|CLAUDE)_(\w+_)?(TOKEN|(KEY|TOKEN|AUTH|CREDS)_FILE(_DESCRIPTOR)?)
    | ANTHROPIC_(CUSTOM_HEADERS|PROFILE|FEDERATION_RULE_ID|UNIX_SOCKET)
    | CLAUDE_CODE_USE_(BEDROCK|VERTEX|FOUNDRY|MANTLE|GATEWAY\w*|ANTHROPIC_\w+)
    | AWS_BEARER_TOKEN_BEDROCK
    | LANGSMITH_GATEWAY(_API_KEY)?""",
    re.VERBOSE,
)


def existing_upstream(environment: Mapping[str, str]) -> str | None:
    """Where the program would have sent its calls. None is the Claude API."""
    bases = _bases(environment)
    if len(set(bases.values())) > 1:
        # A guess could hand one host the key that was meant for the other.
        raise CannotRun(f"{' and '.join(bases)} name different servers; choose one with --upstream URL")
    return next((base for base in bases.values() if base != CLAUDE_API), None)


def child_environment(environment: Mapping[str, str], url: str, *, offline: bool) -> dict[str, str]:
    child = {name: value for name, value in environment.items() if name not in _DETOURS}
    if _CALLERS_PYTHONPATH in child:
        child.pop("PYTHONPATH", None)
        if path := child.pop(_CALLERS_PYTHONPATH):
            child["PYTHONPATH"] = path
    if offline:
        child = _without_access(child)
    # Behind a gateway of the user's own they were off already, and the gateway may not support them.
    if set(_bases(environment).values()) <= {CLAUDE_API}:
        child = _CLAUDE_CODE_DEFAULTS | child
    return child | _proxy_exemption(environment, urlsplit(url).hostname or "") | dict.fromkeys(BASE_URLS, url)


def _bases(environment: Mapping[str, str]) -> dict[str, str]:
    stated = {name: environment.get(name, "").strip() for name in BASE_URLS}
    return {name: _ENDPOINT.sub("", url) for name, url in stated.items() if url}


def _without_access(environment: Mapping[str, str]) -> dict[str, str]:
    """Keys are replaced, since programs read them by name. A token is removed, since clients prefer it to a key."""
    kept = {
        name: DUMMY_KEY if _KEY_NAME.fullmatch(name) or value.startswith(_KEY_PREFIX) else value
        for name, value in environment.items()
        if not _OTHER_ACCESS.fullmatch(name)
    }
    return kept | {"ANTHROPIC_API_KEY": DUMMY_KEY}


def _proxy_exemption(environment: Mapping[str, str], host: str) -> dict[str, str]:
    """Sets both spellings, because clients differ in which they read first."""
    if not any(name.lower() in _NETWORK_PROXIES for name in environment):
        # On macOS a lone no_proxy would make Python ignore the system's proxy settings.
        return {}
    exemption = {}
    for name, other in (("no_proxy", "NO_PROXY"), ("NO_PROXY", "no_proxy")):
        hosts = (environment.get(name) or environment.get(other, "")).strip()
        # Most clients take * for every host only when it stands alone.
        exemption[name] = hosts if hosts == "*" else f"{hosts},{host}".lstrip(",")
    return exemption
