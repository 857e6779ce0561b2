"""A unified diff whose cost grows with the texts alone, however many changes they have."""

import difflib
from collections.abc import Iterator, Sequence

# difflib finds the tidiest diff, but searches the whole text again for each change.
_LINES_FOR_DIFFLIB = 1000
# After a change, the texts are in step again where this many lines agree.
_RUN = 3


def unified(name: str, old: list[str], new: list[str], context: int) -> Iterator[str]:
    if len(old) + len(new) <= _LINES_FOR_DIFFLIB:
        yield from difflib.unified_diff(old, new, name, name, lineterm="", n=context)
        return
    for number, hunk in enumerate(_OnePass(old, new).get_grouped_opcodes(context)):
        if not number:
            yield from (f"--- {name}", f"+++ {name}")
        yield f"@@ -{_span(hunk[0][1], hunk[-1][2])} +{_span(hunk[0][3], hunk[-1][4])} @@"
        for tag, start, end, new_start, new_end in hunk:
            yield from ((" " if tag == "equal" else "-") + line for line in old[start:end])
            if tag != "equal":
                yield from (f"+{line}" for line in new[new_start:new_end])


def _span(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


class _OnePass(difflib.SequenceMatcher[str]):
    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        super().__init__(None, old, new)
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[difflib.Match]:
        old, new, matches = self._old, self._new, []
        at = new_at = 0
        while at < len(old) and new_at < len(new):
            size = 0
            while at + size < len(old) and new_at + size < len(new) and old[at + size] == new[new_at + size]:
                size += 1
            matches.append(difflib.Match(at, new_at, size))
            stop, new_stop = at + size, new_at + size
            at, new_at = self._in_step(stop, new_stop)
            # Fewer lines than a run may agree between two changes, and a diff without context must not show them.
            matches += self._short_matches(range(stop, at), range(new_stop, new_at))
        return [*matches, difflib.Match(len(old), len(new), 0)]

    def _in_step(self, at: int, new_at: int) -> tuple[int, int]:
        """The nearest places from which both texts agree again, or their ends."""
        old, new = self._old, self._new
        old_runs: dict[tuple[str, ...], int] = {}
        new_runs: dict[tuple[str, ...], int] = {}
        for step in range(max(len(old) - at, len(new) - new_at)):
            here, there = min(at + step, len(old)), min(new_at + step, len(new))
            old_run, new_run = tuple(old[here : here + _RUN]), tuple(new[there : there + _RUN])
            old_runs.setdefault(old_run, here)
            new_runs.setdefault(new_run, there)
            if new_run in old_runs:
                return old_runs[new_run], there
            if old_run in new_runs:
                return here, new_runs[old_run]
        return len(old), len(new)

    def _short_matches(self, lines: range, new_lines: range) -> Iterator[difflib.Match]:
        """Each old line takes the next new line that equals it."""
        places: dict[str, list[int]] = {}
        for place in reversed(new_lines):
            places.setdefault(self._new[place], []).append(place)
        last = -1
        for at in lines:
            waiting = places.get(self._old[at], [])
            while waiting and waiting[-1] <= last:
                waiting.pop()
            if waiting:
                last = waiting.pop()
                yield difflib.Match(at, last, 1)
