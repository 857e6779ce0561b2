"""One command, from start to end behind a proxy of its own."""

import asyncio
import os
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from ctxpolicy.proxy.child import exit_status
from ctxpolicy.proxy.environment import child_environment
from ctxpolicy.proxy.held_log import HeldLog, held_log
from ctxpolicy.proxy.server import serving
from ctxpolicy.proxy.settings import Settings


class Finished(NamedTuple):
    status: int
    started: datetime
    calls: int
    log: HeldLog


def run_behind_proxy(command: Sequence[str], settings: Settings) -> Finished:
    started = datetime.now(UTC)
    with held_log() as log:
        status, calls = asyncio.run(_serve(command, settings))
    return Finished(status, started, calls, log)


async def _serve(command: Sequence[str], settings: Settings) -> tuple[int, int]:
    async with serving(settings) as proxy:
        status = await exit_status(command, child_environment(os.environ, proxy.url, offline=settings.offline))
    return status, proxy.calls
