"""Requests and usage put together again from what a framework or a gateway logged in its own terms."""
