"""Advice for someone who runs a client, and so has settings and habits but no request code."""

import json
from collections.abc import Iterable, Iterator
from decimal import Decimal

from ctxpolicy.analysis.audit.remedies import remedy_for
from ctxpolicy.analysis.plan.advice import as_usd
from ctxpolicy.analysis.plan.client import CLAUDE_CODE, Lifetime, Settings, Window
from ctxpolicy.analysis.plan.client_compaction import Breaks, client_facts, trigger_of
from ctxpolicy.analysis.plan.reduction import SUMMARY_TOKENS
from ctxpolicy.analysis.plan.result import Action, ClientSettings, PricedWindow
from ctxpolicy.core.causes import Cause
from ctxpolicy.core.display import counted, money
from ctxpolicy.tuning.choice import MARGIN

_FILE = "~/.claude/settings.json"
_LOSES = "A compaction loses information, and its effect on answers is not measured."


def settings_result(settings: Settings, recorded: Decimal) -> ClientSettings:
    windows = tuple(
        PricedWindow(
            window=each.tokens,
            compacts_at=trigger_of(each.tokens),
            compactions=each.compactions,
            input_usd=recorded - as_usd(each.saving),
            saving_usd=as_usd(each.saving),
            context_kept=round(each.context_kept, 3),
            advised=each is settings.window,
        )
        for each in settings.windows
    )
    saving = as_usd(settings.saving)
    return ClientSettings(dict(settings.lines), recorded - saving, saving, settings.window is not None, windows)


def together(settings: Settings) -> list[Action]:
    """One line alone has its own action."""
    if len(settings.lines) < 2:
        return []
    detail = f"Add these lines to {_FILE}. They are priced together, so this is not the sum of each line's saving."
    is_lossy = settings.window is not None
    detail += f" {_LOSES}" if is_lossy else ""
    code = _as_code(settings.lines)
    return [Action("Change these settings together", detail, as_usd(settings.saving), code=code, lossy=is_lossy)]


def lossless_changes(settings: Settings, recorded: Decimal, client: str | None) -> Iterator[Action]:
    if settings.if_cached < (1 - MARGIN) * settings.paid_uncached:
        saving = as_usd(settings.paid_uncached - settings.if_cached)
        remedy, _ = remedy_for(Cause.NO_MARKER.code, None, client)
        detail = f"Caching would save {saving / recorded:.0%} of the input cost. {remedy}"
        yield Action("Turn caching on", detail, saving)
    for each in settings.lifetimes:
        if value := each.advised:
            yield Action(
                f"Use the {value} cache lifetime for {each.covers}",
                f"Set {each.setting} to {value} in Claude Code's settings.",
                as_usd(each.paid - each.usd[value]),
                code=_as_code([(each.setting, value)]),
            )


def lossy_changes(settings: Settings, client: str | None) -> Iterator[Action]:
    if settings.window:
        yield _smaller_window(settings.window)
    if settings.breaks.pauses:
        yield _compact_before_breaks(settings.breaks, client)


def notes(settings: Settings) -> Iterator[str]:
    yield from map(_lifetime_note, settings.lifetimes)
    if settings.windows or settings.breaks.pauses:
        yield (
            f"Each compaction is charged a summary call with {SUMMARY_TOKENS:,} tokens of output, and a rewrite of "
            f"{client_facts('after_compaction')['tokens']:,} tokens for the summary and what is attached again. "
            "Files that the model then reads again are not counted."
        )


def _smaller_window(window: Window) -> Action:
    setting = client_facts("window")["setting"]
    detail = (
        f"Set {setting} to {window.tokens} in Claude Code's settings. That adds "
        f"{counted(window.compactions, 'compaction')}, whose cost is taken off the saving, and the model would see "
        f"{window.context_kept:.0%} of the context. {_LOSES}"
    )
    title = f"Compact at {trigger_of(window.tokens):,} tokens"
    return Action(title, detail, as_usd(window.saving), code=_as_code([(setting, window.tokens)]), lossy=True)


def _compact_before_breaks(breaks: Breaks, client: str | None) -> Action:
    detail = (
        "No lifetime spans a pause of over an hour. If you will come back to a long conversation, compact it while "
        f"its cache is warm. That would have paid before {counted(breaks.pauses, 'pause')}, with "
        f"{breaks.least_tokens:,} tokens of context or more. The saving is on the first request back, less the "
        f"summary call and the shorter prompt's write. {_LOSES}"
    )
    code = "/compact" if client == CLAUDE_CODE else ""
    return Action("Compact before a long break", detail, as_usd(breaks.usd), code=code, lossy=True)


def _lifetime_note(lifetime: Lifetime) -> str:
    costs = " and ".join(f"{money(as_usd(usd))} at {value}" for value, usd in lifetime.usd.items())
    return f"{lifetime.setting}: {lifetime.covers} paid {money(as_usd(lifetime.paid))}, and would pay {costs}."


def _as_code(lines: Iterable[tuple[str, str | int]]) -> str:
    settings = dict(lines)
    return json.dumps(settings, indent=2 if len(settings) > 1 else None)
