"""Cuts files into chunks of whole lines and has them scanned: by worker processes, where the log is large.

The workers are plain forks, which start at once. A caller with threads cannot fork safely, and scans by itself.
"""

import gc
import os
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import cycle, groupby
from pathlib import Path
from typing import IO, NamedTuple, NoReturn

from msgspec import msgpack

from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.files import MAX_DOCUMENT_BYTES
from ctxpolicy.readers.formats.claude_code.scan import Chunk, scan
from ctxpolicy.readers.source import Source
from ctxpolicy.wire.reading import Reading

CHUNK_BYTES = 2 * 2**20
# Below this, starting the workers takes longer than they save.
PARALLEL_FROM_BYTES = 8 * 2**20
# More than this would wait on the one process that analyses their output.
MAX_WORKERS = 4
_LENGTH_BYTES = 4


class Span(NamedTuple):
    """The lines of a file that begin in `size` bytes from `start`."""

    path: str
    start: int
    size: int


def scanned_chunks(
    sources: Iterable[Source], newest_first: set[str], reading: Reading
) -> Iterator[tuple[str, bool, Chunk]]:
    """Each chunk, oldest first, with its file's name and whether it is that file's first."""

    def has_spans(source: Source) -> bool:
        return source.plain_path is not None and source.name not in newest_first

    for have_spans, run in groupby(sources, key=has_spans):
        if have_spans:
            for name, is_first, chunk in _scan_files([Path(source.name) for source in run]):
                yield name, is_first, chunk
                reading.advance(chunk.size)
            continue
        for source in run:
            backwards = source.name in newest_first
            chunks = _scan_stream(source, backwards, reading)
            for number, chunk in enumerate(_last_first(chunks) if backwards else chunks):
                yield source.name, number == 0, chunk


def _scan_stream(source: Source, backwards: bool, reading: Reading) -> Iterator[Chunk]:
    with reading.at(source.name), source.open(reading.advance) as stream:
        while data := _whole_lines(stream, CHUNK_BYTES, source.name):
            yield scan(data, backwards)


def _last_first(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Their lines are numbered for good here, since the stitcher would count from the wrong end."""
    numbered, lines_before = [], 0
    for chunk in chunks:
        for reply in chunk.replies:
            reply.line += lines_before
        chunk.problems = [(lines_before + line, cause) for line, cause in chunk.problems]
        lines_before, chunk.lines = lines_before + chunk.lines, 0
        numbered.append(chunk)
    return reversed(numbered)


def _scan_files(paths: list[Path]) -> Iterator[tuple[str, bool, Chunk]]:
    spans = [span for path in paths for span in _spans(path)]
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    can_fork = hasattr(os, "fork") and threading.active_count() == 1
    if cores > 1 and can_fork and sum(span.size for span in spans) >= PARALLEL_FROM_BYTES:
        chunks = _scan_in_workers(spans, min(cores, MAX_WORKERS))
    else:
        chunks = map(_scan_span, spans)
    for span, chunk in zip(spans, chunks, strict=True):
        yield span.path, span.start == 0, chunk


def _spans(path: Path) -> list[Span]:
    try:
        size = path.stat().st_size
    except OSError as error:
        raise CannotRun(f"{path}: {error.strerror}") from error
    return [Span(str(path), start, min(CHUNK_BYTES, size - start)) for start in range(0, size, CHUNK_BYTES)]


def _scan_span(span: Span) -> Chunk:
    name = span.path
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
    decode = msgpack.Decoder(Chunk).decode
    with ExitStack() as stack:
        pipes = []
        for number in range(count):
            reader, writer = os.pipe()
            if not (worker := os.fork()):
                os.close(reader)
                _work(spans[number::count], writer)
            os.close(writer)
            stack.callback(os.waitpid, worker, 0)
            stack.callback(os.kill, worker, signal.SIGKILL)
            pipes.append(stack.enter_context(os.fdopen(reader, "rb")))
        for span, answers in zip(spans, cycle(pipes)):
            length = int.from_bytes(answers.read(_LENGTH_BYTES))
            answer = answers.read(length)
            # What a failed worker left is scanned here, which also raises its error where the user sees it.
            yield decode(answer) if 0 < length == len(answer) else _scan_span(span)


def _work(spans: list[Span], pipe: int) -> NoReturn:
    try:
        gc.disable()
        with os.fdopen(pipe, "wb") as answers:
            for span in spans:
                answer = msgpack.encode(_scan_span(span))
                answers.write(len(answer).to_bytes(_LENGTH_BYTES) + answer)
                answers.flush()
    finally:
        os._exit(0)
