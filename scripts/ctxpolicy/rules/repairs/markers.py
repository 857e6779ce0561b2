"""A misplaced marker moves to the nearest block that can carry it, and of too many the least useful go."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from ctxpolicy.core.findings import Changes, Edit, Finding, Fix
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, pointer_steps
from ctxpolicy.request.blocks import LAYERS, Block
from ctxpolicy.request.markers import (
    MAX_MARKERS,
    TTL_1H,
    Marker,
    markable_blocks_at,
    markable_static_blocks,
    marker_addition,
    marker_ttl,
    resolve_markers,
)
from ctxpolicy.rules.repairs.site import Repairs, Site, field, outline, parent

# A layer, a message (0 outside the messages) and a block in it.
_Position = tuple[int, int, int]
# The place of a marker that stands on a whole message.
_AFTER_ALL = 10**9
_BLOCKS_AND_MESSAGES = ("/tools/*", "/system/*", "/messages/*", "/messages/*/content/*")


def _position(path: str) -> _Position | None:
    layer, *steps = pointer_steps(path) or [""]
    if layer not in LAYERS:
        return None
    numbers = [int(step) if step.isdecimal() else _AFTER_ALL for step in [*steps, "", "", ""]]
    return (2, numbers[0], numbers[2]) if layer == "messages" else (LAYERS.index(layer), 0, numbers[0])


def _carriers(site: Site) -> tuple[list[_Position], list[Block]]:
    messages = site.subject.messages
    blocks = markable_static_blocks(site.request)
    blocks += (block for index in range(len(messages)) for block in markable_blocks_at(messages, index))
    return [(LAYERS.index(each.layer), max(each.message_index, 0), max(each.place, 0)) for each in blocks], blocks


def _nearest(site: Site, path: str, is_leaving: bool = False) -> Block | None:
    """The block itself or the one around it, else a neighbour in its list, else the last before it, else the next."""
    position = _position(path)
    if position is None:
        return None
    positions, blocks = site.once(_carriers)
    start, end = bisect_left(positions, position), bisect_right(positions, position)
    if is_leaving and position[2] == _AFTER_ALL:
        start = bisect_left(positions, (*position[:2], 0))
    if start < end and not is_leaving:
        return blocks[start]
    around = [at for at in (start - 1, end) if 0 <= at < len(blocks)]
    neighbours = [at for at in around if positions[at][:2] == position[:2]]
    # An earlier block wins a tie, since what follows the marker's place may differ in the next request.
    neighbours.sort(key=lambda at: abs(positions[at][2] - position[2]))
    return blocks[(neighbours or around)[0]] if around else None


def _placing(target: Block, control: JsonObject) -> tuple[Edit, ...]:
    """Two markers on one block become one, with the longer lifetime."""
    is_longer = marker_ttl({"cache_control": control}) > marker_ttl(target.value)
    return (marker_addition(target, control),) if is_longer else ()


def misplaced(site: Site, found: Finding) -> Fix | None:
    control, holder = site.at(found.path), parent(found.path)
    if field(found.path) != "cache_control" or not isinstance(control, dict):
        return None
    target = _nearest(site, holder)
    if target is None or target.path == holder:
        return None
    edits = (Edit("remove", found.path), *_placing(target, control))
    return Fix("move the marker to the nearest block that can carry it", edits, Changes.CACHING)


def keeping_markers(site: Site, fix: Fix) -> Fix:
    """A repair that takes out a marked block hands its marker on. One that moves blocks takes theirs along."""
    if any(edit.op != "remove" for edit in fix.edits):
        return fix
    removed = {edit.path for edit in fix.edits}
    added: dict[str, Edit] = {}
    for path, control in (each for edit in fix.edits for each in _controls_in(site, edit.path)):
        target = _nearest(site, path, is_leaving=outline(path) in _BLOCKS_AND_MESSAGES)
        if target and removed.isdisjoint((target.path, f"/messages/{target.message_index}")):
            added |= {edit.path: edit for edit in _placing(target, control)}
    if not added:
        return fix
    changes = Changes.CACHING if fix.safe else fix.changes
    return Fix(f"{fix.title}, and move its marker to the nearest block", (*fix.edits, *added.values()), changes)


def _controls_in(site: Site, path: str) -> Iterator[tuple[str, JsonObject]]:
    if outline(path) in (*_BLOCKS_AND_MESSAGES, "/messages/*/content/*/content/*"):
        removed = as_object(site.at(path))
        holders = (removed, *map(as_object, as_list(removed.get("content"))))
        yield from ((path, holder["cache_control"]) for holder in holders if marker_ttl(holder))


def surplus(site: Site, found: Finding) -> Fix | None:
    markers = resolve_markers(site.request)
    spare = _most_useful_first(markers)[MAX_MARKERS:]
    edits = tuple(Edit("remove", marker.path) for marker in spare)
    return Fix("remove the markers that add least", edits, Changes.CACHING) if edits else None


def _most_useful_first(markers: list[Marker]) -> list[Marker]:
    """The last writes this turn, the last static one serves other conversations, and the last but one is read."""
    static = [marker for marker in markers if marker.block.layer != "messages"]
    # Only the last of the one-hour markers decides how much outlives a pause.
    lasting = [marker for marker in markers if marker.ttl == TTL_1H]
    ranked = (*markers[-1:], *static[-1:], *lasting[-1:], *markers[-2:-1], *markers[:1], *reversed(markers))
    return list({marker.path: marker for marker in ranked}.values())


REPAIRS: Repairs = (
    ("cache_marker_not_allowed", misplaced),
    ("field_not_allowed", misplaced),
    ("too_many_cache_markers", surplus),
)
