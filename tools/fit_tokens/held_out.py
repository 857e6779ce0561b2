"""The error on what a fit never saw."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from ctxpolicy.facts import load_facts
from ctxpolicy.tokens.frames import build_profile, profile_of
from ctxpolicy.tokens.layout import Layout
from ctxpolicy.tokens.tally import Tally
from ctxpolicy.tokens.text import TextMeter
from ctxpolicy.tokens.total import SizedPrompt
from tools.fit_tokens.frames import equation, fit_frames
from tools.fit_tokens.recordings import Recording
from tools.fit_tokens.texts import Sample

_FOLDS = 5


def request_errors(recordings: Sequence[Recording]) -> Iterator[str]:
    """Each owner's projects are counted with frames fitted to the other folds."""
    facts, meters = load_facts(), (TextMeter("exact"), TextMeter("quick"))
    known = [(each, model) for each in recordings if (model := facts.model(each.model)).tokenizer]
    equations = [equation(each, model, meters[0]) for each, model in known]
    owners = sorted({each.owner for each, _ in known})
    errors: defaultdict[str, list[float]] = defaultdict(list)
    covered: defaultdict[str, int] = defaultdict(int)
    for held in (owners[fold::_FOLDS] for fold in range(_FOLDS)):
        fitted = fit_frames([eq for eq, (each, _) in zip(equations, known, strict=True) if each.owner not in held])
        for each, model in (pair for pair in known if pair[0].owner in held):
            profile = build_profile(profile_of(model).family, model.tokenizer, fitted)
            for meter in meters:
                layout = Layout(each.request, model, each.betas, partial(Tally, meter, profile))
                count = SizedPrompt(layout).count()
                errors[f"{meter.tier} {each.group}"].append(abs(count.tokens - each.tokens) / each.tokens)
                covered[meter.tier] += (count.high or 0) >= each.tokens
    yield from _lines(errors)
    yield from (f"{tier}: `high` covers {number / len(known):.1%}" for tier, number in covered.items())


def text_errors(samples: Iterable[Sample]) -> Iterator[str]:
    """The shipped quick tier against the exact one, on the sources that a fit leaves out."""
    meters = (TextMeter("quick"), TextMeter("exact"))
    errors: defaultdict[str, list[float]] = defaultdict(list)
    for sample in (sample for sample in samples if sample.held_out):
        quick, exact = (meter.measure(sample.text, "new")[0] for meter in meters)
        errors[sample.kind].append(abs(quick - exact) / exact)
    return _lines(errors)


def _lines(errors: dict[str, list[float]]) -> Iterator[str]:
    for name, found in sorted(errors.items()):
        median, p95 = (sorted(found)[int(share * len(found))] for share in (0.5, 0.95))
        yield f"{name}: {len(found):,} cases, median {median:.1%}, 95th percentile {p95:.1%}"
