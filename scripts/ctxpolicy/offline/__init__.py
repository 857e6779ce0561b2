"""A simulated Messages API on loopback."""
