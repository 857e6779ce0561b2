"""Runs tests against mutants, each in a forked process. The working directory must be a scratch copy."""

import gc
import importlib
import json
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from importlib.util import cache_from_source
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import pytest

from tools.mutation.mutants import Mutant

PYTEST_OPTIONS = ("-x", "-q", "--assert=plain", "-p", "no:cacheprovider", "-p", "no:xdist")
# A test may take this long, and ten times what it takes on the real code, before it counts as hanging.
PATIENCE_SECONDS = 10
SURVIVED, KILLED, HUNG = "survived", "killed", "hung"
Answer = Callable[[object], None]


def in_fork(work: Callable[[Answer], None]) -> Any:
    """What `work(answer)` passes to `answer`, which ends the child. None if its alarm went off first."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:

        def answer(value: object) -> None:
            with os.fdopen(writer, "w") as pipe:
                json.dump(value, pipe)
            os._exit(0)

        try:
            work(answer)
        except BaseException:
            traceback.print_exc(file=sys.__stderr__)
        os._exit(1)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        answered = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status not in (0, -signal.SIGALRM):
        raise RuntimeError(f"a trial ended with status {status} and no result")
    return json.loads(answered) if answered else None


def run_pytest(tests: list[str], plugin: object) -> int:
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, sys.stdout.fileno())
    return pytest.main([*PYTEST_OPTIONS, *tests], plugins=[plugin])


class BodyTrials:
    """A plugin for mutants of function bodies. It collects once, and each fork swaps one function's code."""

    def __init__(self, mutants: list[Mutant]) -> None:
        self.mutants = mutants
        self.outcomes: list[str] = []
        # Each fork sets it before it runs a test.
        self.on_failure: Answer

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        raise excinfo.value

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        if call.excinfo and not call.excinfo.errisinstance(pytest.skip.Exception):
            self.on_failure(item.nodeid)

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if session.testsfailed or not session.items:
            raise RuntimeError("the tests could not be collected")
        self.items = {item.nodeid: item for item in session.items}
        gc.freeze()
        survey = in_fork(self.survey)
        if isinstance(survey, str):
            raise RuntimeError(f"{survey} fails without any mutant")
        self.seconds = {name: seconds for name, seconds, _ in survey}
        reached = {name: {tuple(place) for place in places} for name, _, places in survey}
        # Neighbouring mutants tend to die by the same test, so the latest killer goes first, then the quickest.
        order = sorted(self.items, key=self.seconds.__getitem__)
        # A control: if swapping in the real code failed a test, every mutant would seem killed.
        control = self.mutants[0]._replace(source=Path(self.mutants[0].file).read_text(encoding="utf-8"))
        if (failed := self.trial(control, order)) != "":
            raise RuntimeError(f"{failed or 'a test'} fails without any mutant when the quickest tests run first")
        for mutant in self.mutants:
            places = {(mutant.file, line) for line in mutant.lines}
            killer = self.trial(mutant, [name for name in order if not places.isdisjoint(reached[name])])
            if killer is None:
                self.outcomes.append(HUNG)
            elif not killer:
                self.outcomes.append(SURVIVED)
            else:
                self.outcomes.append(KILLED)
                order.remove(killer)
                order.insert(0, killer)
        return True

    def survey(self, answer: Answer) -> None:
        """Each test's time and the lines that it reaches, on the real code."""
        files = {str(Path(mutant.file).resolve()): mutant.file for mutant in self.mutants}
        places: set[tuple[str, int]] = set()
        rows = []

        def trace(frame: FrameType, event: str, argument: object) -> Any:
            if file := files.get(frame.f_code.co_filename):
                places.add((file, frame.f_lineno))
                return trace
            return None

        self.on_failure = answer
        for name, following in _with_following(list(self.items)):
            started = time.perf_counter()
            threading.settrace(trace)
            sys.settrace(trace)
            self.run(name, following)
            sys.settrace(None)
            rows.append((name, time.perf_counter() - started, list(places)))
            places.clear()
        answer(rows)

    def trial(self, mutant: Mutant, names: list[str]) -> str | None:
        """The first of these tests to fail, "" if none does, and None if one hangs."""

        def work(answer: Answer) -> None:
            self.on_failure = answer
            _swap_code(mutant)
            for name, following in _with_following(names):
                signal.alarm(PATIENCE_SECONDS + round(10 * self.seconds[name]))
                self.run(name, following)
            answer("")

        killer: str | None = in_fork(work)
        return killer

    def run(self, name: str, following: str | None) -> None:
        item = self.items[name]
        item.ihook.pytest_runtest_protocol(item=item, nextitem=self.items[following] if following else None)


def _with_following(names: list[str]) -> Iterator[tuple[str, str | None]]:
    return zip(names, [*names[1:], None], strict=False)


def _swap_code(mutant: Mutant) -> None:
    holder: Any = importlib.import_module(".".join(Path(mutant.file).with_suffix("").parts[1:]))
    code = compile(mutant.source, holder.__file__, "exec")
    for name in mutant.function.split("."):
        holder = getattr(holder, name)
        code = next(each for each in code.co_consts if isinstance(each, CodeType) and each.co_name == name)
    function: Any = holder.fget if isinstance(holder, property) else holder
    # A class method is found bound to its class.
    getattr(function, "__func__", function).__code__ = code


def body_outcomes(mutants: list[Mutant], tests: list[str]) -> list[str]:
    def work(answer: Answer) -> None:
        trials = BodyTrials(mutants)
        run_pytest(tests, trials)
        if len(trials.outcomes) != len(mutants):
            raise RuntimeError(f"the trials stopped early; do {' '.join(tests)} pass?")
        answer(trials.outcomes)

    return list(in_fork(work))


class ImportTrial:
    """A plugin that answers at the first failure, since writing its report would take longer than the tests."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer

    def pytest_runtest_setup(self) -> None:
        signal.alarm(6 * PATIENCE_SECONDS)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        if call.excinfo and not call.excinfo.errisinstance(pytest.skip.Exception):
            self.answer(KILLED)


def import_outcome(file: str, source: str, tests: list[str]) -> str:
    """For code that runs on import: the file is rewritten, and a fork imports the package anew."""

    def work(answer: Answer) -> None:
        sys.dont_write_bytecode = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
        answer(KILLED if run_pytest(tests, ImportTrial(answer)) else SURVIVED)

    path = Path(file).resolve()
    original = path.read_text(encoding="utf-8")
    Path(cache_from_source(str(path))).unlink(missing_ok=True)
    path.write_text(source, encoding="utf-8")
    try:
        return in_fork(work) or HUNG
    finally:
        path.write_text(original, encoding="utf-8")
