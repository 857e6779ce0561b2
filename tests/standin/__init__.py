"""A stand-in for the Messages API on loopback. Its replies are scripted and its billing is simulated.

with StandIn([Reply.error(429, retry_after=0), Reply("Hello")]) as api:
    api.client().messages.create(...)
    api.exchanges  # what it received and answered
"""

from tests.standin.replies import Reply
from tests.standin.server import DUMMY_KEY, Clock, Received, StandIn, pointed_at

__all__ = ["DUMMY_KEY", "Clock", "Received", "Reply", "StandIn", "pointed_at"]
