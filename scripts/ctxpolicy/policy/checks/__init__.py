"""The checks on a policy that has the right shape, in the order their findings are shown."""

from ctxpolicy.policy.checks import bounds, caching, control, evidence, reduction, requests, retention, window
from ctxpolicy.policy.checks.case import Check

_FAMILIES = (window, requests, caching, reduction, retention, control, bounds, evidence)
CHECKS: tuple[Check, ...] = tuple(check for family in _FAMILIES for check in family.CHECKS)
