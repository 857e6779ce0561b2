"""What `--offline` answers from: the user's scripted replies, and then placeholders."""

import logging
import secrets
from collections.abc import Collection
from pathlib import Path

from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.facts import Facts
from ctxpolicy.offline.placeholders import Placeholders, completed
from ctxpolicy.offline.replies import Reply
from ctxpolicy.offline.script import read_script
from ctxpolicy.offline.server import Received, SimulatedApi
from ctxpolicy.offline.transport import Answer, Request

log = logging.getLogger("ctxpolicy")


class OfflineApi(SimulatedApi):
    """A context manager that serves at `url`. It keeps no request. `tools` are those that the user lets it call."""

    def __init__(self, facts: Facts, tools: Collection[str] = (), replies: Path | None = None) -> None:
        # Runs may share a log, where equal ids would pass for one call and equal replies for one conversation.
        # Digits alone, so that every run counts the same tokens.
        self._run = f"{secrets.randbelow(10**9):09}"
        self._placeholders = Placeholders(tools)
        super().__init__(facts, read_script(replies) if replies else (), f"offline_{self._run}")

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        self._placeholders.report_never_offered()

    def _arrived(self, received: Received) -> None:
        self._placeholders.note_tools(received.body)

    def _answer(self, request: Request) -> Answer:
        try:
            return super()._answer(request)
        except Exception as error:
            self._failed(error)
            answer = self._refuse(500, "The simulated API could not answer this request.")
            answer.headers["x-should-retry"] = "false"
            return answer

    def _failed(self, error: BaseException) -> None:
        # An exception's own text may quote the request.
        log.warning("The simulated API could not answer a request: %s.", type(error).__name__)

    def _scripted(self, received: Received) -> Reply | None:
        return None if _only_warms(received) else super()._scripted(received)

    def _unscripted(self, received: Received, number: int) -> Reply:
        if _only_warms(received):
            return Reply([])
        return Reply(self._placeholders.blocks(received.body, f"{self._run}-{number}"))

    def _content(self, received: Received, reply: Reply, number: int) -> list[JsonObject]:
        return completed(reply.blocks, received.body, f"{self._run}_{number:06}")


def _only_warms(received: Received) -> bool:
    return received.body.get("max_tokens") == 0
