"""Lay out each task's files in DIR/<id>/: python -m tests.evals.prepare DIR"""

import argparse
import json
from pathlib import Path
from random import Random

from tests.evals import logs
from tests.evals.prose import sentences

HERE = Path(__file__).parent
WITH_HANDBOOK, WITH_TICKETS = (1, 2, 3, 5), (2,)


def tasks() -> list[dict]:
    return json.loads((HERE / "evals.json").read_text())["evals"]


def files_of(task: int) -> dict[str, str]:
    # The extra .txt keeps linters and test runners away from code that is faulty on purpose.
    source, rng = HERE / "repos" / str(task), Random(task)
    files = {str(path.relative_to(source).with_suffix("")): path.read_text() for path in source.rglob("*.txt")}
    if task in WITH_HANDBOOK:
        files["handbook.md"] = "\n\n".join(f"## Section {n}\n{sentences(rng, 600)}" for n in range(1, 49)) + "\n"
    if task in WITH_TICKETS:
        files["tickets.txt"] = "".join(f"Ticket {700 + n}: {sentences(rng, 220)}\n" for n in range(40))
    if task in logs.MAKERS:
        for name, records in logs.generate(task)[0].items():
            files[name] = "".join(json.dumps(record) + "\n" for record in records)
    return files


def prepare(directory: Path) -> None:
    for task in tasks():
        folder = directory / str(task["id"])
        folder.mkdir(parents=True)
        for name, text in files_of(task["id"]).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="a new or empty directory")
    prepare(parser.parse_args().directory)
