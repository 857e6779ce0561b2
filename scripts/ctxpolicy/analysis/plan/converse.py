"""A plan's advice for an application that calls Bedrock's Converse API."""

import json
import re
from dataclasses import replace

from ctxpolicy.analysis.audit.result import Audit
from ctxpolicy.analysis.plan import snippets
from ctxpolicy.analysis.plan.result import Action, Recommendation
from ctxpolicy.wire.converse_terms import converse_words

_BY_HAND = (
    "The guard and the proxy do not change Converse calls, so place each `cachePoint` in your own code. "
    "Keep-alives and pre-warms need the Messages API, since `maxTokens` cannot be 0."
)
_MARKING = re.compile(r'(?P<blocks>.+?)(?:\[(?P<index>-?\d+)\])?\["cache_control"\] = (?P<control>.+)')
_LAST_MESSAGE = 'request["messages"][-1]["content"]'


def for_converse(planned: Recommendation, audit: Audit) -> Recommendation:
    """A log that mixes the two APIs keeps the words of the Messages API, and gets only the note."""
    is_converse = [bool(use.sample.converse) for use in audit.models.values() if use.sample and use.sample.request]
    if not any(is_converse):
        return planned
    actions = tuple(map(_action, planned.actions)) if all(is_converse) else planned.actions
    return replace(planned, actions=actions, notes=(*planned.notes, _BY_HAND))


def _action(action: Action) -> Action:
    return action._replace(detail=converse_words(action.detail), code=_code(action.code))


def _code(code: str) -> str:
    """Only placements and the window have a Converse form. The last place goes first, so that none moves another."""
    markings = [_MARKING.fullmatch(line) for line in reversed(code.splitlines())]
    if all(markings):
        return "\n".join(_placing(each) for each in markings if each)
    return code if code == snippets.REPAIRS["sliding_window"] else ""


def _placing(marking: re.Match[str]) -> str:
    point = json.dumps({"cachePoint": json.loads(marking["control"]) | {"type": "default"}})
    blocks = marking["blocks"].replace('["tools"]', '["toolConfig"]["tools"]') if marking["index"] else _LAST_MESSAGE
    index = int(marking["index"] or -1)
    return f"{blocks}.append({point})" if index < 0 else f"{blocks}.insert({index + 1}, {point})"
