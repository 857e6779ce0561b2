"""Lists the surviving mutants and prints each area's score. `run.sh` starts it."""

import argparse
import importlib
import os
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from tools.mutation.mutants import mutants_of
from tools.mutation.trials import HUNG, SURVIVED, body_outcomes, import_outcome

ROOT = Path(__file__).resolve().parents[2]
TARGET = 0.9
# Imported before the forks, so that each does not pay for them.
LIBRARIES = ("anthropic", "hypothesis.strategies", "jsonschema")


class Area(NamedTuple):
    """Patterns under `scripts/ctxpolicy`, and files under `tests`."""

    files: str
    tests: str


AREAS = {
    "validator": Area(
        "policy/validator.py policy/structure.py policy/verdict.py policy/stated.py policy/data_retention.py "
        "policy/document.py policy/route_json.py policy/migration.py policy/checks/*.py",
        "policy/test_checks.py policy/test_structure.py policy/test_stated.py policy/test_data_retention.py "
        "policy/test_format.py",
    ),
    "guard": Area(
        "live/limits.py live/enforcer.py live/terms.py live/slots.py live/recorder.py core/recent.py",
        "live/test_limits.py live/test_enforcer.py live/test_slots.py live/test_recorder.py core/test_recent.py",
    ),
    "pricing": Area("facts/pricing.py facts/model.py", "facts/test_pricing.py"),
    "cache": Area("cache/store.py", "cache/test_cache_store.py"),
    "usage": Area("core/usage.py", "core/test_usage.py"),
}


def outcomes_in(name: str) -> list[tuple[str, int, str, bool, str]]:
    """For each mutant of the area: its file, line and change, whether that is of wording, and its outcome.

    This changes the process's directory, so it runs in a worker.
    """
    copy = Path(tempfile.mkdtemp()) / "copy"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "node_modules", "dist"))
    os.chdir(copy)
    # From here on, `tests` must mean the copy's.
    sys.path[:] = [entry for entry in sys.path if Path(entry) != ROOT]
    for library in LIBRARIES:
        importlib.import_module(library)

    area = AREAS[name]
    tests = [f"tests/{file}" for file in area.tests.split()]
    paths = [path for pattern in area.files.split() for path in _matching(pattern)]
    sources = {str(path): path.read_text(encoding="utf-8") for path in paths}
    mutants = [mutant for file, source in sources.items() for mutant in mutants_of(file, source)]
    in_bodies = [mutant for mutant in mutants if mutant.function]
    on_import = [mutant for mutant in mutants if not mutant.function]

    outcomes = body_outcomes(in_bodies, tests)
    if import_outcome(*next(iter(sources.items())), tests) != SURVIVED:
        raise RuntimeError(f"the tests of {name} fail without any mutant")
    outcomes += [import_outcome(mutant.file, mutant.source, tests) for mutant in on_import]
    return [
        (mutant.file, mutant.line, mutant.change, mutant.is_wording, outcome)
        for mutant, outcome in zip(in_bodies + on_import, outcomes, strict=True)
    ]


def _matching(pattern: str) -> list[Path]:
    if not (paths := sorted(Path("scripts/ctxpolicy").glob(pattern))):
        raise FileNotFoundError(pattern)
    return paths


def share_killed(outcomes: list[str]) -> float:
    return 1 - outcomes.count(SURVIVED) / len(outcomes)


def figure(outcomes: list[str]) -> str:
    return f"{len(outcomes) - outcomes.count(SURVIVED)}/{len(outcomes)} {share_killed(outcomes):.1%}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/mutation/run.sh", description="Mutation testing.")
    parser.add_argument("areas", nargs="*", metavar="AREA", help=f"of {', '.join(AREAS)}; by default all")
    names = parser.parse_args().areas or list(AREAS)
    if unknown := [name for name in names if name not in AREAS]:
        parser.error(f"no area is named {unknown[0]}")
    started, table, missed = time.monotonic(), [("area", "all mutants", "without wording", "hung")], False
    with ProcessPoolExecutor(max_tasks_per_child=1) as pool:
        for name, rows in zip(names, pool.map(outcomes_in, names), strict=True):
            for file, line, change, is_wording, outcome in sorted(rows):
                if outcome == SURVIVED and not is_wording:
                    print(f"{file}:{line}: {change}", flush=True)
            every = [outcome for *_, outcome in rows]
            counted = [outcome for *_, is_wording, outcome in rows if not is_wording]
            table.append((name, figure(every), figure(counted), str(every.count(HUNG))))
            missed |= share_killed(counted) < TARGET
    print()
    for row in table:
        print("{:<10} {:>17} {:>17} {:>5}".format(*row))
    print(f"Killed of total, in {time.monotonic() - started:.0f} seconds. A mutant that hangs a test counts as killed.")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
