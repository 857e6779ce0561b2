"""The plan for traffic that is described and not recorded."""
