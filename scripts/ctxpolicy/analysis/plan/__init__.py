"""The cheapest cache and reduction policy for a log, found by replaying it."""
