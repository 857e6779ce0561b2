"""A simulated Messages API on loopback."""

# It has the prefix and the length of an API key, which some clients check, and opens nothing.
DUMMY_KEY = "sk-ant-api03-" + "offline-dummy-key-".ljust(93, "0") + "AA"
