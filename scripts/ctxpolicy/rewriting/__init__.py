"""Repaired requests put back into the files that they came from."""
