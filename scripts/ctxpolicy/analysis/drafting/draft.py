"""Draft a policy. Each value comes from the user, else the plan, else the log, else is a default marked as assumed."""

from collections.abc import Sequence
from copy import deepcopy
from math import ceil
from typing import Any, cast

from ctxpolicy.analysis.audit.result import Audit, ModelUse, Window
from ctxpolicy.analysis.drafting.survey import Survey
from ctxpolicy.analysis.goals import Goals
from ctxpolicy.analysis.plan.result import Recommendation
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, dig
from ctxpolicy.core.ledger import Ledger
from ctxpolicy.core.packet import packet_json
from ctxpolicy.facts import Facts
from ctxpolicy.policy import defaults, observed
from ctxpolicy.policy.document import Contents, opened, stated_edits, stored, whole_model_route
from ctxpolicy.policy.probes import needed_betas
from ctxpolicy.policy.routes import AS_SENT, RoutePolicy, Strategy
from ctxpolicy.policy.schema import MAX_ITEMS
from ctxpolicy.policy.shape import MAX_NUMBER, Bounds, Logged, Policy, Preflight, Pressure
from ctxpolicy.policy.spelling import results_to_keep
from ctxpolicy.policy.stated import assumption, is_stated, is_within, standing_assumptions, value_at
from ctxpolicy.policy.stored_shape import Document
from ctxpolicy.policy.strategy import choices_for, sources_needed, topics_touched
from ctxpolicy.policy.structure import structure_findings
from ctxpolicy.request.markers import resolve_markers
from ctxpolicy.tokens import TokenCounter

_ASSUMED_MAX_TOKENS = 32_000
# The newer tokenizer yields about 30% more tokens; this leaves some room above that.
_TOKENIZER_CHANGE = 1.35
_HEADROOM = 2
# What a person may choose. The rest of a policy is measured afresh from each log, or follows from these.
_CHOICES = (
    *("/overflow", "/continuity", "/retention", "/ledger/safety_margin"),
    *(f"/bounds/{name}" for name in defaults.BOUNDS),
)
# Features that the logged requests may already use, each with the value that means it is off.
_WHEN_OFF = {
    "/diagnostics": observed.diagnostics(False),
    "/editing/tool_results": None,
    "/editing/thinking_turns_kept": None,
    "/compaction": None,
    "/mid_conversation": observed.mid_conversation({}),
}
_PRESSURES: dict[str | None, Pressure] = {
    "tool_definitions": "tool_definitions",
    "tool_results": "tool_results",
    "web_results": "web_results",
    "thinking": "thinking",
    "media": "media",
    "text": "history",
    "tool_calls": "history",
}


def draft_policy(audit: Audit, survey: Survey, facts: Facts, goals: Goals, plan: Recommendation) -> Document:
    earlier = opened(goals.base) if goals.base else None
    stated = earlier.stated_routes if earlier else []
    main = goals.governed_model(audit)
    # Repriced traffic is all on one model.
    uses = [main, *(use for use in audit.models.values() if use is not main and not plan.model)]
    drafts = {
        plan.model or use.id: _Draft(use, audit, facts, goals) for use in uses[:MAX_ITEMS] if use.window and use.sample
    }
    planned = [route for route in _planned_routes(plan, stated) if route.model in drafts][: MAX_ITEMS - len(stated)]
    routes = [*stated, *planned]
    absent = {model: view for model, view in earlier.views.items() if model not in drafts} if earlier else {}
    predecessor = _predecessor(earlier, list(drafts)) if earlier else None
    views = {}
    for model, draft in drafts.items():
        if earlier:
            draft.inherit(earlier.main, earlier.views.get(model, predecessor if draft.use is main else None))
        if draft.use is main:
            draft.follow(plan)
        views[model] = draft.finished([route for route in routes if route.model == model], survey)
    # What a person stated for a model stays, with its measurements, even if this log has none of its traffic.
    routed = {route.model for route in stated}
    views |= {
        model: view
        for model, view in absent.items()
        if model in routed or (stated_edits(view) and view is not predecessor)
    }
    document = stored(Contents(views, routes, planned))
    if faults := structure_findings(document):
        path, message = faults[0].path, faults[0].message
        raise CannotRun(f"no policy can be drafted: the value for {path} is out of range ({message})")
    return completed(document, facts)


