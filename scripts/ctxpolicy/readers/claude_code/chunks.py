"""Cuts files into chunks of whole lines and has them scanned: by worker processes, where the log is large.

The workers are plain subprocesses. `multiprocessing` would either fork a caller's threads or run its script again.
"""

import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import cycle, groupby
from pathlib import Path
from typing import IO, NamedTuple

from msgspec import msgpack

import ctxpolicy
from ctxpolicy.errors import CannotRun
from ctxpolicy.files import MAX_DOCUMENT_BYTES
from ctxpolicy.readers.claude_code.scan import Chunk, scan
from ctxpolicy.readers.reading import Reading
from ctxpolicy.readers.source import Source

CHUNK_BYTES = 2 * 2**20
# Below this, starting the workers takes longer than they save.
PARALLEL_FROM_BYTES = 32 * 2**20
# More than this would wait on the one process that analyses their output.
MAX_WORKERS = 4
_LENGTH_BYTES = 4


class Span(NamedTuple):
    """The lines of a file that begin in `size` bytes from `start`."""

    path: bytes
    start: int
    size: int


def scanned_chunks(sources: Iterable[Source], reading: Reading) -> Iterator[tuple[str, bool, Chunk]]:
    """Each chunk, in order, with its file's name and whether it is that file's first."""
    for are_plain, run in groupby(sources, key=lambda source: source.plain_path is not None):
        if are_plain:
            for name, is_first, chunk in _scan_files([Path(source.name) for source in run]):
                yield name, is_first, chunk
                reading.advance(chunk.size)
            continue
        for source in run:
            with reading.at(source.name), source.open(reading.advance) as stream:
                is_first = True
                while data := _whole_lines(stream, CHUNK_BYTES, source.name):
                    yield source.name, is_first, scan(data)
                    is_first = False


def _scan_files(paths: list[Path]) -> Iterator[tuple[str, bool, Chunk]]:
    spans = [span for path in paths for span in _spans(path)]
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if cores > 1 and sys.executable and sum(span.size for span in spans) >= PARALLEL_FROM_BYTES:
        chunks = _scan_in_workers(spans, min(cores, MAX_WORKERS))
    else:
        chunks = map(_scan_span, spans)
    for span, chunk in zip(spans, chunks, strict=True):
        yield os.fsdecode(span.path), span.start == 0, chunk


def _spans(path: Path) -> list[Span]:
    try:
        size = path.stat().st_size
    except OSError as error:
        raise CannotRun(f"{path}: {error.strerror}") from error
    return [Span(bytes(path), start, min(CHUNK_BYTES, size - start)) for start in range(0, size, CHUNK_BYTES)]


def _scan_span(span: Span) -> Chunk:
    name = os.fsdecode(span.path)
    try:
        with Path(name).open("rb") as file:
            size = span.size
            if span.start:
                file.seek(span.start - 1)
                size -= len(file.readline(size + 1)) - 1
            return scan(_whole_lines(file, size, name) if size > 0 else b"")
    except OSError as error:
        raise CannotRun(f"{name}: {error.strerror}") from error


def _whole_lines(stream: IO[bytes], size: int, name: str) -> bytes:
    data = stream.read(size)
    if data.endswith(b"\n"):
        return data
    rest = stream.readline(MAX_DOCUMENT_BYTES)
    if len(rest) == MAX_DOCUMENT_BYTES:
        raise CannotRun(f"{name}: a line is longer than the limit of {MAX_DOCUMENT_BYTES >> 20} MB")
    return data + rest


def _scan_in_workers(spans: list[Span], count: int) -> Iterator[Chunk]:
    """The workers take the spans in turn. A full pipe holds them back, so memory stays flat."""
    search_path = [str(Path(ctxpolicy.__file__).parents[1]), *filter(None, sys.path)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(search_path)}
    command = [sys.executable, "-S", "-P", "-c", f"from {__name__} import work; work()"]
    decode = msgpack.Decoder(Chunk).decode
    with ExitStack() as stack:
        pipes = []
        for number in range(count):
            worker = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment
            )
            stack.enter_context(worker)
            stack.callback(worker.kill)
            assert worker.stdin
            assert worker.stdout
            pipes.append((worker.stdin, worker.stdout, spans[number::count]))
        for orders, _, share in pipes:
            with suppress(BrokenPipeError), orders:
                orders.write(msgpack.encode(share))
        for span, (_, answers, _) in zip(spans, cycle(pipes)):
            length = int.from_bytes(answers.read(_LENGTH_BYTES))
            answer = answers.read(length)
            # What a failed worker left is scanned here, which also raises its error where the user sees it.
            yield decode(answer) if 0 < length == len(answer) else _scan_span(span)


def work() -> None:
    for span in msgpack.decode(sys.stdin.buffer.read(), type=list[Span]):
        answer = msgpack.encode(_scan_span(span))
        sys.stdout.buffer.write(len(answer).to_bytes(_LENGTH_BYTES) + answer)
        sys.stdout.buffer.flush()
