"""The common shapes of a repair."""

from typing import Any

from ctxpolicy.core.findings import Changes, Edit, Fix

# The place of an edit to the beta header, which is no part of the body.
BETAS = "anthropic-beta"
FREE_TOOL_CHOICE = Fix("let the model choose", (Edit("replace", "/tool_choice", {"type": "auto"}),), Changes.TOOL_USE)


def removing(path: str, changes: Changes = Changes.UNKNOWN, title: str = "") -> Fix:
    return Fix(title or f"remove {path.rpartition('/')[2]}", (Edit("remove", path),), changes)


def setting(path: str, value: Any, title: str, changes: Changes = Changes.UNKNOWN) -> Fix:
    return Fix(title, (Edit("replace", path, value),), changes)


def adding(path: str, value: Any, title: str, changes: Changes) -> Fix:
    return Fix(title, (Edit("add", path, value),), changes)


def removing_beta(name: str, changes: Changes = Changes.UNKNOWN) -> Fix:
    return Fix(f"drop the beta {name}", (Edit("remove", BETAS, name),), changes)
