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

from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.files import MAX_DOCUMENT_BYTES
from ctxpolicy.readers.formats.claude_code.scan import Chunk, scan
from ctxpolicy.readers.formats.claude_code.structs import pack, unpacker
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
    ends_file: bool


def scanned_chunks(sources: Iterable[Source], newest_first: set[str], reading: Reading) -> Iterator[tuple[str, Chunk]]:
    """Each chunk, oldest first, with its file's name."""

    def has_spans(source: Source) -> bool:
        return source.plain_path is not None and source.name not in newest_first

    for have_spans, run in groupby(sources, key=has_spans):
        if have_spans:
            yield from _scan_files(run, reading)
            continue
        for source in run:
            backwards = source.name in newest_first
            chunks = _scan_stream(source, backwards, reading)
            for chunk in reversed(list(chunks)) if backwards else chunks:
                yield source.name, chunk


def _scan_stream(source: Source, backwards: bool, reading: Reading) -> Iterator[Chunk]:
    """Lines get their final numbers here, since the stitcher would count a newest-first file from the wrong end."""
    first_line = 1
    with reading.at(source.name), source.open(reading.advance) as stream:
        while data := _whole_lines(stream, CHUNK_BYTES, source.name):
            chunk = scan(data, first_line=first_line, backwards=backwards)
            first_line += chunk.lines
            chunk.lines = 0
            yield chunk


def _scan_files(sources: Iterable[Source], reading: Reading) -> Iterator[tuple[str, Chunk]]:
    spans = [
        Span(source.name, start, min(CHUNK_BYTES, source.size - start), start + CHUNK_BYTES >= source.size)
        for source in sources
        for start in range(0, source.size, CHUNK_BYTES)
    ]
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    can_fork = hasattr(os, "fork") and threading.active_count() == 1
    if cores > 1 and can_fork and sum(span.size for span in spans) >= PARALLEL_FROM_BYTES:
        chunks = _scan_in_workers(spans, min(cores, MAX_WORKERS))
    else:
        chunks = map(_scan_span, spans)
    for span, chunk in zip(spans, chunks, strict=True):
        # A span inside one long line has no lines, and must not come between that line and the next.
        if chunk.size:
            yield span.path, chunk
        reading.advance(chunk.size)


def _scan_span(span: Span) -> Chunk:
    try:
        with Path(span.path).open("rb") as file:
            size = span.size
            if span.start:
                # A line that began before the span belongs to the previous one.
                file.seek(span.start - 1)
                size -= len(file.readline(size + 1)) - 1
            return scan(_whole_lines(file, size, span.path) if size > 0 else b"", ends_file=span.ends_file)
    except OSError as error:
        raise CannotRun(f"{span.path}: {error.strerror}") from error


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
    unpack = unpacker(Chunk)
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
            yield unpack(answer) if 0 < length == len(answer) else _scan_span(span)


def _work(spans: list[Span], pipe: int) -> NoReturn:
    try:
        gc.disable()
        with os.fdopen(pipe, "wb") as answers:
            for span in spans:
                answer = pack(_scan_span(span))
                answers.write(len(answer).to_bytes(_LENGTH_BYTES) + answer)
                answers.flush()
    finally:
        os._exit(0)