def _predecessor(earlier: Contents, models: list[str]) -> Policy | None:
    """The earlier policy's first model, where the application has moved from it to a new one."""
    has_moved = next(iter(earlier.views)) not in models and models[0] not in earlier.views
    return earlier.main if has_moved else None


def _planned_routes(plan: Recommendation, stated: Sequence[RoutePolicy]) -> list[RoutePolicy]:
    """A route that changes nothing is left out, unless its traffic could then fall to one that does."""
    taken = {(route.model, route.match) for route in stated}
    planned = [each.policy for each in plan.routes if (each.policy.model, each.policy.match) not in taken]
    changing = [route for route in (*stated, *planned) if route.strategy._replace(risk_usd=0.0) != Strategy()]
    return [route for route in planned if route in changing or any(_may_take(other, route) for other in changing)]


def _may_take(taker: RoutePolicy, route: RoutePolicy) -> bool:
    if taker.model != route.model or taker.match.name is not None:
        return False
    # The signs of a named route's requests are not known.
    if taker.match.tools is None or route.match.name is not None:
        return True
    return taker.match.tools == route.match.tools and not set(taker.match.sentences).isdisjoint(route.match.sentences)


def completed(document: Document, facts: Facts) -> Document:
    """A copy with all that follows from the settings filled in: the ledgers' sums, betas, sources and boundaries."""
    contents = opened(document)
    return stored(contents._replace(views={model: _completed(view, facts) for model, view in contents.views.items()}))


def _completed(policy: Policy, facts: Facts) -> Policy:
    policy = deepcopy(policy)
    target, boundary, stated = policy["target"], policy["boundary"], policy["ledger"]
    window = facts.model(target["model"], target["provider"]).window or stated["window"]
    ledger = Ledger(window, policy["preflight"]["tokens"], stated["reserve"], stated["safety_margin"], stated["growth"])
    stated["window"], stated["occupancy"] = ledger.window, ledger.occupancy
    stated["projected"], stated["margin"] = ledger.projected, ledger.margin
    target["betas"] = needed_betas(policy, facts)
    policy["sources"] = list(dict.fromkeys(policy["sources"] + sources_needed(policy)))
    boundary["routed_elsewhere"] = list(dict.fromkeys(boundary["routed_elsewhere"] + topics_touched(policy)))
    policy["assumptions"] = standing_assumptions(policy)
    return policy


