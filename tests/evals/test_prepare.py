import json
from random import Random

import pytest

from tests.evals import logs
from tests.evals.billing import Usage
from tests.evals.prepare import prepare, tasks


def test_each_task_gets_a_folder_with_its_files(tmp_path):
    prepare(tmp_path)
    assert sorted(int(folder.name) for folder in tmp_path.iterdir()) == list(range(1, 17))
    for task in tasks():
        folder = tmp_path / str(task["id"])
        for name in task["files"]:
            assert (tmp_path / name.removeprefix("tests/evals/repos/").removesuffix(".txt")).is_file()
        for path in folder.rglob("*.py"):
            compile(path.read_text(), path.name, "exec")
        if task["id"] in logs.MAKERS:
            assert sum(path.stat().st_size for path in folder.rglob("*.jsonl")) > 2_000_000


@pytest.mark.parametrize("task", [each for each in tasks() if each["id"] in logs.MAKERS], ids=lambda each: each["id"])
def test_the_generator_gives_the_published_truths(task):
    truth = logs.generate(task["id"])[1]
    assert {name: truth[name] for name in task["truth"]} == task["truth"]
    assert all(str(abs(value)) in json.dumps(task["expectations"]) for value in task["truth"].values())


def test_a_million_tokens_of_each_kind_cost_the_sum_of_the_list_prices():
    assert Usage(*[10**6] * 5).dollars("claude-opus-5-5") == pytest.approx(4 + 0.2 + 5 + 8 + 20)


def test_the_held_out_tasks_are_a_seeded_draw_of_two_from_each_group():
    rng = Random(2027)
    drawn = {task for group in (range(1, 7), range(7, 12), range(12, 17)) for task in rng.sample(group, 2)}
    assert {task["id"] for task in tasks() if task["held_out"]} == drawn
