"""The names of projects, agents and users, by which an audit totals."""

from pathlib import PureWindowsPath

# Reports show labels, so a longer text, which may be a prompt, is not taken for one.
LONGEST_LABEL = 100


def first_label(*stated: object) -> str | None:
    """The first of these values that is a name. An object stands for its `id` or `name`."""
    for value in stated:
        name = value.get("id") or value.get("name") if isinstance(value, dict) else value
        text = str(name).strip() if type(name) in (str, int) else ""
        if 0 < len(text) <= LONGEST_LABEL and "\n" not in text:
            return text
    return None


def project_in(folder: object) -> str | None:
    """The last part of a working folder's path. A Windows path is split at either kind of slash."""
    return first_label(PureWindowsPath(folder).name) if isinstance(folder, str) else None
