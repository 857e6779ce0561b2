"""The one comparison of a reply's blocks with those that a later request sends back. It needs hashes alone."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from ctxpolicy.prompt.parts import Part
from ctxpolicy.traffic.replies import BLANK, Said


class Fate(StrEnum):
    """Each value completes "The block ..."."""

    MOVED = "went back in another order"
    EDITED = "went back edited"
    MERGED = "went back merged with another, or cut"
    SPLIT = "went back split into several"
    AS_TEXT = "went back as text"
    APART = "went back in another message"
    DISPLACED = "went back behind a block that the reply did not have"
    DROPPED = "did not go back"


class Difference(NamedTuple):
    """`number` is the block's place in the reply, and `at` the place of what became of it among the returned parts."""

    number: int
    fate: Fate
    at: int | None


def is_unchanged(came: Sequence[Said], back: Sequence[Part]) -> bool:
    """The quick test that nearly every reply passes."""
    return len(came) <= len(back) and all(part.loose in said.keys for said, part in zip(came, back, strict=False))


def differences(came: Sequence[Said], back: Sequence[Part], elsewhere: Sequence[Part] = ()) -> list[Difference]:
    """`elsewhere` are the history's other assistant parts. What follows the reply's last block is no part of it."""
    places = _pairs(came, back)
    taken = set(places.values())
    spare: defaultdict[str, deque[int]] = defaultdict(deque)
    for at, part in enumerate(back):
        if at not in taken and (part.type != "text" or part.markable):
            spare[part.type].append(at)
    missing = [number for number, said in enumerate(came) if number not in places and said.type != BLANK]
    found = list(_of_missing(came, missing, spare, {part.loose for part in elsewhere if part.type != "text"}))
    kept = [(number, at) for number, at in places.items() if came[number].type != BLANK]
    in_order = sorted(at for _, at in kept)
    found += [Difference(number, Fate.MOVED, at) for (number, at), due in zip(kept, in_order, strict=True) if at != due]
    first_added = min((queue[0] for queue in spare.values() if queue), default=len(back))
    if not found and (behind := next(((number, at) for number, at in kept if at > first_added), None)):
        found.append(Difference(behind[0], Fate.DISPLACED, behind[1]))
    return sorted(found, key=lambda each: each.number)


def _pairs(came: Sequence[Said], back: Sequence[Part]) -> dict[int, int]:
    """For each block that went back as it was, its place. One that is known by its type alone takes the next such."""
    waiting: defaultdict[int | str, deque[int]] = defaultdict(deque)
    for at, part in enumerate(back):
        waiting[part.loose].append(at)
        waiting[part.type].append(at)
    places = {}
    for number, said in enumerate(came):
        names: Sequence[int | str] = said.keys or (said.type,)
        if queue := next(filter(None, map(waiting.get, names)), None):
            places[number] = queue.popleft()
    return places


def _of_missing(
    came: Sequence[Said], missing: list[int], spare: defaultdict[str, deque[int]], elsewhere: set[int]
) -> Iterator[Difference]:
    """Each block without an equal takes a returned part that has none either, of its own type or else a text."""
    texts = [number for number in missing if came[number].type == "text"]
    for number in missing:
        said = came[number]
        if said.type == "text":
            continue
        if not elsewhere.isdisjoint(said.keys):
            yield Difference(number, Fate.APART, None)
        elif spare[said.type]:
            yield Difference(number, Fate.EDITED, spare[said.type].popleft())
        elif len(spare["text"]) > len(texts) and said.keys:
            yield Difference(number, Fate.AS_TEXT, spare["text"].popleft())
        else:
            yield Difference(number, Fate.DROPPED, None)
    left = spare["text"]
    fate = Fate.EDITED if len(left) == len(texts) else Fate.MERGED if len(left) < len(texts) else Fate.SPLIT
    for number in texts:
        yield Difference(number, fate, left[0]) if left else Difference(number, Fate.DROPPED, None)
