"""The secret under which a trace's hashes are made."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

_KEY_BYTES = 32


def default_key_file() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state", "ctxpolicy", "hash.key")


def shared_key(path: Path) -> bytes:
    """The key in the file. Of several processes that find none, the first to link its draft into place wins."""
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(os.urandom(_KEY_BYTES).hex().encode())
            draft.flush()
            os.link(draft.name, path)
    return read_key(path)


def read_key(path: Path) -> bytes:
    key = path.read_bytes().strip()[: 2 * _KEY_BYTES]
    if len(key) < _KEY_BYTES // 2:
        raise ValueError(f"{path} is too short to be a hash key")
    return key
