"""One conversation to order, under the whole policy. It reports what happened and judges nothing."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Any, NamedTuple, TypedDict, cast

from ctxpolicy.core.display import counted, json_data, money
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.drills.application import MARKER, TOOL, Application, user
from ctxpolicy.drills.reduction import summarise
from ctxpolicy.drills.replies import REFUSAL
from ctxpolicy.drills.result import Stalled
from ctxpolicy.drills.rig import Call, quietly
from ctxpolicy.drills.subject import Subject, document_of
from ctxpolicy.facts import Facts
from ctxpolicy.live.terms import PolicySource
from ctxpolicy.offline.editing import CLEARED, blocks_of
from ctxpolicy.policy.document import opened
from ctxpolicy.policy.schema import schema_of
from ctxpolicy.policy.shape import Limits, Name
from ctxpolicy.policy.structure import schema_findings

_MOST_TURNS, _MOST_TOKENS, _USUAL_TURNS = 200, 2_000_000, 5
Turn = Annotated[int, Limits(minimum=1, maximum=_MOST_TURNS)]
Size = Annotated[int, Limits(minimum=0, maximum=_MOST_TOKENS)]


class Scenario(TypedDict, total=False):
    model: Annotated[Name, "The id of one of the policy's models; default the route's, or the first"]
    route: Annotated[Name, "The name of one of the policy's routes; default the model's first"]
    turns: Annotated[Turn, "Requests to try; default 5"]
    pause_seconds: Annotated[int, Limits(minimum=0, maximum=604_800), "After each turn; default 1"]
    tool_name: Annotated[str, Limits(pattern="^[a-zA-Z0-9_-]{1,128}$"), "The tool that each reply calls"]
    tool_result_tokens: Annotated[Size, "The size of each result; times turns, at most 2,000,000"]
    output_tokens: Annotated[Size, "What each reply is billed for, up to max_tokens; default a short reply"]
    refusal_at: Annotated[Turn, "The turn whose reply is a refusal"]
    failed_compaction_at: Annotated[Turn, "The turn that is made to compact, and gets no summary"]
    cut_result_at: Annotated[Turn, "The turn at which the application cuts its oldest tool result short"]


SCENARIO_SCHEMA = schema_of(Scenario)


class ScenarioResult(NamedTuple):
    """`stopped_at` is the turn that was blocked or rejected. `cleared_results` are those of the last answered turn."""

    observed: str
    answered: int
    stopped_at: int | None
    blocked_by: list[str]
    refusals: int
    summaries: int
    failed_summaries: int
    cleared_results: int
    warmings: int
    largest_prompt_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    usd: Decimal | None

    def as_json(self) -> JsonObject:
        return json_data(self._asdict())


def run_scenario(policy: PolicySource, facts: Facts, scenario: Mapping[str, Any]) -> ScenarioResult:
    """Raises `CannotRun`, with the field and the cause, for a scenario that cannot be played."""
    wanted = _checked(scenario)
    subject = _subject(document_of(policy), facts, wanted)
    if "failed_compaction_at" in wanted and not subject.view["compaction"]:
        raise CannotRun("scenario: /failed_compaction_at: the policy has no compaction for this model")
    with quietly():
        application = Application(subject, wanted.get("tool_name", TOOL))
        application.fields["cache_control"] = MARKER
        calls: list[Call] = []
        while len(calls) < wanted.get("turns", _USUAL_TURNS) and (not calls or calls[-1].is_answered):
            if calls:
                application.rig.pause(wanted.get("pause_seconds", 1))
            try:
                calls.append(_turn(application, wanted, len(calls) + 1))
            except Stalled as reason:
                raise CannotRun(f"scenario: {reason}") from None
    return _result(application, calls)


def _checked(scenario: object) -> Scenario:
    value = dict(scenario) if isinstance(scenario, Mapping) else scenario
    if faults := schema_findings(value, SCENARIO_SCHEMA):
        raise CannotRun(f"scenario: {faults[0].path or 'the top level'}: {faults[0].message}")
    wanted = cast(Scenario, value)
    turns = wanted.get("turns", _USUAL_TURNS)
    if turns * wanted.get("tool_result_tokens", 0) > _MOST_TOKENS:
        raise CannotRun(f"scenario: turns times tool_result_tokens must be at most {_MOST_TOKENS:,}")
    for name, turn in wanted.items():
        if name.endswith("_at") and cast(int, turn) > turns:
            raise CannotRun(f"scenario: /{name}: there are only {counted(turns, 'turn')}")
    if "refusal_at" in wanted and wanted["refusal_at"] == wanted.get("failed_compaction_at"):
        raise CannotRun("scenario: /refusal_at: that turn is the failed compaction")
    return wanted


def _subject(document: JsonObject, facts: Facts, wanted: Scenario) -> Subject:
    contents = opened(document)
    if strays := [route.model for route in contents.routes if route.model not in contents.views]:
        raise CannotRun(f"the policy has a route for {strays[0]}, which is not among its models")
    if "model" in wanted and wanted["model"] not in contents.views:
        raise CannotRun(f"scenario: /model: the policy's models are {', '.join(contents.views)}")
    routes = [route for route in contents.routes if route.model == wanted.get("model", route.model)]
    if "route" in wanted:
        if not (named := next((route for route in routes if route.name == wanted["route"]), None)):
            raise CannotRun(f"scenario: /route: the routes are {', '.join(each.name for each in routes) or 'none'}")
        return Subject(document, facts, contents.views[named.model], named)
    model = wanted.get("model", next(iter(contents.views)))
    return Subject(document, facts, contents.views[model], next((each for each in routes if each.model == model), None))


def _turn(application: Application, wanted: Scenario, number: int) -> Call:
    if number == wanted.get("cut_result_at"):
        _cut_oldest_result(application)
    application.rig.upstream.summary_fails = number == wanted.get("failed_compaction_at")
    if application.rig.upstream.summary_fails:
        return summarise(application)
    if number == wanted.get("refusal_at"):
        call = application.send(REFUSAL)
        application.add([application.question()])
        return call
    reply = application.reply(wanted.get("tool_name", TOOL))
    if "output_tokens" in wanted:
        reply.usage["output_tokens"] = min(wanted["output_tokens"], application.fields["max_tokens"])
    return application.turn(reply, wanted.get("tool_result_tokens", 0), pause=0)


def _cut_oldest_result(application: Application) -> None:
    for at, message in enumerate(application.messages):
        if blocks_of([message], "tool_result"):
            result, *others = message["content"]
            application.messages[at] = user(result | {"content": "[cut]"}, *others)
            return
    raise Stalled("/cut_result_at: the history has no tool result by then")


def _result(application: Application, calls: list[Call]) -> ScenarioResult:
    arrivals = application.rig.upstream.arrivals
    answers = [call.arrivals[-1] for call in calls if call.is_answered]
    summaries = [bool(block["content"]) for each in arrivals for block in each.summaries]
    summaries += [False for each in answers if each.request.get("compaction") and not each.summaries]
    costs = [each.usd for each in arrivals]
    result = ScenarioResult(
        observed="",
        answered=len(answers),
        stopped_at=None if calls[-1].is_answered else len(calls),
        blocked_by=list(dict.fromkeys(each.code for each in calls[-1].blocked)),
        refusals=sum(each.body["stop_reason"] == "refusal" for each in answers),
        summaries=summaries.count(True),
        failed_summaries=summaries.count(False),
        cleared_results=sum(
            block["content"] == CLEARED for each in answers[-1:] for block in blocks_of(each.read, "tool_result")
        ),
        warmings=sum(each.is_warming for each in arrivals),
        largest_prompt_tokens=max((each.size for each in answers), default=0),
        cache_read_tokens=sum(each.billed.read for each in answers),
        cache_write_tokens=sum(each.billed.written for each in answers),
        usd=None if None in costs else sum(filter(None, costs), Decimal()),
    )
    return result._replace(observed=_sentence(result, calls[-1]))


def _sentence(result: ScenarioResult, last: Call) -> str:
    events = [
        (result.refusals, "refusal", ""),
        (result.summaries, "summary", "summaries"),
        (result.failed_summaries, "failed compaction", ""),
        (result.cleared_results, "cleared result", ""),
        (result.warmings, "keep-alive or pre-warm", "keep-alives or pre-warms"),
    ]
    cost = "an unknown price" if result.usd is None else money(result.usd)
    parts = [
        f"The upstream answered {counted(result.answered, 'turn')} of up to {result.largest_prompt_tokens:,} tokens"
        f" for {cost}, with {result.cache_read_tokens:,} read from the cache and {result.cache_write_tokens:,} written",
        *(counted(*event) for event in events if event[0]),
        *([f"turn {result.stopped_at} {last.fate}"] if result.stopped_at else []),
    ]
    return "; ".join(parts) + "."
