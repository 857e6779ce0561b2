"""Changes to a prompt's form that let it be cached: a steady order of tools, and the two repairs."""

STEADY_TOOLS = "steady_tools"
VOLATILE_SYSTEM = "volatile_system"
SLIDING_WINDOW = "sliding_window"
REPAIRS = (VOLATILE_SYSTEM, SLIDING_WINDOW)
CHANGES = (STEADY_TOOLS, *REPAIRS)
