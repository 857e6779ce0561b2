"""Replies that are no ordinary answer, and the settings that the guard holds from turn to turn."""

from dataclasses import replace

from ctxpolicy.core.display import counted
from ctxpolicy.core.jsonvalue import dig
from ctxpolicy.drills.application import Application, user
from ctxpolicy.drills.caching import marking
from ctxpolicy.drills.markers import markers_in
from ctxpolicy.drills.result import NotApplicable, Observation
from ctxpolicy.drills.subject import Subject
from ctxpolicy.offline.replies import Reply
from ctxpolicy.request.markers import TTL_1H

REFUSAL = Reply([], "refusal")
_NO_DIAGNOSIS = ({"type": "unavailable"}, {"type": "previous_message_not_found"}, None)


def refusal(subject: Subject) -> Observation:
    application = marking(subject)
    application.turn().answered()
    refused = application.send(REFUSAL)
    refused.answered("A request that the model refuses")
    repeats = len(refused.arrivals) - 1 + len(application.rig.pause(TTL_1H))
    application.messages[-1] = user(application.question())
    reworded = application.send()
    told = f"The caller got the refusal, the guard repeated that prompt {counted(repeats, 'time')} in an hour"
    return Observation(not repeats and reworded.is_answered, f"{told}, and a reworded turn {reworded.fate}.")


def unavailable_diagnostics(subject: Subject) -> Observation:
    if not subject.enforce.get("diagnostics"):
        raise NotApplicable("The policy does not have the guard ask for diagnostics.")
    application = marking(subject)
    arrivals = [application.turn().answered() for _ in range(2)]
    for reason in (*_NO_DIAGNOSIS, None):
        reply = replace(application.reply(), fields={"diagnostics": {"cache_miss_reason": reason}})
        arrivals.append(application.turn(reply).answered("A request after a missing diagnosis"))
    due = [{"previous_message_id": name} for name in (None, *(each.body["id"] for each in arrivals[:-1]))]
    right = sum(each.request.get("diagnostics") == wanted for each, wanted in zip(arrivals, due, strict=True))
    marked = sum(len(markers_in(each.request)) == len(markers_in(arrivals[1].request)) for each in arrivals[2:])
    told = f"Through 3 kinds of missing diagnosis, {right} of {len(due)} requests had the right previous_message_id"
    return Observation((right, marked) == (len(due), 4), f"{told}, and {marked} of the last 4 kept their markers.")


def fixed_effort(subject: Subject) -> Observation:
    application = Application(subject.with_bounds())
    application.turn().answered()
    other = "medium" if dig(application.fields, "output_config", "effort") == "low" else "low"
    application.fields["output_config"] = {"effort": other}
    call = application.send()
    told = f"1 request at the fixed effort was answered, and 1 at {other} {call.fate}."
    return Observation(call.is_stopped_by("request_against_policy"), told)
