"""`volatile_system`: which lines of a route's system prompt keep changing, and what is left without them.

Text that every recent prompt has exactly once is an anchor. Any other line has a slot: its label, such as
"Current time:", or else the gap after the anchor before it. A slot is volatile once it has held three different
values. So a line that a deploy or an A/B pair changed stays, even beside a clock.
"""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_text, dig
from ctxpolicy.core.recent import Recent
from ctxpolicy.prompt.parts import Digests
from ctxpolicy.prompt.prompt import Prompt

VALUES_NEEDED = 3
_SURPRISES_KEPT, _PROMPTS_KEPT, _REQUESTS_COMPARED = 6, 256, 32
_RECENT_REQUESTS, _RECENT_SECONDS = 200, 2 * 3600
_LONGEST_PROMPT = 1_000_000
# A line of a volatile gap that so many prompts in a row have had is an instruction that a deploy put there.
_PROMPTS_TO_SETTLE = 6
_TAG = re.compile(r"\s*<(/?)([\w-]+)[^<>]*(?<!/)>\s*")
_LABEL = re.compile(r"[^\d:=]{3,60}[:=]|[^\d:=]{3,60}(?=\d)|\W*(?=\d{2,4}[-/:]\d)")
# A client's note to the server, which the model never reads.
_HEADER = "x-anthropic-"

# The lines of each system block, by the block's place.
_Lines = dict[int, list[str]]


class Remainder(NamedTuple):
    """What is left of the system block at `place`: its digest, and its share of the block. 0 if it is emptied."""

    place: int
    digest: int
    share: float


class Split(NamedTuple):
    """A system prompt with its volatile lines taken out. One that was read from a trace has no text."""

    remainders: tuple[Remainder, ...]
    texts: dict[int, str]
    moved: str

    @property
    def characters(self) -> int:
        return len(self.moved) + sum(map(len, self.texts.values()))


class _Sample(NamedTuple):
    key: int
    lines: list[str]
    request: int
    time: float


class _Template(NamedTuple):
    anchors: frozenset[str]
    # Blank lines, separators and tags, which every prompt has but which do not tell one place from another.
    fillers: frozenset[str]
    labels: frozenset[str]
    gaps: frozenset[str]


class SystemLines:
    """It takes no lock."""

    def __init__(self, digests: Digests) -> None:
        self._digests = digests
        self._requests = self._last_new = 0
        self._seen: Recent[int, bool] = Recent(_PROMPTS_KEPT)
        self._were_new: deque[bool] = deque(maxlen=_REQUESTS_COMPARED)
        self._latest: deque[_Sample] = deque(maxlen=VALUES_NEEDED)
        # Prompts that the template did not explain. They show what changes slowly, such as an id beside a clock.
        self._surprises: deque[_Sample] = deque(maxlen=_SURPRISES_KEPT)
        self._template: _Template | None = None
        self._explained: Recent[int, bool] = Recent(_PROMPTS_KEPT)
        # For each line of the latest prompt, how many new prompts in a row have had it.
        self._streaks: dict[str, int] = {}
        self._last: tuple[object, Split | None] = (None, None)

    def observe(self, exchange: Exchange, prompt: Prompt) -> Split | None:
        """None where nothing keeps changing, or where moving it would cost more than it saves."""
        key = system_key(prompt)
        self._requests += 1
        self._were_new.append(is_new := key not in self._seen)
        self._seen.put(key, True)
        if is_new:
            self._last_new = self._requests
        if (blocks := prompt.parts[prompt.tools : prompt.static]) != self._last[0]:
            self._last = blocks, self._split(key, _lines_of(exchange.params, prompt), exchange.time or 0)
        split = self._last[1]
        if split is None:
            return None
        # Moved lines are paid for in full each time, even where the prompt repeats and they would have been read.
        new = sum(self._were_new)
        repeated = len(self._were_new) - new
        kept = sum(prompt.parts[at].tokens for at in range(prompt.static)) - (moved := moved_tokens(split, prompt))
        return split if self._requests - self._last_new < _RECENT_REQUESTS and new * kept >= repeated * moved else None

    def _split(self, key: int, blocks: _Lines, time: float) -> Split | None:
        sample = _Sample(key, [line for lines in blocks.values() for line in lines], self._requests, time)
        if all(key != each.key for each in self._latest):
            self._latest.append(sample)
            self._streaks = {line: self._streaks.get(line, 0) + 1 for line in sample.lines}
        moving = _moving(sample.lines, self._template, self._streaks)
        if not (moving and _rest(sample.lines, moving) in self._explained):
            if all(key != each.key for each in self._surprises):
                self._surprises.append(sample)
            self._template = _template_of(self._recent(sample))
            moving = _moving(sample.lines, self._template, self._streaks)
            self._explained.put(_rest(sample.lines, moving), True)
        if not moving or not any(line.strip() for at, line in enumerate(sample.lines) if at not in moving):
            return None
        return self._without(blocks, moving)

    def _recent(self, now: _Sample) -> list[list[str]]:
        recent = {
            each.key: each.lines
            for each in (*self._surprises, *self._latest, now)
            if now.request - each.request < _RECENT_REQUESTS and now.time - each.time < _RECENT_SECONDS
        }
        return list(recent.values())

    def _without(self, blocks: _Lines, moving: set[int]) -> Split:
        remainders, texts, moved, start = [], {}, [], 0
        for place, lines in blocks.items():
            taken = [line for at, line in enumerate(lines, start) if at in moving]
            if taken:
                text = "\n".join(line for at, line in enumerate(lines, start) if at not in moving)
                texts[place] = text = text if text.strip() else ""
                share = len(text) / (sum(map(len, lines)) + len(lines))
                # The digest that `Digests.part` would give a system block of this text.
                remainders.append(Remainder(place, self._digests.of(f" {text}"), share))
                moved += taken
            start += len(lines)
        return Split(tuple(remainders), texts, "\n".join(moved))


