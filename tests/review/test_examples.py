"""The recorded reviews, whose replies a model wrote. Their outcomes are held only to what was recorded."""

import pytest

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
