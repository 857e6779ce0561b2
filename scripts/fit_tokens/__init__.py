"""Fits the token constants in `knowledge/`. Run as `python -m fit_tokens` from `scripts/`."""
