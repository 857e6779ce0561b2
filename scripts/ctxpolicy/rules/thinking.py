"""Thinking modes, budgets and effort."""

from ctxpolicy.core.findings import Changes, Edit, Fix, finding
from ctxpolicy.core.jsonvalue import as_text, dig, is_integer
from ctxpolicy.request.markers import forces_tool
from ctxpolicy.rules.fixes import FREE_TOOL_CHOICE, removing, setting
from ctxpolicy.rules.subject import Findings, Subject, certainty

MIN_BUDGET = 1024
MIN_TASK_BUDGET = 20_000
_BUDGET = "/thinking/budget_tokens"
_MODES = ("enabled", "adaptive", "disabled", "between_tools")
_OFF = ("disabled", "between_tools")
_EFFORTS = ("low", "medium", "high", "xhigh", "max")


def mode(subject: Subject) -> Findings:
    sent, accepted = subject.get("thinking", "type"), subject.model.get("thinking_modes")
    if sent not in _MODES or not subject.model.known:
        return
    if accepted is None:
        yield finding("coverage_gap", "/thinking/type", f"Thinking modes are not verified for {subject.model.id}.")
    elif sent not in accepted:
        message = f"{subject.model.id} takes thinking {' or '.join(accepted)}, not {sent}."
        severity = certainty(subject.model, "thinking_modes")
        yield finding("thinking_mode_unsupported", "/thinking/type", message, _mode_fix(subject, accepted), severity)


def _mode_fix(subject: Subject, accepted: list[str]) -> Fix:
    sent, max_tokens = subject.get("thinking", "type"), subject.get("max_tokens")
    if sent in _OFF:
        if off := next((name for name in _OFF if name in accepted), None):
            return setting("/thinking/type", off, f"use thinking {off} in place of {sent}", Changes.THINKING)
        return removing("/thinking", Changes.THINKING, "turn thinking on, as this model always has it")
    if "adaptive" in accepted:
        edits = (Edit("replace", "/thinking/type", "adaptive"), Edit("remove", _BUDGET))
        return Fix("use adaptive thinking", edits, Changes.THINKING)
    if "enabled" in accepted and is_integer(max_tokens) and max_tokens > MIN_BUDGET:
        budget = Edit("add", _BUDGET, max(MIN_BUDGET, max_tokens // 2))
        edits = (Edit("replace", "/thinking/type", "enabled"), budget)
        return Fix("think within half of max_tokens", edits, Changes.THINKING)
    return removing("/thinking", Changes.THINKING)


def budget(subject: Subject) -> Findings:
    tokens, max_tokens = subject.get("thinking", "budget_tokens"), subject.get("max_tokens")
    if subject.get("thinking", "type") != "enabled" or "enabled" not in (subject.model.get("thinking_modes") or _MODES):
        return
    if forces_tool(subject.request):
        message = "A thinking budget rules out a forced tool."
        yield finding("thinking_with_forced_tool", "/tool_choice", message, FREE_TOOL_CHOICE)
    if not is_integer(tokens):
        return
    interleaves = subject.has_beta_for("interleaved_thinking") and subject.model.get("interleaved_beta") is not False
    if tokens < MIN_BUDGET:
        fix = setting(_BUDGET, MIN_BUDGET, f"raise the budget to {MIN_BUDGET}", Changes.THINKING)
        yield finding("thinking_budget_invalid", _BUDGET, f"The least budget is {MIN_BUDGET:,}.", fix)
    elif is_integer(max_tokens) and 0 < max_tokens <= tokens and not interleaves:
        lower = max(MIN_BUDGET, max_tokens // 2)
        unsure = subject.exchange.betas is None and subject.tools and tokens > max_tokens
        title = f"lower the budget to {lower}"
        halve = setting(_BUDGET, lower, title, Changes.THINKING) if lower < max_tokens else None
        message = f"The budget of {tokens:,} must be below `max_tokens`, which is {max_tokens:,}."
        yield finding("thinking_budget_invalid", _BUDGET, message, halve, "warning" if unsure else None)


def effort(subject: Subject) -> Findings:
    in_force = subject.get("output_config", "effort") or subject.model.get("effort_default")
    limited = subject.thinking_mode in _OFF and subject.model.get("thinking_off_efforts")
    stated = [("", subject.request)] + [(f"/messages/{index}", message) for index, message in subject.new_messages]
    for place, holder in stated:
        level, path = as_text(dig(holder, "output_config", "effort")), f"{place}/output_config/effort"
        if level not in _EFFORTS:
            continue
        yield from _level(subject, level, path)
        if limited and level not in limited:
            message = f"With thinking off, {subject.model.id} takes effort up to {limited[-1]}, not {level}."
            yield finding("effort_needs_thinking", path, message, _lowering(path, limited[-1]))
        elif limited and level != in_force and subject.model.get("prefix_check") != "none":
            yield finding("effort_needs_thinking", path, f"With thinking off, effort must stay at {in_force}.")


def _level(subject: Subject, level: str, path: str) -> Findings:
    levels = subject.model.get("effort_levels")
    if levels is None or level in levels:
        return
    lower = [name for name in _EFFORTS[: _EFFORTS.index(level)] if name in levels]
    fix = _lowering(path, lower[-1]) if lower else removing(path, Changes.THINKING)
    message = f"{subject.model.id} takes {'effort ' + ', '.join(levels) if levels else 'no effort setting'}."
    yield finding("effort_unsupported", path, message, fix, certainty(subject.model, "effort_levels"))


def _lowering(path: str, level: str) -> Fix:
    return setting(path, level, f"lower effort to {level}", Changes.THINKING)


def task_budget(subject: Subject) -> Findings:
    total = subject.get("output_config", "task_budget", "total")
    if is_integer(total) and total < MIN_TASK_BUDGET:
        message = f"A task budget is at least {MIN_TASK_BUDGET:,} tokens."
        yield finding("value_out_of_range", "/output_config/task_budget/total", message)


RULES = (mode, budget, effort, task_budget)
