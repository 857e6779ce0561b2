"""What each piece of the API's own framing costs on a model: fitted, else documented, else as on older models."""

from functools import lru_cache
from string import digits
from typing import NamedTuple

from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.packet import packet_json
from ctxpolicy.facts import Model

TOOL_PROMPTS = ("tools_auto", "tools_forced")
# How far a figure may be off when it was not seen on this model, as a share of it and in tokens.
_DOCUMENTED_DOUBT = (0.03, 5)
_SIBLING_DOUBT = (0.08, 1)
_ELDER_DOUBT = (0.6, 10)
_PROFILES_KEPT = 256


class Span(NamedTuple):
    tokens: float
    low: float
    high: float


class Profile(NamedTuple):
    """`doubt` widens every figure, by a factor down and one up, on a model that no recording covers."""

    tokenizer: str
    family: str
    frames: dict[str, Span]
    # Whether characters beyond ASCII in a tool's definition reach the model as JSON escapes.
    escapes_tools: bool
    image_edge: int
    image_tokens: int
    # An image's patches along each side are rounded up to a multiple of this.
    image_step: int
    doubt: tuple[float, float]
    note: str

    def tool_frame(self, kind: str) -> str:
        """The frame of a built-in tool: its own, else that of its latest known version."""
        name = f"tool:{kind}"
        versions = [known for known in self.frames if known.rstrip(digits) == name.rstrip(digits)]
        return name if name in versions else max(versions, default="unknown_tool")


def stated() -> JsonObject:
    return packet_json("knowledge/tokens.json")


def relative_size(model: Model) -> float:
    """Tokens for the same text, as a multiple of the oldest tokenizer's."""
    size: float = stated()["tokenizers"][profile_of(model).tokenizer]["relative_size"]
    return size


def profile_of(model: Model) -> Profile:
    return _shipped_profile(model.id, model.tokenizer)


@lru_cache(_PROFILES_KEPT)
def _shipped_profile(model_id: str, tokenizer: str | None) -> Profile:
    families = stated()["families"]["by_name"]
    family = next((name for name, entry in families.items() if model_id in entry["models"]), "")
    return build_profile(family, tokenizer, packet_json("knowledge/tokens-fitted.json"))


def build_profile(family: str, stated_tokenizer: str | None, fitted: JsonObject) -> Profile:
    """`family` is empty for a model in none, and `fitted` has the shape of `tokens-fitted.json`."""
    tokenizers = stated()["tokenizers"]
    tokenizer = stated_tokenizer or ""
    if tokenizer not in tokenizers:
        tokenizer = stated()["newest_tokenizer"]
        doubt, note = (0.6, 1.25), "The model's tokenizer is not known, so the newest one is assumed."
    elif family not in fitted["families"]:
        doubt, note = (0.96, 1.04), "No recording covers this model, so its framing follows the docs and its elders."
    else:
        doubt, note = (1.0, 1.0), ""
    traits, limits = stated()["families"]["by_name"].get(family, {}), tokenizers[tokenizer]
    return Profile(
        tokenizer=tokenizer,
        family=family,
        frames=_frames(family, tokenizer, fitted),
        escapes_tools=traits.get("escapes_tools", False),
        image_edge=limits["image_edge"],
        image_tokens=limits["image_tokens"],
        image_step=traits.get("image_step", 1),
        doubt=doubt,
        note=note,
    )


def _frames(family: str, tokenizer: str, fitted: JsonObject) -> dict[str, Span]:
    """Each source overrides the less certain ones before it."""
    variable = {name: Span(*figures) for name, figures in stated()["variable"]["frames"].items()}
    elder = _from_elders(tokenizer, fitted)
    frames = variable | _around(elder, _ELDER_DOUBT)
    frames |= _around(_built_in_tools(tokenizer), _DOCUMENTED_DOUBT)
    frames |= _around(fitted["tokenizers"].get(tokenizer, {}), _SIBLING_DOUBT)
    for name, (least, most) in fitted["ranges"].get(tokenizer, {}).items():
        tokens, low, high = frames[name]
        frames[name] = Span(tokens, min(low, least), max(high, most))
    frames |= _tool_prompts(family, tokenizer)
    frames |= _around(fitted["families"].get(family, {}), (0, 0))
    for name, (_, low, high) in variable.items():
        tokens = frames[name].tokens
        frames[name] = Span(tokens, min(tokens, low), max(tokens, high))
    return frames


def _built_in_tools(tokenizer: str) -> dict[str, float]:
    return {f"tool:{kind}": tokens for kind, tokens in stated()["built_in_tools"][tokenizer].items()}


def _from_elders(tokenizer: str, fitted: JsonObject) -> dict[str, float]:
    """The figures of earlier tokenizers, rescaled, for what was never seen under this one."""
    tokenizers, variable = stated()["tokenizers"], stated()["variable"]
    guesses = {name: figures[0] for name, figures in variable["frames"].items()}
    found: dict[str, float] = {}
    for elder in list(tokenizers)[: list(tokenizers).index(tokenizer)]:
        growth = tokenizers[tokenizer]["relative_size"] / tokenizers[elder]["relative_size"]
        figures = guesses | _built_in_tools(elder) | fitted["tokenizers"].get(elder, {})
        found |= {name: tokens * (1 if name in variable["not_text"] else growth) for name, tokens in figures.items()}
    return found


def _tool_prompts(family: str, tokenizer: str) -> dict[str, Span]:
    """Where none is documented: the tokenizer's usual one, and as bounds the range of all that are."""
    families = stated()["families"]["by_name"]
    if own := families.get(family, {}).get("tool_prompt"):
        return _around(dict(zip(TOOL_PROMPTS, own, strict=True)), _DOCUMENTED_DOUBT)
    usual = families[stated()["families"]["usual"][tokenizer]]["tool_prompt"]
    known = zip(*(entry["tool_prompt"] for entry in families.values() if "tool_prompt" in entry), strict=True)
    return {
        name: Span(tokens, min(sizes), max(sizes))
        for name, tokens, sizes in zip(TOOL_PROMPTS, usual, known, strict=True)
    }


def _around(figures: dict[str, float], doubt: tuple[float, float]) -> dict[str, Span]:
    share, margin = doubt
    reach = {name: abs(tokens) * share + margin for name, tokens in figures.items()}
    return {name: Span(tokens, tokens - reach[name], tokens + reach[name]) for name, tokens in figures.items()}
