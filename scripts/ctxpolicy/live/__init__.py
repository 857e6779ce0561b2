"""Requests as they are sent: the engine, which knows no transport, and the SDK middleware around it."""
