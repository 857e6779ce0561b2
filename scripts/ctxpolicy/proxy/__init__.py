"""The engine behind a base URL."""
