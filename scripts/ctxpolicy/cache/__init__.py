"""The prompt cache: what a request reads and writes, and why it missed."""
