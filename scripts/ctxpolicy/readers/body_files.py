"""The bodies that Bedrock keeps beside an invocation log in S3, because they are too large for a record."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from ctxpolicy.readers.source import Source, file_inside
from ctxpolicy.wire.parsing import MAX_RECORD_BYTES, TOO_LARGE, Unreadable, parse_json
from ctxpolicy.wire.reading import Reading

_FOLDER = "data"
_NAME = re.compile(r".+_(?:input|output)\.json(?:\.gz)?")


def is_body_file(name: str) -> bool:
    return "put.json" in name and Path(name).parent.name == _FOLDER and bool(_NAME.fullmatch(Path(name).name))


def by_name(files: Iterable[str]) -> dict[str, str]:
    """A body is named after its request's id, so its name is enough to find it."""
    return {Path(file).name.removesuffix(".gz"): file for file in files}


def stored_body(address: str, log: Source, reading: Reading) -> object:
    """None if the file is not here. A record gives only the name, so it cannot lead out of the synced tree."""
    name = PurePosixPath(address).name.removesuffix(".gz")
    file = _beside(log, name) or reading.body_files.get(name)
    if file is None:
        return None
    with reading.at(file):
        try:
            source = Source(file)
            source.head()
        except OSError as error:
            raise Unreadable(error.strerror) from error
        with source.open(lambda count: None) as stream:
            data = stream.read(MAX_RECORD_BYTES + 1)
        if len(data) > MAX_RECORD_BYTES:
            raise Unreadable(TOO_LARGE)
        reading.parsed_bytes += len(data)
        return parse_json(data)
    return None


def _beside(log: Source, name: str) -> str | None:
    if log.is_pipe or not _NAME.fullmatch(name):
        return None
    folder = Path(log.name).parent
    file = file_inside(folder, f"{_FOLDER}/{name}.gz") or file_inside(folder, f"{_FOLDER}/{name}")
    return str(file) if file else None
