#!/usr/bin/env python3
"""Judge a context policy with nothing but the standard library.

    python3 validate_context_policy.py POLICY [--date YYYY-MM-DD] [--facts FILE] [--format json]

Exits 0 if the policy is approved, 1 if it is rejected or has a coverage gap, and 2 if it cannot be read.
"""

import sys
from datetime import date
from pathlib import Path

# Isolated mode leaves a script's own folder off the path.
sys.path.insert(0, str(Path(__file__).resolve().parent))

from ctxpolicy.cli import main
from ctxpolicy.facts import load_facts
from ctxpolicy.policy.validator import Verdict, read_policy, validate

__all__ = ["Verdict", "read_policy", "validate_policy"]


def validate_policy(document: object, day: date | None = None, own_facts: Path | None = None) -> Verdict:
    """Judge a parsed policy on `day`, by default today. Only `read_policy` keeps duplicate keys visible."""
    return validate(document, load_facts(own_facts, day))


if __name__ == "__main__":
    sys.exit(main(["validate", *sys.argv[1:]]))
