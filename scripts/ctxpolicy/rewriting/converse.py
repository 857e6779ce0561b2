"""Findings and repairs of a translated request, carried back to the user's Converse body."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Edit, Finding
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, pointer
from ctxpolicy.request.markers import explicit_markers
from ctxpolicy.request.patch import patched
from ctxpolicy.rewriting.converse_history import rewritten_messages, with_listed_results
from ctxpolicy.rules import converse, worst_first
from ctxpolicy.rules.repair import Repair, in_rounds
from ctxpolicy.rules.repairs.converse import BodyRepairs, block_lists
from ctxpolicy.rules.repairs.site import value_at
from ctxpolicy.wire.converse_blocks import CACHE_POINT, is_cache_point, renamed
from ctxpolicy.wire.converse_request import ADDITIONAL, translated
from ctxpolicy.wire.converse_terms import own_finding, own_path

NO_CONVERSE_FORM = "it holds a Converse request whose changes cannot be written in that form; make them by hand"


def own_findings(found: list[Finding], body: JsonObject | None) -> list[Finding]:
    """The findings on the translation in the body's own terms, with those that only the body can show."""
    if body is None:
        return found
    return worst_first([*(own_finding(each, body) for each in found), *_body_findings(body)])


def _body_findings(body: JsonObject) -> list[Finding]:
    found = converse.check(body)
    return found and list(map(BodyRepairs(body).offer, found))


def repair_body(exchange: Exchange, unsafe: bool, wanted: Callable[[Finding], bool]) -> tuple[Exchange, list[Finding]]:
    """Mends what only a Converse body shows, which must come first: the translation leaves much of that out."""
    if exchange.converse is None:
        return exchange, []
    mended = in_rounds(as_written(exchange), lambda each: _body_findings(each.params), unsafe, wanted)
    body = mended.exchange.params
    return replace(exchange, request=translated(body), converse=body) if mended.fixed else exchange, mended.fixed


def as_written(exchange: Exchange) -> Exchange:
    """For showing and rewriting only: `request` is what the file holds."""
    return exchange if exchange.converse is None else replace(exchange, request=exchange.converse)


def own_repair(before: Exchange, mended: Repair) -> Repair | None:
    """The repair made on the Converse body. None unless that translates to exactly the repaired request."""
    body, after = before.converse, mended.exchange
    if body is None:
        return mended
    wanted = dict(with_listed_results(after.params))
    if after.betas != before.betas:
        wanted["anthropic_beta"] = list(after.betas or ())
    changed = next((each for each in _attempts(body, before.params, wanted) if _says(each, wanted, body)), None)
    if after.converse is None or changed is None:
        return None
    return in_own_terms(mended, body)._replace(exchange=replace(after, request=changed, converse=changed))


def _attempts(body: JsonObject, old: JsonObject, wanted: JsonObject) -> Iterator[JsonObject]:
    """From the one that leaves most of the body as it is written."""
    yield _edited(body, old, wanted)
    # Moving cache points goes by the translation, which does not show a misplaced one.
    if all(found.code != "cache_point_misplaced" for found in converse.check(body)):
        yield _with_cache_points_moved(body, wanted, anew=False)
        yield _with_cache_points_moved(body, wanted, anew=True)


def _says(changed: JsonObject, wanted: JsonObject, body: JsonObject) -> bool:
    """A block in the Messages API's form would pass through the translation, so none may have been written."""
    carried, were_carried = (len(list(converse.carried_over(each))) for each in (changed, body))
    return translated(changed) == wanted and carried <= were_carried


def _edited(body: JsonObject, old: JsonObject, new: JsonObject) -> JsonObject:
    changed = patched(body, list(_edits(old, new, "", body))[::-1])
    if changed.get(ADDITIONAL) == {} != body.get(ADDITIONAL):
        del changed[ADDITIONAL]
    return changed


def _with_cache_points_moved(body: JsonObject, wanted: JsonObject, anew: bool) -> JsonObject:
    """A cache point is a block of its own. So all are taken out, the rest is edited, and they are put back.

    With `anew`, the messages are not edited but put together again from their blocks.
    """
    lists = [(path, value_at(body, path)) for path in block_lists(body)]
    points = [f"{path}/{at}" for path, items in lists for at, item in enumerate(as_list(items)) if is_cache_point(item)]
    bare = patched(body, (Edit("remove", path) for path in reversed(points)))
    markers = [marker for marker in explicit_markers(wanted) if marker.path == f"{marker.block.path}/cache_control"]
    unmarked = patched(wanted, (Edit("remove", marker.path) for marker in markers))
    if anew:
        bare |= {"messages": rewritten_messages(bare, unmarked)}
    bare = _edited(bare, translated(bare), unmarked)
    additions = []
    for marker in reversed(markers):
        holder, _, index = own_path(marker.block.path, bare).rpartition("/")
        if index.isdecimal():
            point = {"type": "default"} | renamed(marker.block.value["cache_control"], ttl="ttl")
            additions.append(Edit("add", f"{holder}/{int(index) + 1}", {CACHE_POINT: point}))
    return patched(bare, additions)


def in_own_terms(mended: Repair, body: JsonObject | None) -> Repair:
    found, fixed, remaining = ([own_finding(each, body) for each in findings] for findings in mended[1:])
    return Repair(mended.exchange, found, fixed, remaining)


def _edits(old: object, new: object, path: str, body: JsonObject) -> Iterator[Edit]:
    """The smallest edits, in the body's order. Made last first, none moves the place of another."""
    if old == new:
        return
    if path == "/tool_choice" and isinstance(new, dict) and "tool_choice" not in as_object(body.get(ADDITIONAL)):
        yield Edit("replace", own_path(path, body), {new.get("type"): renamed(new, name="name")})
    elif isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            place = path + pointer(name)
            if name in new:
                yield from _edits(old.get(name), as_object(new)[name], place, body)
            else:
                # A cache point goes with the block that holds it.
                yield Edit("remove", own_path(place, body).removesuffix("/cachePoint"))
    elif isinstance(old, list) and len(old) == len(as_list(new)):
        for index, (one, other) in enumerate(zip(old, as_list(new), strict=True)):
            yield from _edits(one, other, f"{path}/{index}", body)
    elif isinstance(old, list) and (removed := _removed(old, as_list(new))):
        yield from (Edit("remove", own_path(f"{path}/{index}", body)) for index in removed)
    else:
        yield Edit("add" if old is None else "replace", own_path(path, body), new)


def _removed(old: list[object], new: list[object]) -> list[int]:
    """The indexes to take out of `old` to leave `new`. Empty if that is not enough."""
    removed: list[int] = []
    for index, item in enumerate(old):
        kept = index - len(removed)
        if new[kept : kept + 1] != [item]:
            removed.append(index)
    return removed if len(old) - len(removed) == len(new) else []
