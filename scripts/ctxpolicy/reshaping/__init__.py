"""Changes to a prompt's form that let it be cached: a steady order of tools, and the two repairs."""

from ctxpolicy.policy.routes import REPAIRS

STEADY_TOOLS = "steady_tools"
VOLATILE_SYSTEM = "volatile_system"
SLIDING_WINDOW = "sliding_window"
CHANGES = (STEADY_TOOLS, *REPAIRS)