class _Draft:
    """One model's view as the log shows it, and the steps that bring in the user's and the plan's choices."""

    def __init__(self, use: ModelUse, audit: Audit, facts: Facts, goals: Goals) -> None:
        self.use, self.audit, self.facts, self.goals = use, audit, facts, goals
        self.sample, self.window = cast(Exchange, self.use.sample), cast(Window, self.use.window)
        self.request = self.sample.params
        self.assumed: dict[str, str] = {}
        self._least_reserve = 0
        self.policy = self._as_logged()
        self._note_defaults()

    def _as_logged(self) -> Policy:
        sample, request = self.sample, self.request
        model, sdk = sample.model or self.use.id, sample.client or ""
        return {
            "format": 1,
            "target": {
                "model": model,
                "provider": sample.provider,
                "api_version": sample.api_version,
                "betas": [beta for beta in sample.betas or () if beta],
                "sdk": sdk if sdk in packet_json("knowledge/sdks.json")["entries"] else "unknown",
            },
            "boundary": {
                "managed_by": "client" if sample.client else "application",
                "routed_elsewhere": ["tool_runtime"] if request.get("tools") and not sample.client else [],
            },
            "strategy": [],
            "request": observed.settings(request),
            "preflight": self._preflight(model),
            "ledger": {
                "window": None,
                "occupancy": 0,
                "reserve": 0,
                "safety_margin": 0,
                "growth": max(self.window.ledger.growth, 0),
                "projected": 0,
                "margin": None,
            },
            "caching": deepcopy(AS_SENT),
            "diagnostics": observed.diagnostics(bool(request.get("diagnostics"))),
            "editing": observed.editing(request),
            "compaction": observed.compaction(request),
            "overflow": defaults.overflow(bool(sample.client)),
            "continuity": deepcopy(defaults.CONTINUITY),
            "retention": deepcopy(defaults.RETENTION),
            "mid_conversation": observed.mid_conversation(request),
            "bounds": self._bounds(),
            "sources": [],
            "assumptions": [],
            "gaps": [],
        }

    def _preflight(self, model_id: str) -> Preflight:
        """Recorded usage where there is some for this model, else an upper bound."""
        model, logged = self.facts.model(model_id, self.sample.provider), self.facts.model_of(self.sample)
        tokens, usage = self.window.tokens, None
        size = self.window.ledger.occupancy
        if model.id == logged.id and not self.window.estimated:
            size = tokens.prompt
            usage = {
                "input_tokens": tokens.uncached,
                "cache_read_input_tokens": tokens.read,
                "cache_creation_input_tokens": tokens.written,
            }
        elif self.window.estimated and self.sample.request:
            count = TokenCounter().count(self.sample.request, model, self.sample.betas)
            size = count.high or count.tokens
        elif model.id != logged.id and (model.tokenizer is None or model.tokenizer != logged.tokenizer):
            size = ceil(size * _TOKENIZER_CHANGE)
        return {
            "method": "recorded_usage" if usage else "local_estimate",
            "model": model_id,
            "tokens": size,
            "usage": cast(Any, usage),
            "remote_media": observed.has_remote_media(self.request),
        }

    def _bounds(self) -> Bounds:
        seen = self.use.extremes._asdict() | {"concurrency": self.audit.peak_concurrency}
        bounds: JsonObject = {}
        for name, least in defaults.BOUNDS.items():
            doubled = ceil(_HEADROOM * seen.get(name, 0))
            bounds[name] = min(max(least, doubled), defaults.LARGEST_BOUNDS[name])
            basis = "Twice the most in the log" if doubled > least else "A default"
            option = "--max-conversation-usd" if name == "usd" else f"--max-{name}"
            self.assumed[f"/bounds/{name}"] = f"{basis}, which stops nothing; state it with {option}."
        return cast(Bounds, bounds | {"usd": str(bounds["usd"])})

    def _note_defaults(self) -> None:
        if self.sample.betas is None:
            self.assumed["/target/betas"] = "Not recorded; these are the ones the settings need."
        if not self.request:
            self.assumed["/request"] = "The log has no request bodies, so the API's defaults stand in."
        elif self.sample.is_rebuilt:
            self.assumed["/request"] = "Rebuilt from telemetry; the API's defaults stand in for what that left out."
        self.assumed |= {
            "/ledger/safety_margin": "Up to 2% of the window; state it with --safety-margin.",
            "/continuity": "Rules for the client to follow; the audit may not see every break of them.",
            "/overflow": "A log does not show how a full window is handled, so the guard only reports one.",
        }
        for path, off in _WHEN_OFF.items():
            if value_at(self.policy, path) != off:
                self.assumed[path] = "As one request in the log has it; the guard adds it to no other."

    def _replace(self, path: str, value: object) -> None:
        """Set a section, or a field of one, and withdraw what was assumed about it."""
        *sections, name = path.split("/")[1:]
        dig(self.policy, *sections)[name] = deepcopy(value)
        self.assumed = {at: why for at, why in self.assumed.items() if not is_within(at, path)}

    def inherit(self, shared: Policy, own: Policy | None) -> None:
        """Keep what a person stated in the earlier policy. What that one only assumed is drafted again.

        A model without a view of its `own` there gets just what holds for all models, which any view has.
        """
        base = own or shared
        features = _WHEN_OFF if own else ("/diagnostics",)
        for path in (*_CHOICES, *(path for path in features if value_at(base, path) != _WHEN_OFF[path])):
            if is_stated(base, path):
                self._replace(path, value_at(base, path))
        self.policy["gaps"] = deepcopy(base["gaps"])
        self.policy["sources"] = list(base["sources"])
        if not own:
            return
        self.policy["target"]["sdk"] = own["target"]["sdk"]
        self.policy["boundary"]["routed_elsewhere"] += own["boundary"]["routed_elsewhere"]
        self._least_reserve = own["ledger"]["reserve"]
        if self.sample.betas is None:
            self.policy["target"]["betas"] = list(own["target"]["betas"])
        if not self.request and is_stated(own, "/request"):
            self._replace("/request", own["request"])
        if own["target"]["model"] == self.policy["target"]["model"]:
            self.policy["ledger"]["window"] = own["ledger"]["window"]

    def finished(self, routes: Sequence[RoutePolicy], survey: Survey) -> Policy:
        """`routes` are the model's."""
        policy = self.policy
        if routes and (whole := whole_model_route(routes, routes[0].model)) is not None:
            policy["caching"] = routes[whole].strategy.caching
        self._apply_stated()
        self._budget()
        self._choose_strategy(any(route.strategy.caching["breakpoints"] for route in routes))
        policy["logged"] = self._logged(survey)
        policy["assumptions"] = [assumption(policy, path, reason) for path, reason in self.assumed.items()]
        return policy

    def follow(self, recommendation: Recommendation) -> None:
        target = self.policy["target"]
        if recommendation.model:
            spelt = self.facts.spelling(recommendation.model, target["provider"], target["model"])
            target["model"] = spelt or recommendation.model
            self.policy["preflight"] = self._preflight(target["model"])
        if self.sample.client:
            return
        if recommendation.reduced_peak:
            self._cap(recommendation.reduced_peak, "The largest prompt in a replay with the planned reduction")
        for name, edit in (recommendation.editing or {}).items():
            if edit:
                self._replace(f"/editing/{name}", edit)
        if recommendation.compaction:
            self._replace("/compaction", recommendation.compaction)
            self.assumed["/compaction/block"] = "The client must handle the block, stream and usage as stated."

    def _apply_stated(self) -> None:
        for (section, name), value in self.goals.stated.items():
            self._replace(f"/{section}/{name}", value)
        retention, editing = self.policy["retention"], self.policy["editing"]
        if clearing := editing["tool_results"]:
            clearing["exclude_tools"] = list(dict.fromkeys(clearing["exclude_tools"] + retention["tools"]))
            clearing["keep"] = max(clearing["keep"], results_to_keep(retention))
        if editing["thinking_turns_kept"]:
            editing["thinking_turns_kept"] = max(editing["thinking_turns_kept"], retention["thinking_turns"])

    def _budget(self) -> None:
        """Fill in the reserve and the margin. Defaults shrink to fit, so that no guess gets a policy rejected."""
        policy = self.policy
        ledger, request, stated = policy["ledger"], policy["request"], self.goals.section("ledger")
        model = self.facts.model(policy["target"]["model"], self.sample.provider)
        self._cap_at_compaction()
        room = (model.window or MAX_NUMBER) - policy["preflight"]["tokens"]
        if not request["max_tokens"]:
            usual = min(ledger["reserve"] or _ASSUMED_MAX_TOKENS, room // 2)
            request["max_tokens"] = min(max(usual, self.use.largest_output, 1), model.max_output or MAX_NUMBER)
            self.assumed["/request/max_tokens"] = "Not recorded; state it with --reserve."
        if "reserve" not in stated:
            ledger["reserve"] = max(request["max_tokens"], self._least_reserve)
        if "/ledger/safety_margin" not in self.assumed:
            return
        ledger["safety_margin"] = defaults.safety_margin(model.window, policy["preflight"]["tokens"], ledger["reserve"])

    def _cap_at_compaction(self) -> None:
        """A log recorded without compaction overstates the prompts that a policy with it will send."""
        if (summary := self.policy["compaction"]) and not observed.compaction(self.request):
            largest = summary["trigger_tokens"] + self.policy["ledger"]["growth"]
            self._cap(largest, "The compaction trigger plus one turn")

    def _cap(self, tokens: int, basis: str) -> None:
        if tokens < (count := self.policy["preflight"])["tokens"]:
            self.assumed["/preflight/tokens"] = f"{basis}; without it the log reached {count['tokens']:,}."
            count["method"], count["tokens"], count["usage"] = "local_estimate", tokens, None

    def _choose_strategy(self, places_markers: bool) -> None:
        tokens = self.use.spend.tokens
        sends_markers = bool(places_markers or tokens.read or tokens.written or resolve_markers(self.request))
        self.policy["strategy"] = choices_for(self.policy, _PRESSURES.get(self.window.pressure), sends_markers)

    def _logged(self, survey: Survey) -> Logged:
        most = self.use.extremes
        return {
            "model": self.use.id,
            "mean_turns": min(most.turns, self.audit.spend.requests // self.audit.conversation_count),
            "turns": most.turns,
            "seconds": min(int(most.seconds), MAX_NUMBER),
            "compactions": most.compactions,
            "usd": f"{most.usd:.4f}",
            "one_hour_writes": self.use.spend.tokens.write_1h > 0,
            "features": sorted(survey.features)[:MAX_ITEMS],
            "absent_tools": survey.unseen_tools if survey.shows_every_tool else [],
            "present_tools": survey.seen_tools,
        }
