"""Draft a policy. Each value comes from the user, else the plan, else the log, else is a default marked as assumed."""

from copy import deepcopy
from math import ceil
from typing import Any, cast

from ctxpolicy.audit.result import Audit, ModelUse, Window
from ctxpolicy.cache.markers import resolve_markers
from ctxpolicy.errors import CannotRun
from ctxpolicy.exchange import Exchange
from ctxpolicy.facts import Facts
from ctxpolicy.jsonvalue import JsonObject, dig
from ctxpolicy.ledger import Ledger
from ctxpolicy.policy import observed
from ctxpolicy.policy.checks.reduction import results_to_keep
from ctxpolicy.policy.probes import needed_betas
from ctxpolicy.policy.recommendation import Recommendation
from ctxpolicy.policy.shape import FORMAT, MAX_NUMBER, Bounds, Choice, Place, Policy, Preflight, Pressure
from ctxpolicy.policy.strategy import ANSWERS, mechanisms_in_use, sources_needed, topics_touched
from ctxpolicy.policy.structure import structure_findings
from ctxpolicy.policy.wishes import Wishes
from ctxpolicy.tokens import TokenCounter

_ASSUMED_MAX_TOKENS = 32_000
_SAFETY_SHARE = 0.02
# The newer tokenizer yields about 30% more tokens; this leaves some room above that.
_TOKENIZER_CHANGE = 1.35
_HEADROOM = 2
_LEAST_BOUNDS = {"turns": 200, "concurrency": 8, "subtasks": 20, "seconds": 86_400, "compactions": 3, "usd": 25}
# The sections that describe intent. The others are measured afresh from each log.
_INHERITED = (
    "caching",
    "diagnostics",
    "editing",
    "compaction",
    "overflow",
    "continuity",
    "retention",
    "mid_conversation",
    "bounds",
    "gaps",
)
_PRESSURES: dict[str | None, Pressure] = {
    "tool_definitions": "tool_definitions",
    "tool_results": "tool_results",
    "web_results": "web_results",
    "thinking": "thinking",
    "media": "media",
    "text": "history",
    "tool_calls": "history",
}


def governed_model(audit: Audit, wishes: Wishes) -> ModelUse:
    """A policy is for one model: the one asked for, else the existing policy's, else the costliest."""
    sized = [use for use in audit.models if use.window and use.sample]
    if not sized:
        raise CannotRun(
            "no policy can be drafted: the log has no successful request with a model and a prompt or usage"
        )
    wanted = wishes.model or (wishes.base and wishes.base["target"]["model"])
    named = next((use for use in sized if use.sample and wanted in (use.id, use.sample.model)), None)
    if wishes.model and not named:
        raise CannotRun(f"--policy-for {wishes.model}: the log's models are {', '.join(use.id for use in sized)}")
    return named or sized[0]


def draft_policy(
    audit: Audit, facts: Facts, wishes: Wishes | None = None, recommendation: Recommendation | None = None
) -> Policy:
    draft = _Draft(audit, facts, wishes or Wishes())
    draft.inherit()
    draft.follow(recommendation or Recommendation())
    draft.apply_wishes()
    draft.budget()
    draft.choose_strategy()
    policy = draft.policy
    policy["assumptions"] = [{"path": path, "reason": reason} for path, reason in draft.assumed.items()]
    policy = completed(policy, facts)
    for fault in structure_findings(policy):
        raise CannotRun(f"no policy can be drafted: the value for {fault.path} is out of range ({fault.message})")
    return policy


def completed(policy: Policy, facts: Facts) -> Policy:
    """A copy with all that follows from the settings filled in: the ledger's sums, betas, sources and boundary."""
    policy = deepcopy(policy)
    target, boundary, stated = policy["target"], policy["boundary"], policy["ledger"]
    window = facts.model(target["model"], target["provider"]).window or stated["window"]
    ledger = Ledger(window, policy["preflight"]["tokens"], stated["reserve"], stated["safety_margin"], stated["growth"])
    stated["window"], stated["occupancy"] = ledger.window, ledger.occupancy
    stated["projected"], stated["margin"] = ledger.projected, ledger.margin
    target["betas"] = needed_betas(policy, facts)
    policy["sources"] = list(dict.fromkeys(policy["sources"] + sources_needed(policy)))
    boundary["routed_elsewhere"] = list(dict.fromkeys(boundary["routed_elsewhere"] + topics_touched(policy)))
    return policy


