"""Output that a reader could take for something else."""

import json
import re

from tests.log_lines import MODEL, iso, reply, write_log


def chat(folder, name, *turns):
    """Each turn is its time and its cache counts, with 1,000 tokens of output."""
    lines = [
        {
            "time": iso(seconds),
            "conversation": "a",
            "response": reply(f"msg_{seconds}", 0, output_tokens=1000, **counts),
        }
        for seconds, counts in turns
    ]
    return write_log(folder, name, lines)


WRITE, READ = {"cache_creation_input_tokens": 100_000}, {"cache_read_input_tokens": 100_000}


def test_a_hit_is_called_one(cli, tmp_path):
    log = chat(tmp_path, "log.jsonl", (0, WRITE), (30, READ))
    assert re.search(r" hit +100,000", cli("audit", log, "--per-request").out)


def test_a_pause_is_given_as_one_requests(cli, tmp_path):
    log = chat(tmp_path, "log.jsonl", (0, WRITE), (600, WRITE), (1800, WRITE))
    assert "The costliest: Idle for" in cli("audit", log).out


def test_a_comparison_gives_the_input_cost_alone(cli, tmp_path):
    before = chat(tmp_path, "before.jsonl", (0, WRITE), (600, WRITE))
    after = chat(tmp_path, "after.jsonl", (0, READ), (30, READ))
    # 100,000 tokens at $3.75 and at $0.30 a million.
    assert re.search(r"input alone +\$0\.3750 +\$0\.0300", cli("audit", after, "--against", before).out)


def test_only_a_model_that_the_body_names_can_be_misspelled(cli, tmp_path):
    body = {"anthropic_version": "bedrock-2023-05-31", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}
    for stated, is_foreign in (({}, False), ({"model": MODEL}, True)):
        (file := tmp_path / "body.json").write_text(json.dumps(body | stated))
        ran = cli("lint", file, "--provider", "bedrock", "--assume-model", MODEL)
        assert "1 request" in ran.out
        assert ("model_id_foreign" in ran.out) == is_foreign


def test_a_body_for_claude_is_checked_though_its_model_is_chosen_elsewhere(cli, tmp_path):
    body = '{"anthropic_version": "bedrock-2023-05-31", "max_tokens": 9, "top_k": 5, "messages": turns}'
    (tmp_path / "app.py").write_text(f'aws.invoke_model(modelId=settings["model"], body=json.dumps({body}))\n')
    said = cli("migrate", tmp_path, "--to", "claude-opus-5-5").out
    assert "1 call in" in said
    assert "top_k" in said
