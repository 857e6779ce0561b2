"""A policy drafted from the user's wishes, the plan and the log."""
