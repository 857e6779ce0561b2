"""A stand-in for the Messages API on loopback. Its replies are scripted and its billing is simulated.

with StandIn([Reply.error(429, retry_after=0), Reply("Hello")]) as api:
    api.client().messages.create(...)
    api.exchanges  # what it received and answered
"""

from ctxpolicy.offline import DUMMY_KEY
from ctxpolicy.offline import events as wire
from ctxpolicy.offline.replies import Reply
from ctxpolicy.offline.server import Received
from tests.standin.server import Clock, StandIn, pointed_at

__all__ = ["DUMMY_KEY", "Clock", "Received", "Reply", "StandIn", "pointed_at", "wire"]