def system_key(prompt: Prompt) -> int:
    return hash(tuple(part.digest for part in prompt.parts[prompt.tools : prompt.static]))


def moved_tokens(split: Split, prompt: Prompt) -> int:
    tokens = {part.place: part.tokens for part in prompt.parts[prompt.tools : prompt.static]}
    return sum(tokens[place] - round(tokens[place] * share) for place, _, share in split.remainders if place in tokens)


def heirs_of_markers(split: Split, prompt: Prompt) -> dict[int, int]:
    """For each emptied block, the place of the one that takes its marker: the one before it, or else the next."""
    emptied = [each.place for each in split.remainders if not each.share]
    left = [part.place for part in prompt.parts[prompt.tools : prompt.static] if part.markable]
    left = [place for place in left if place not in emptied]
    return {place: max((each for each in left if each < place), default=left[0]) for place in emptied if left}


def _lines_of(request: JsonObject, prompt: Prompt) -> _Lines:
    system, texts = request.get("system"), {}
    for part in prompt.parts[prompt.tools : prompt.static]:
        block = {"text": system} if isinstance(system, str) else as_list(system)[part.place]
        text = as_text(dig(block, "text"))
        if text and not dig(block, "citations") and not text.startswith(_HEADER):
            texts[part.place] = text
    if sum(map(len, texts.values())) > _LONGEST_PROMPT:
        return {}
    return {place: text.split("\n") for place, text in texts.items()}


def _template_of(prompts: list[list[str]]) -> _Template | None:
    if len(prompts) < VALUES_NEEDED:
        return None
    counts = list(map(Counter, prompts))
    shared = set(counts[0]).intersection(*counts[1:])
    anchors = frozenset(line for line in shared if _is_telling(line) and all(each[line] == 1 for each in counts))
    template = _Template(anchors, frozenset(shared - anchors), frozenset(), frozenset())
    slotted = [list(_slots(lines, template)) for lines in prompts]
    labels = _volatile([[(label, line) for _, _, label, line in each if label is not None] for each in slotted])
    gaps = _volatile([[(gap, line) for _, gap, label, line in each if label not in labels] for each in slotted])
    return template._replace(labels=labels, gaps=gaps) if labels or gaps else None


def _is_telling(line: str) -> bool:
    return bool(line.strip()) and not _TAG.fullmatch(line)


def _slots(lines: list[str], template: _Template) -> Iterator[tuple[int, str, str | None, str]]:
    """The number, gap, label and text of each line that not every prompt has."""
    gap = ""
    for at, line in enumerate(lines):
        if line in template.anchors:
            gap = line
        elif line not in template.fillers and line.strip():
            label = _LABEL.match(line)
            yield at, gap, label[0] if label else None, line


def _volatile(prompts: list[list[tuple[str, str]]]) -> frozenset[str]:
    """The slots that held enough different values, given the slot and text of each prompt's lines."""
    values: defaultdict[str, set[tuple[str, ...]]] = defaultdict(set)
    for lines in prompts:
        held = defaultdict(list)
        for slot, line in lines:
            held[slot].append(line)
        for slot, value in held.items():
            values[slot].add(tuple(value))
    return frozenset(slot for slot, seen in values.items() if len(seen) >= VALUES_NEEDED)


def _moving(lines: list[str], template: _Template | None, streaks: dict[str, int]) -> set[int]:
    """The numbers of the volatile lines, and of the fillers between two of them."""
    if template is None:
        return set()
    runs: list[range] = []
    open_gap = None
    for at, gap, label, line in _slots(lines, template):
        if label in template.labels or (gap in template.gaps and streaks.get(line, 0) < _PROMPTS_TO_SETTLE):
            runs.append(range(runs.pop().start if gap == open_gap else at, at + 1))
            open_gap = gap
        else:
            open_gap = None
    return {at for run in runs for at in _with_its_tags(lines, run)}


def _with_its_tags(lines: list[str], run: range) -> range:
    """A run of tagged passages begins inside the first and ends inside the last, so it takes the tags that it lacks."""
    unopened: list[str] = []
    unclosed: list[str] = []
    for closes, name in filter(None, (_tag(lines, at) for at in run)):
        if not closes:
            unclosed.append(name)
        elif unclosed[-1:] == [name]:
            unclosed.pop()
        else:
            unopened.append(name)
    start, stop = run.start, run.stop
    for name in unopened:
        start -= _tag(lines, start - 1) == (False, name)
    for name in reversed(unclosed):
        stop += _tag(lines, stop) == (True, name)
    return range(start, stop)


def _tag(lines: list[str], at: int) -> tuple[bool, str] | None:
    """Whether it closes, and its name, if the line is one tag."""
    tag = _TAG.fullmatch(lines[at]) if 0 <= at < len(lines) else None
    return (bool(tag[1]), tag[2]) if tag else None


def _rest(lines: list[str], moving: set[int]) -> int:
    return hash(tuple(line for at, line in enumerate(lines) if at not in moving))
