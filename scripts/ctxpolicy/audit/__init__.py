"""The audit: cost, cache misses, window use and continuity of a log."""