class _Draft:
    """A policy as the log shows it, and the steps that bring in the user's and the plan's choices."""

    def __init__(self, audit: Audit, facts: Facts, wishes: Wishes) -> None:
        self.audit, self.facts, self.wishes = audit, facts, wishes
        self.use = governed_model(audit, wishes)
        self.sample, self.window = cast(Exchange, self.use.sample), cast(Window, self.use.window)
        self.request = self.sample.params
        self.assumed: dict[str, str] = {}
        self.policy = self._as_logged()
        self._note_defaults()

    def _as_logged(self) -> Policy:
        sample, request = self.sample, self.request
        model = sample.model or self.use.id
        return {
            "format": FORMAT,
            "target": {
                "model": model,
                "provider": sample.provider,
                "api_version": sample.api_version,
                "betas": [beta for beta in sample.betas or () if beta],
                "sdk": sample.client or "unknown",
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
            "caching": {"mode": "as_sent", "breakpoints": [], "keep_alive": None, "prewarm": False},
            "diagnostics": observed.diagnostics(bool(request.get("diagnostics"))),
            "editing": observed.editing(request),
            "compaction": observed.compaction(request),
            "overflow": {"before_sending": "client" if sample.client else "stop", "cut_reply": "incomplete"},
            "continuity": {
                "append_only": True,
                "keep_thinking": True,
                "keep_server_results": True,
                "full_tool_catalogue": True,
            },
            "retention": Wishes().retention,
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
        for name, least in _LEAST_BOUNDS.items():
            doubled = ceil(_HEADROOM * seen.get(name, 0))
            bounds[name] = min(max(least, doubled), MAX_NUMBER - 1)
            basis = "Twice the most in the log" if doubled > least else "A default"
            option = "--max-conversation-usd" if name == "usd" else f"--max-{name}"
            self.assumed[f"/bounds/{name}"] = f"{basis}; state it with {option}."
        return cast(Bounds, bounds | {"usd": str(bounds["usd"])})

    def _note_defaults(self) -> None:
        policy = self.policy
        notes = {
            "/target/betas": (self.sample.betas is None, "Not recorded; these are the ones the settings need."),
            "/request": (not self.request, "The log has no request bodies, so the API's defaults stand in."),
            "/retention": (True, "Nothing must stay verbatim unless the --keep options or --zdr say so."),
            "/continuity": (True, "Rules for the client to follow; the audit's findings show any that it broke."),
            "/overflow": (True, "A log does not show how a full window is handled."),
            "/compaction": (policy["compaction"], "The client is taken to handle the block, stream and usage so."),
            "/mid_conversation/content": (
                policy["mid_conversation"]["content"],
                "A log does not say whose text it is.",
            ),
            "/editing/tool_results/trigger_tokens": (
                observed.clears_by_count(self.request),
                "The log's trigger counts tool uses; the API's default in tokens stands in.",
            ),
        }
        self.assumed |= {path: reason for path, (applies, reason) in notes.items() if applies}

    def _replace(self, path: str, value: object) -> None:
        """Set a section, or a field of one, and withdraw what was assumed about it."""
        *sections, name = path.split("/")[1:]
        dig(self.policy, *sections)[name] = deepcopy(value)
        self.assumed = {at: why for at, why in self.assumed.items() if not f"{at}/".startswith(f"{path}/")}

    def inherit(self) -> None:
        """Values listed as assumed are inherited too, since the user may have edited one and left its note."""
        if not (base := self.wishes.base):
            return
        for name in _INHERITED:
            self._replace(f"/{name}", base.get(name))
        for note in base["assumptions"]:
            if note["path"].lstrip("/").partition("/")[0] in _INHERITED:
                self.assumed[note["path"]] = note["reason"]
        self.policy["sources"] = list(base["sources"])
        self.policy["target"]["sdk"] = base["target"]["sdk"]
        self.policy["boundary"]["routed_elsewhere"] += base["boundary"]["routed_elsewhere"]
        if self.sample.betas is None:
            self.policy["target"]["betas"] = list(base["target"]["betas"])
        if not self.request:
            self._replace("/request", base["request"])
        if base["target"]["model"] == self.policy["target"]["model"]:
            self.policy["ledger"]["window"] = base["ledger"]["window"]

    def follow(self, recommendation: Recommendation) -> None:
        target = self.policy["target"]
        if recommendation.model:
            spelt = self.facts.spelling(recommendation.model, target["provider"], target["model"])
            target["model"] = spelt or recommendation.model
            self.policy["preflight"] = self._preflight(target["model"])
        if self.sample.client:
            return
        if self.use.spend.requests == 1:
            self._cache_by_default()
        elif recommendation.caching:
            self._replace("/caching", recommendation.caching)
        if recommendation.reduced_peak:
            self._cap(recommendation.reduced_peak, "The largest prompt in a replay with the planned reduction")
        if recommendation.editing:
            self._replace("/editing", recommendation.editing)
        if recommendation.compaction:
            self._replace("/compaction", recommendation.compaction)
            self.assumed["/compaction"] = "Planned; the client must handle the block, stream and usage as stated."

    def _cache_by_default(self) -> None:
        """One request cannot show what repeats, so a plan for it would always turn caching off."""
        if self.wishes.base or not self.sample.request or resolve_markers(self.sample.request):
            return
        automatic = self.facts.platform(self.sample.provider).get("automatic_caching")
        place: Place = "automatic" if automatic else "last_block"
        self.policy["caching"]["mode"] = "managed"
        self.policy["caching"]["breakpoints"] = [{"at": place, "index": 0, "ttl": "5m"}]
        self.assumed["/caching"] = "One request cannot show what repeats; this suits a growing conversation."

    def apply_wishes(self) -> None:
        for (section, name), value in self.wishes.stated.items():
            self._replace(f"/{section}/{name}", value)
        if self.wishes.section("retention"):
            self.assumed.pop("/retention", None)
        retention, editing = self.policy["retention"], self.policy["editing"]
        if clearing := editing["tool_results"]:
            clearing["exclude_tools"] = list(dict.fromkeys(clearing["exclude_tools"] + retention["tools"]))
            clearing["keep"] = max(clearing["keep"], results_to_keep(retention))
        if editing["thinking_turns_kept"]:
            editing["thinking_turns_kept"] = max(editing["thinking_turns_kept"], retention["thinking_turns"])

    def budget(self) -> None:
        """Fill in the reserve and the margin. A default shrinks to the room there is: only facts may reject."""
        policy, base = self.policy, self.wishes.base
        ledger, request, stated = policy["ledger"], policy["request"], self.wishes.section("ledger")
        model = self.facts.model(policy["target"]["model"], self.sample.provider)
        self._cap_at_compaction()
        room = (model.window or MAX_NUMBER) - policy["preflight"]["tokens"]
        if not request["max_tokens"]:
            usual = min(ledger["reserve"] or _ASSUMED_MAX_TOKENS, model.max_output or MAX_NUMBER, room // 2)
            request["max_tokens"] = max(usual, min(self.use.largest_output, model.max_output or MAX_NUMBER), 1)
            self.assumed["/request/max_tokens"] = "Not recorded; state it with --reserve."
        if "reserve" not in stated:
            ledger["reserve"] = max(request["max_tokens"], base["ledger"]["reserve"] if base else 0)
        if "safety_margin" in stated:
            return
        if base:
            ledger["safety_margin"] = base["ledger"]["safety_margin"]
            return
        usual = ceil(_SAFETY_SHARE * (model.window or policy["preflight"]["tokens"]))
        ledger["safety_margin"] = max(min(usual, room - ledger["reserve"]), 1)
        self.assumed["/ledger/safety_margin"] = "Up to 2% of the window; state it with --safety-margin."

    def _cap_at_compaction(self) -> None:
        """A log recorded without compaction overstates the prompts that a policy with it will send."""
        if (summary := self.policy["compaction"]) and not observed.compaction(self.request):
            self._cap(
                summary["trigger_tokens"] + self.policy["ledger"]["growth"], "The compaction trigger plus one turn"
            )

    def _cap(self, tokens: int, basis: str) -> None:
        if tokens < (count := self.policy["preflight"])["tokens"]:
            self.assumed["/preflight/tokens"] = f"{basis}; without it the log reached {count['tokens']:,}."
            count["method"], count["tokens"], count["usage"] = "local_estimate", tokens, None

    def choose_strategy(self) -> None:
        in_use = mechanisms_in_use(self.policy)
        tokens = self.use.spend.tokens
        caches = tokens.read or tokens.written or resolve_markers(self.request)
        if self.policy["caching"]["mode"] == "as_sent" and not caches:
            in_use.remove("caching")
        pressures: list[Pressure] = ["repeated_prefix"]
        if largest := _PRESSURES.get(self.window.pressure):
            pressures.append(largest)
        choices: list[Choice] = [
            {"pressure": pressure, "mechanism": next((m for m in ANSWERS[pressure] if m in in_use), "watch")}
            for pressure in pressures
        ]
        for mechanism in in_use:
            if all(choice["mechanism"] != mechanism for choice in choices):
                pressure = next(name for name, answers in ANSWERS.items() if answers[0] == mechanism)
                choices.append({"pressure": pressure, "mechanism": mechanism})
        self.policy["strategy"] = choices
