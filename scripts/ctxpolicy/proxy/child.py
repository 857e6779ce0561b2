"""Runs a command as a shell would: its streams, signals and exit code pass through."""

import asyncio
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

NOT_EXECUTABLE, NOT_FOUND, KILLED = 126, 127, 128
_FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_FORWARDED = (*_FROM_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


class NotStarted(Exception):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


async def exit_status(command: Sequence[str], environment: Mapping[str, str]) -> int:
    loop = asyncio.get_running_loop()
    arrived: asyncio.Queue[signal.Signals] = asyncio.Queue()
    # A signal that our caller ignores, as nohup does, stays ignored for the child only if we set no handler.
    handled = [number for number in _FORWARDED if signal.getsignal(number) != signal.SIG_IGN]
    for number in handled:
        loop.add_signal_handler(number, arrived.put_nowait, number)
    try:
        # To read a terminal the child must share our process group. Without one it gets its own,
        # so that a signal sent to our whole group reaches it once.
        own_group = _foreground_group() is None
        child = await _start(command, environment, own_group)
        forwarding = asyncio.create_task(_forward(arrived, child.pid, own_group))
        status = await child.wait()
        forwarding.cancel()
    finally:
        for number in handled:
            loop.remove_signal_handler(number)
    return KILLED - status if status < 0 else status


async def _start(command: Sequence[str], environment: Mapping[str, str], own_group: bool) -> asyncio.subprocess.Process:
    try:
        # Python's own descriptors are not inherited. Those left open are the caller's, as in `<(...)`.
        return await asyncio.create_subprocess_exec(
            *command, env=environment, close_fds=False, process_group=0 if own_group else None
        )
    except FileNotFoundError:
        raise NotStarted(f"{command[0]}: command not found", NOT_FOUND) from None
    except OSError as error:
        raise NotStarted(f"{command[0]}: {error.strerror}", NOT_EXECUTABLE) from None


async def _forward(arrived: asyncio.Queue[signal.Signals], pid: int, own_group: bool) -> None:
    while True:
        number = await arrived.get()
        with suppress(ProcessLookupError, PermissionError):
            if own_group:
                os.killpg(pid, number)
            # The terminal has sent Ctrl-C to the child already, and many programs take a second one as "quit now".
            elif number not in _FROM_KEYBOARD or _foreground_group() != os.getpgrp():
                os.kill(pid, number)


def _foreground_group() -> int | None:
    """None if this process has no terminal."""
    try:
        with Path(os.ctermid()).open("rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno())
    except OSError:
        return None
