"""The common shapes of a repair."""

from typing import Any

from ctxpolicy.findings import Edit, Fix

# The place of an edit to the beta header, which is no part of the body.
BETAS = "anthropic-beta"


def removing(path: str, safe: bool = True, title: str = "") -> Fix:
    return Fix(title or f"remove {path.rpartition('/')[2]}", (Edit("remove", path),), safe)


def setting(path: str, value: Any, title: str, safe: bool = True) -> Fix:
    return Fix(title, (Edit("replace", path, value),), safe)


def adding_beta(name: str) -> Fix:
    return Fix(f"send the beta {name}", (Edit("add", BETAS, name),), safe=True)


def removing_beta(name: str) -> Fix:
    return Fix(f"drop the beta {name}", (Edit("remove", BETAS, name),), safe=True)
