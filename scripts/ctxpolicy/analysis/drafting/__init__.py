"""A policy drafted from the user's goals, the plan and the log."""
