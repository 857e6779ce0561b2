"""`ctxpolicy proxy`: the guard behind a base URL."""

import asyncio
import logging
import resource
import signal
import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress

from ctxpolicy.cli.options import refuse_ignored
from ctxpolicy.cli.proxy_options import add_proxy_options, settings_from
from ctxpolicy.core.display import json_text, plain
from ctxpolicy.proxy.server import serving
from ctxpolicy.proxy.settings import CLAUDE_API, Settings

DEFAULT_PORT = 8470
# macOS refuses the first, even where it states no hard limit.
_OPEN_FILES = (65_536, 10_240)
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=DEFAULT_PORT, help=f"default {DEFAULT_PORT}; 0 takes a free one")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on; default loopback")
    add_proxy_options(parser)


def run(args: Namespace) -> int:
    if not args.record:
        refuse_ignored(args, ["--bodies", "--key-file"], "without --record")
    logging.basicConfig(format="%(asctime)s %(message)s")
    _allow_many_connections()
    asyncio.run(_serve(settings_from(args), args))
    return 0


def _allow_many_connections() -> None:
    """Each open call takes two files, and a shell often allows only 256 or 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in _OPEN_FILES:
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        with suppress(ValueError, OSError):
            if 0 <= soft < allowed:
                resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
            return


async def _serve(settings: Settings, args: Namespace) -> None:
    loop, stopped = asyncio.get_running_loop(), asyncio.Event()
    for number in _STOP_SIGNALS:
        loop.add_signal_handler(number, stopped.set)
    async with serving(settings, args.host, args.port) as proxy:
        upstream = "a simulated API" if settings.offline else settings.upstream or CLAUDE_API
        if args.format == "json":
            print(json_text({"url": proxy.url, "upstream": upstream}), end="", flush=True)
        else:
            print(plain(f"Listening on {proxy.url}, for {upstream}. Use it as your client's base URL."), flush=True)
        await stopped.wait()
        for number in _STOP_SIGNALS:
            loop.remove_signal_handler(number)
            signal.signal(number, signal.SIG_DFL)
        print("Finishing open calls. A second signal stops at once.", file=sys.stderr)
