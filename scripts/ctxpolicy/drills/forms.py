"""The changes to a prompt's form, each on a conversation with the fault that it mends."""

import json

from ctxpolicy.drills.application import MARKER, Application, text, tool
from ctxpolicy.drills.reduction import said
from ctxpolicy.drills.result import NotApplicable, Observation
from ctxpolicy.drills.subject import Subject

_TURNS = 8
_WINDOW_MESSAGES, _SLIDING_TURNS = 13, 24


def _application(subject: Subject) -> Application:
    application = Application(subject.with_bounds())
    application.fields["cache_control"] = MARKER
    return application


def steady_tools(subject: Subject) -> Observation:
    application = _application(subject)
    tools, orders = [*application.fields["tools"], tool("drill_count"), tool("drill_weigh")], set()
    for turn in range(_TURNS):
        application.fields["tools"] = tools[turn % 3 :] + tools[: turn % 3]
        orders.add(tuple(each["name"] for each in application.turn().answered().request["tools"]))
    is_whole = all(sorted(order) == sorted(each["name"] for each in tools) for order in orders)
    told = f"{_TURNS} requests with their tools in 3 orders arrived in {len(orders)}"
    return Observation(len(orders) == 1 and is_whole, f"{told}, with {'every tool' if is_whole else 'other tools'}.")


def volatile_system(subject: Subject) -> Observation:
    application = _application(subject)
    standing, moved, lost = application.fields["system"][0]["text"], [], 0
    for turn in range(_TURNS):
        clock = f"Current time: 12:{turn:02}:00"
        application.fields["system"] = [text(f"{clock}\n{standing}")]
        arrived = application.turn().answered().request
        in_system, at_end = clock in json.dumps(arrived["system"]), clock in json.dumps(arrived["messages"][-1])
        moved.append(at_end and not in_system)
        lost += not (in_system or at_end)
    told = f"A clock in the system prompt arrived in the last message in {sum(moved)} of {_TURNS} requests"
    return Observation(moved[-1] and not lost, f"{told}, and was lost in {lost}.")


def sliding_window(subject: Subject) -> Observation:
    # What must stay verbatim has drills of its own, and would stop an application that drops its turns.
    application = _application(subject.enforcing(retention={}))
    if subject.view["compaction"] or any(subject.view["editing"].values()):
        raise NotApplicable("The repair leaves requests with context edits alone, and this model's have them.")
    slid = restored = damaged = 0
    for _ in range(_SLIDING_TURNS):
        slid += len(application.messages) > _WINDOW_MESSAGES
        application.messages = application.messages[-_WINDOW_MESSAGES:]
        application.add([text(application.words(300))])
        call = application.turn()
        arrived, written = call.answered().request["messages"], call.written["messages"]
        restored += len(arrived) > len(written)
        damaged += list(map(said, arrived[-len(written) :])) != list(map(said, written))
    told = f"Of {slid} requests that dropped their oldest turn, {restored} arrived with turns put back"
    return Observation(restored > 0 and not damaged, f"{told}, and {damaged} with the written ones changed.")
