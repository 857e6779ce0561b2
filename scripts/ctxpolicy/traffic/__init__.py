"""Which conversation a request belongs to, and what it lost of the turn before it."""
