"""Rules that turn on what a model, platform, API version or beta offers."""

from ctxpolicy.rules.subject import Rule

RULES: tuple[Rule, ...] = ()
