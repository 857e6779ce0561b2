"""What the agents are told from the log and the references. It is saved, so that a replay needs neither."""

import json
from collections.abc import Callable, Mapping

from ctxpolicy.review.tools import Tool

_FROM_OUTSIDE = ("compare", "price", "reference")


class Lookups:
    def __init__(self, saved: Mapping[str, str] | None = None) -> None:
        self.answers = dict(saved or {})

    def answer(self, question: str, look_up: Callable[[], str]) -> str:
        if not isinstance(self.answers.get(question), str):
            self.answers[question] = look_up()
        return self.answers[question]

    def remembering(self, tool: Tool) -> Tool:
        def run(given: object) -> str:
            return self.answer(f"{tool.name} {json.dumps(given, sort_keys=True)}", lambda: tool.run(given))

        return tool._replace(run=run) if tool.name in _FROM_OUTSIDE else tool
