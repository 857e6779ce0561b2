"""Rows of `recognition.FORMATS`: name, module, keys, weak keys and opening."""

ROWS: tuple[tuple[str, str, tuple[str, ...], tuple[str, ...], str], ...] = ()
