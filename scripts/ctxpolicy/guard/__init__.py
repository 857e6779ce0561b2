"""SDK middleware that watches, records and enforces."""

from ctxpolicy.guard.middleware import Guard

__all__ = ["Guard"]
