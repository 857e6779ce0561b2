"""The cheapest caching for one route, found by replaying its requests. `plan` and the guard both ask here."""
