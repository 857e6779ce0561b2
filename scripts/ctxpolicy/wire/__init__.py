"""Calls as they travel: URLs, codings, frames and streams. The readers and the guard share these."""
