"""Fits the token constants in `knowledge/`. Run as `python -m tools.fit_tokens` from `scripts/`."""
