"""Lets one base URL serve clients that disagree on whether it ends in /v1."""

import re

_UNVERSIONED = re.compile(r"/(messages|files|skills)([/?]|$)")


def with_version(path: str) -> str:
    """The Vercel AI SDK reads ANTHROPIC_BASE_URL as the others do, but appends /messages and not /v1/messages."""
    return "/v1" + path if _UNVERSIONED.match(path) else path
