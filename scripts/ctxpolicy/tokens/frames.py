"""What each piece of the API's own framing costs on a model: fitted, else documented, else assumed."""

from functools import cache
from typing import NamedTuple

from ctxpolicy.facts import Model
from ctxpolicy.jsonvalue import JsonObject
from ctxpolicy.packet import packet_json

# How far a figure may be off when it was not seen on this model, as a share of it and in tokens.
_DOCUMENTED_DOUBT = (0.05, 10)
_BORROWED_DOUBT = (0.4, 5)


class Span(NamedTuple):
    tokens: float
    low: float
    high: float


class Profile(NamedTuple):
    """`doubt` widens every figure, by a factor down and one up, on a model that no recording covers."""

    tokenizer: str
    family: str
    frames: dict[str, Span]
    image_edge: int
    image_tokens: int
    doubt: tuple[float, float]
    note: str


def stated() -> JsonObject:
    return packet_json("knowledge/tokens.json")


def profile_of(model: Model) -> Profile:
    return _shipped_profile(model.id, model.tokenizer)


@cache
def _shipped_profile(model_id: str, tokenizer: str | None) -> Profile:
    return build_profile(model_id, tokenizer, packet_json("knowledge/tokens-fitted.json"))


def build_profile(model_id: str, stated_tokenizer: str | None, fitted: JsonObject) -> Profile:
    tokenizers = stated()["tokenizers"]
    tokenizer = stated_tokenizer if stated_tokenizer in tokenizers else stated()["newest_tokenizer"]
    family = next((name for name, entry in stated()["families"].items() if model_id in entry["models"]), "")
    documented = stated()["families"].get(family, {}).get("documented", {})
    frames = _borrowed(tokenizer, fitted) | _own(tokenizer, fitted)
    frames |= {name: _around(tokens, *_DOCUMENTED_DOUBT) for name, tokens in documented.items()}
    frames |= _spans(fitted["families"].get(family, {}))
    frames = _spans(stated()["assumed"]["frames"]) | frames
    if tokenizer != stated_tokenizer:
        doubt, note = (0.6, 1.3), "The model's tokenizer is not known, so the newest one is assumed."
    elif family not in fitted["families"]:
        doubt, note = (0.95, 1.05), "No recording covers this model, so its framing follows the docs and its elders."
    else:
        doubt, note = (1.0, 1.0), ""
    limits = tokenizers[tokenizer]
    return Profile(tokenizer, family, frames, limits["image_edge"], limits["image_tokens"], doubt, note)


def _own(tokenizer: str, fitted: JsonObject) -> dict[str, Span]:
    documented = stated()["documented"].get(tokenizer, {})
    frames = {name: _around(tokens, *_DOCUMENTED_DOUBT) for name, tokens in documented.items()}
    return frames | _spans(fitted["tokenizers"].get(tokenizer, {}))


def _borrowed(tokenizer: str, fitted: JsonObject) -> dict[str, Span]:
    """The other tokenizers' figures, rescaled, for what was never seen under this one."""
    sizes = {name: entry["relative_size"] for name, entry in stated()["tokenizers"].items()}
    assumed = stated()["assumed"]["frames"]
    return {
        name: _around(span.tokens * sizes[tokenizer] / size, *_BORROWED_DOUBT)
        for other, size in sizes.items()
        for name, span in _own(other, fitted).items()
        if name not in assumed
    }


def _spans(table: JsonObject) -> dict[str, Span]:
    return {name: Span(*figures) for name, figures in table.items()}


def _around(tokens: float, share: float, margin: float) -> Span:
    reach = abs(tokens) * share + margin
    return Span(tokens, tokens - reach, tokens + reach)
