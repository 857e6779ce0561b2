"""The recorded reviews, whose replies a model wrote. Their outcomes are held only to what was recorded."""

import shutil

import pytest

from ctxpolicy.core.packet import ROOT
from tests.review.record import OUTPUTS
from tests.review.scenarios import EXAMPLES, cassette_of, evidence_of, folder_of


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_example_replays_to_the_same_files(cli, tmp_path, name):
    folder = folder_of(name)
    source = ["--source", folder / "app"] * EXAMPLES[name].has_source
    ran = cli("review", evidence_of(name), *source, "--replay", cassette_of(name), "--out", tmp_path)
    assert ran.status < 2, ran.err
    assert outputs_in(tmp_path) == outputs_in(folder)


def outputs_in(folder):
    return {name: (folder / name).read_text(encoding="utf-8") for name in OUTPUTS if (folder / name).exists()}


def test_the_subagents_review_is_refuted_and_then_approved(cli, tmp_path):
    folder, out = ROOT / "examples" / "reviews" / "objection", tmp_path / "out"
    assert cli("review", folder / "evidence.json", "--out", out, "--prepare").status == 0
    decisions = []
    for attempt in (1, 2):
        shutil.copy(folder / f"answer-{attempt}.json", out / "answer.json")
        assert cli("review", "--check", out, "--source", folder / "app").status == 0
        decisions.append(cli("review", "--verdict", folder / f"verdict-{attempt}.json", out).out.partition(":")[0])
    assert decisions == ["rejected", "approved"]
    assert outputs_in(out) == outputs_in(folder)
