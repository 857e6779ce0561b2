"""The one failure that users see as a message."""


class CannotRun(Exception):
    """The job cannot be done. The text names the file, line and cause, and what to do."""
