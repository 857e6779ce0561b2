"""What one call needs in order to move, by the same rules as a request, and what keeps it where it is."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ctxpolicy import rules
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding, catalogue, finding
from ctxpolicy.core.jsonvalue import JsonObject, pointer
from ctxpolicy.migrate.alternatives import MOST_ALTERNATIVES, alternatives_of
from ctxpolicy.migrate.annotations import Annotations
from ctxpolicy.migrate.calls import Call
from ctxpolicy.migrate.functions import Functions
from ctxpolicy.migrate.libraries.forms import mended_for
from ctxpolicy.migrate.prefills import Prefills
from ctxpolicy.migrate.project import Project
from ctxpolicy.migrate.splices import NotMechanical, Splice, Splicer
from ctxpolicy.migrate.target import Options
from ctxpolicy.migrate.thinking import harm_of_thinking, starts_thinking, thinking_warning
from ctxpolicy.migrate.unresolved import is_decisive, unresolved_settings
from ctxpolicy.migrate.uses import Uses
from ctxpolicy.migrate.values import Written
from ctxpolicy.rewriting.syntax import Spot
from ctxpolicy.rules.repair import repair, with_edits
from ctxpolicy.rules.subject import UNRESOLVED
from ctxpolicy.wire.bodies import is_claude

# These rest on something being absent, which a value that is not resolved may hold.
_BY_ABSENCE = (
    *("tool_result_orphaned", "tool_call_unanswered", "server_result_orphaned", "server_call_unanswered"),
    *("tool_choice_invalid", "tool_missing", "all_tools_deferred", "tool_reference_unresolved", "mcp_server_mismatch"),
    *("system_message_misplaced", "content_empty", "citations_conflict", "thread_conflict"),
)
_BY_MISSING_MEMBER = ("field_missing", "strict_schema_open", "tool_schema_invalid")


@dataclass(eq=False)
class Move:
    """`found` is what the call would draw at the target, and `remaining` what the splices leave of that.

    `gaps` have places of their own, and include what only some of a call's possible values draw.
    The splices turn its arguments into `request`. They are made together, and only if there is no `obstacle`.
    """

    call: Call
    found: list[Finding]
    remaining: list[Finding]
    gaps: list[tuple[Spot, Finding]]
    request: JsonObject
    splices: list[Splice]
    obstacle: str = ""

    @property
    def changes_model(self) -> bool:
        return bool(self.call.model) and self.request.get("model") != self.call.model


class Mover:
    def __init__(self, options: Options, project: Project, calls: list[Call], uses: Uses) -> None:
        self._target, self._facts, self._unsafe, self._wanted = options
        self._uses, self._prefills, self._annotations = uses, Prefills(project, calls), Annotations(project)
        self._project, self._functions = project, Functions(project)

    def move(self, call: Call) -> Move:
        before, moved = call.exchange, self._moved(call)
        found = self._check(call, moved)
        # Also once the id is the target's: what else reads it may be a call that nobody has checked.
        shared = self._shared("/model", [call.evaluation.places["/model"]]) if call.model else []
        # Findings whose repair cannot be written, or would reach other code too.
        by_hand = set()
        for each in found:
            if each.fix is None:
                continue
            splices = self._splices(call, with_edits(before, each.fix.edits))
            elsewhere = self._shared(each.path, [splice.place for splice in splices or ()])
            shared += elsewhere
            if splices is None or elsewhere:
                by_hand.add((each.code, each.path, each.message))

        def may_repair(each: Finding) -> bool:
            is_by_hand = (each.code, each.path, each.message) in by_hand
            return self._wanted(each) and _is_sound(call, each) and not is_by_hand

        after = repair(moved, self._facts, self._unsafe, may_repair).exchange
        # A beta that the call does not list has no place to be written.
        if "betas" not in before.params:
            after.betas = before.betas
        splices = self._splices(call, after)
        gaps = [*shared, *self._gaps(call, before.params)]
        others = alternatives_of(self._project, self._functions, call) if gaps else []
        gaps += self._drawn_by(others, found)
        always_thinks = 0 < len(others) < MOST_ALTERNATIVES and all("thinking" in each.arguments for each in others)
        may_start = call.sets_model and not always_thinks and starts_thinking(call, after, self._facts)
        warnings = [thinking_warning(call)] if may_start else []
        move = Move(call, found + warnings, self._check(call, after) + warnings, gaps, after.params, splices or [])
        move.obstacle = "Its repairs cannot be written." if splices is None else next(self._obstacles(move, after), "")
        return move

    def is_judged(self, call: Call) -> bool:
        return not call.model or (is_claude(call.model) and self._target.concerns(call.model, self._facts))

    def _moved(self, call: Call) -> Exchange:
        moved = self._target.moved(call.exchange, self._facts)
        # A model that is chosen elsewhere is judged as the target, and left to the user.
        moved.request = call.exchange.params | ({"model": moved.model} if call.model else {})
        return moved

    def _drawn_by(self, alternatives: list[Call], known: list[Finding]) -> Iterator[tuple[Spot, Finding]]:
        """What only some values draw, at the place of each. It is for the user to repair."""
        told = {(each.code, each.path) for each in known}
        for call in filter(self.is_judged, alternatives):
            for each in self._check(call, self._moved(call)):
                if (each.code, each.path) not in told:
                    yield call.spot_of(each.path), each

    def _obstacles(self, move: Move, after: Exchange) -> Iterator[str]:
        call, places = move.call, [each.place for each in move.splices]
        if call.client.doubt:
            yield call.client.doubt
        if places and (not call.model or any(gap.path == "/model" for _, gap in self._gaps(call, after.params))):
            yield "Its model is chosen elsewhere, so the repairs may not suit it."
        if not all(file.is_sound for file in (call.file, *(place.file for place in places))):
            yield "Its file, or one that it draws on, does not parse."
        if self._shared("", places):
            yield "A value that must change is also used by code that was not checked."
        if any(call.evaluation.visited[place.node.id] > 1 for place in places):
            yield "A value that must change serves it in two places."
        if spot := next(filter(None, map(self._annotations.fixing, places)), None):
            yield f"A value that must change has a type that may not allow another, at {spot.short}."
        if after.provider != call.exchange.provider:
            yield f"Its client is not one for {after.provider}. Change the client first."
        if move.changes_model:
            yield from self._risks_of_the_model(move, after)

    def _risks_of_the_model(self, move: Move, after: Exchange) -> Iterator[str]:
        call = move.call
        # A gateway's alias or a Foundry deployment has a name that its owner chose.
        may_be_foundry = "foundry" in (after.provider, *call.client.providers)
        may_be_own = may_be_foundry or not self._facts.model(call.model).known
        if may_be_own and not self._target.names(call.model, self._facts):
            yield "Its model id may be a name of your own. If the new id works there, name the old one with --from."
        if codes := self._rejections(move):
            is_withheld = any(each.fix and not each.fix.safe and each.code in codes for each in move.remaining)
            hint = " --unsafe-fixes allows more repairs." if is_withheld and not self._unsafe else ""
            yield f"It would still draw {', '.join(codes)}.{hint}"
        unknown = {gap.path for _, gap in self._gaps(call, after.params)}
        if call.route and call.route.unknown:
            yield "It has an argument that is not known here."
        if unknown - {"/messages"}:
            yield "Some of its settings are only known at run time."
        if self._loses_prefill(call, after) and (spot := self._prefills.possible_at(call, after.params, bool(unknown))):
            yield f"Its messages may end with a prefill, which the new model refuses: see {spot.short}."
        if codes := sorted({each.code for _, each in move.gaps if each.severity == "error"}):
            yield f"With some of the values that it may be given, it would draw {', '.join(codes)}."
        if not self._unsafe and starts_thinking(call, after, self._facts) and (harm := harm_of_thinking(call)):
            yield f"The new model thinks by default, and {harm}. --unsafe-fixes moves it anyway."

    def _rejections(self, move: Move) -> list[str]:
        """Errors, and doubts that are new with the move. Findings that the user does not want shown count too."""
        today = {(each.code, each.path) for each in self._check(move.call, move.call.exchange)}
        doubts = (each for each in move.remaining if catalogue()[each.code].severity != "warning")
        return sorted({each.code for each in doubts if each.severity == "error" or (each.code, each.path) not in today})

    def _loses_prefill(self, call: Call, after: Exchange) -> bool:
        had, has = (self._facts.model_of(side).get("prefill") is not False for side in (call.exchange, after))
        return had and not has

    def _check(self, call: Call, exchange: Exchange) -> list[Finding]:
        found = [each for each in rules.check(exchange, self._facts) if _is_sound(call, each)]
        if call.route is None:
            return found
        return call.route.library.weighed(found, mended_for(self._facts.model_of(exchange).id, call.route.mends))

    def _splices(self, call: Call, after: Exchange) -> list[Splice] | None:
        before = call.exchange.params
        try:
            return list(Splicer(call).splices(before, after.params))
        except NotMechanical:
            return None

    def _shared(self, path: str, places: list[Written]) -> list[tuple[Spot, Finding]]:
        """A gap at one use, other than by a call, of each name that leads to these places."""
        gaps = []
        for place in places:
            origin = place.spot.short
            gap = finding("value_shared", path, f"The value set at {origin} may be read here, outside a checked call.")
            gaps += [(spot, gap) for binding in place.via if (spot := self._uses.untraced(binding))]
        return gaps

    def _gaps(self, call: Call, request: JsonObject) -> Iterator[tuple[Spot, Finding]]:
        yield from unresolved_settings(call, request)
        for name, given_at in call.route.unknown if call.route else ():
            message = f"What `{name:.40}` does to the request is not known here."
            yield given_at, finding("call_not_checked", pointer(name), message)
        if call.client.doubt:
            yield call.spot, finding("call_not_checked", "", call.client.doubt)
        objects, settings = call.evaluation.objects, call.evaluation.settings
        changes = [(path, self._uses.may_change(binding)) for path, binding in objects if is_decisive(path)]
        changes += [(path, self._uses.reassigned(binding)) for path, binding in settings if is_decisive(path)]
        for path, spot in changes:
            if spot:
                argument = "/".join(path.split("/")[:2])
                yield spot, finding("value_unresolved", argument, "A call's arguments may be changed from here.")


def _is_sound(call: Call, found: Finding) -> bool:
    """False if the finding may come of what the source does not show."""
    request, open_objects = call.exchange.params, call.evaluation.open
    if found.code in _BY_ABSENCE and (open_objects or _has_unresolved(request)):
        return False
    if found.code == "beta_outdated" and "betas" not in request:
        return False  # It is reported at the header's own line.
    is_open = found.path in open_objects or found.path.rpartition("/")[0] in open_objects
    return not (found.code in _BY_MISSING_MEMBER and is_open)


def _has_unresolved(value: Any) -> bool:
    if isinstance(value, dict):
        return any(_has_unresolved(item) for key, item in value.items() if key not in ("text", "system", "model"))
    return value is UNRESOLVED or (isinstance(value, list) and any(map(_has_unresolved, value)))
