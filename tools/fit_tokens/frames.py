"""The size of each frame, fitted to recorded usage.

A request's usage is its exactly counted text plus a whole number of each frame. The fit takes least absolute error,
so that an edited recording moves nothing, and leaves a frame at its earlier figure unless the recordings disagree.
"""

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.facts import Model
from ctxpolicy.request.blocks import LAYERS, prompt_blocks
from ctxpolicy.tokens.frames import TOOL_PROMPTS, Profile, build_profile, profile_of, stated
from ctxpolicy.tokens.layout import Layout
from ctxpolicy.tokens.tally import Tally
from ctxpolicy.tokens.text import TextMeter
from tools.fit_tokens.recordings import Recording

# What it costs to move a frame by its own size, against 1 for an error of one token in one small request.
_SHARED_PENALTY = 0.02
_FAMILY_PENALTY = 0.15
_DOCUMENTED_STIFFNESS = 50
_SMALL_FRAME_TOKENS = 4
_ROUNDS = 50
_NEGLIGIBLE = 0.02


class Equation(NamedTuple):
    """So many of each frame add up to `tokens`."""

    tokenizer: str
    family: str
    owner: str
    frames: tuple[tuple[str, float], ...]
    tokens: float
    weight: float
    # What a cached prefix that ends within tools or system holds beside its blocks.
    preambles: tuple[int, ...]


class _FrameLog(Tally):
    """Notes each frame and gives it no size."""

    def __init__(self, meter: TextMeter, profile: Profile, used: defaultdict[str, float]) -> None:
        super().__init__(meter, profile)
        self.used = used

    def frame(self, name: str, times: float = 1) -> None:
        self.used[name] += times

    def built_in_tool(self, kind: str) -> None:
        self.frame(f"tool:{kind}")


def equation(recording: Recording, model: Model, meter: TextMeter) -> Equation:
    profile, used = profile_of(model), defaultdict[str, float](float)
    layout = Layout(recording.request, model, recording.betas, partial(_FrameLog, meter, profile, used))
    own_text = sum(tally.tokens for tally in (*map(layout.lead_tally, LAYERS), layout.tail_tally()))
    blocks = [(block, layout.block_tally(block)) for block in filter(layout.shows, prompt_blocks(recording.request))]
    preambles, text = [], 0.0
    for block, tally in blocks:
        text += tally.tokens
        if block.layer != "messages" and block.value.get("cache_control") and used.get("tool"):
            preambles += [round(cached - text - used["tool"]) for cached in recording.cached]
    frames = tuple(sorted((name, times) for name, times in used.items() if times))
    framing = recording.tokens - own_text - text
    likely = tuple(size for size in preambles if 0 < size < profile.frames["tools_auto"].high)
    return Equation(profile.tokenizer, profile.family, recording.owner, frames, framing, recording.tokens**-0.5, likely)


def fit_frames(equations: Sequence[Equation]) -> JsonObject:
    """Tokenizers are fitted oldest first, since each starts from the figures of those before it."""
    fitted: JsonObject = {"tokenizers": {}, "ranges": {}, "families": {}}
    for tokenizer in stated()["tokenizers"]:
        own = [each for each in equations if each.tokenizer == tokenizer and each.family]
        if not own:
            continue
        shared, families = _fit_tokenizer(own, fitted)
        for family, frames in families.items():
            if sizes := [size for each in own if each.family == family for size in set(each.preambles)]:
                frames["tools_preamble"] = statistics.mode(sizes)
        if sizes := [frames["tools_preamble"] for frames in families.values() if "tools_preamble" in frames]:
            shared["tools_preamble"] = statistics.median_high(sizes)
        figures = {name: {frames[name] for frames in families.values() if name in frames} for name in shared}
        fitted["ranges"][tokenizer] = {name: [min(seen), max(seen)] for name, seen in figures.items() if len(seen) > 1}
        fitted["tokenizers"][tokenizer] = shared
        fitted["families"] |= families
    return fitted


def _fit_tokenizer(equations: list[Equation], earlier: JsonObject) -> tuple[JsonObject, JsonObject]:
    """Each frame gets a change shared by all families, and one of its own in each. Tool prompts get only the latter."""
    tokenizer = equations[0].tokenizer
    seen = sorted({(each.family, name) for each in equations for name, _ in each.frames})
    terms = [("", name) for name in sorted({name for _, name in seen} - set(TOOL_PROMPTS))] + seen
    profiles = {family: build_profile(family, tokenizer, earlier) for family in {term[0] for term in terms}}
    start = {(family, name): _earlier_figure(profiles[family], name) for family, name in terms}
    weights = _balanced(equations)
    column = {term: place for place, term in enumerate(terms)}
    matrix, unexplained = np.zeros((len(weights), len(terms))), np.zeros(len(weights))
    for row, (family, frames, tokens) in enumerate(weights):
        unexplained[row] = tokens - sum(start[family, name] * times for name, times in frames)
        for name, times in frames:
            matrix[row, [column[term] for term in (("", name), (family, name)) if term in column]] = times
    penalties = np.array([_penalty(family, name, start[family, name], tokenizer) for family, name in terms])
    changes = dict(zip(terms, _least_absolute(matrix, unexplained, list(weights.values()), penalties), strict=True))
    tables: JsonObject = defaultdict(dict)
    for family, name in terms:
        tokens = start[family, name] + changes[family, name] + (changes.get(("", name), 0) if family else 0)
        tables[family][name] = round(tokens, 3) if name.endswith(("_byte", "_character")) else round(tokens)
    return tables.pop(""), tables


def _earlier_figure(profile: Profile, name: str) -> float:
    span = profile.frames.get(profile.tool_frame(name.removeprefix("tool:")) if name.startswith("tool:") else name)
    return span.tokens if span else 0


def _balanced(equations: list[Equation]) -> dict[tuple[str, tuple[tuple[str, float], ...], float], float]:
    """The weight of each distinct equation. An owner's say grows with the root of its number of recordings."""
    recordings = Counter((each.owner, each.family) for each in equations)
    weights: dict[tuple[str, tuple[tuple[str, float], ...], float], float] = defaultdict(float)
    for each in equations:
        weights[each.family, each.frames, each.tokens] += 20 * each.weight / recordings[each.owner, each.family] ** 0.5
    return weights


def _penalty(family: str, name: str, start: float, tokenizer: str) -> float:
    is_documented = name.removeprefix("tool:") in stated()["built_in_tools"][tokenizer] or (
        name in TOOL_PROMPTS and "tool_prompt" in stated()["families"]["by_name"][family]
    )
    is_stated = is_documented or name in stated()["variable"]["frames"]
    size = abs(start) if is_stated and start else abs(start) + _SMALL_FRAME_TOKENS
    return (_FAMILY_PENALTY if family else _SHARED_PENALTY) * (_DOCUMENTED_STIFFNESS if is_stated else 1) / size


def _least_absolute(matrix: np.ndarray, target: np.ndarray, weights: list[float], penalties: np.ndarray) -> list[float]:
    """By iteratively reweighted least squares."""
    errors, changes = np.ones(len(target)), np.full(len(penalties), 100.0)
    for _ in range(_ROUNDS):
        weighted = matrix.T * (weights / np.maximum(abs(errors), _NEGLIGIBLE))
        ridge = np.diag(penalties / np.maximum(abs(changes), _NEGLIGIBLE / 10))
        changes = np.linalg.solve(weighted @ matrix + ridge, weighted @ target)
        errors = target - matrix @ changes
    return [float(change) for change in changes]
