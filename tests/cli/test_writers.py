"""No command overwrites an input, a foreign file or a user's choices, and a copy is as private as its source."""

import json
import os
import shutil
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import package_skill
from ctxpolicy import rules
from ctxpolicy.core.packet import ROOT
from tests.review.record import stand_in
from tests.review.scenarios import cassette_of, evidence_of
from tests.standin import Reply
from tests.traffic import assistant, at, billed, body, call, chat, result, tool, user, write_trace

TO = ("--to", "claude-opus-5-6")
APP = 'client.messages.create(model="claude-opus-4-5", max_tokens=5000, messages=history)\n'
OLD_REQUEST = {"model": "claude-opus-4-5", "max_tokens": 50, "messages": [user("Hi")]}
MENDABLE = OLD_REQUEST | {"usage": {}}
REPORT_FILES = ("policy.json", "report.md", "report.html", "audit.json", "plan.json", "evidence.json", "review.json")
REPLAY = ("--replay", cassette_of("approved"))


def contents(folder):
    return {path: path.is_file() and (path.read_bytes(), path.stat().st_mode) for path in folder.rglob("*")}


def modes(*paths):
    return {stat.S_IMODE(path.stat().st_mode) for path in paths}


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def policy_in(folder):
    return json.loads((folder / "policy.json").read_text())


def edit_policy(folder, turns):
    policy = policy_in(folder)
    policy["enforce"].setdefault("bounds", {})["turns"] = turns
    saved(folder / "policy.json", policy)


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def log(tmp_path):
    (tmp_path / "logs").mkdir()
    opening = [user("Find it."), assistant(call()), user(result()), assistant("Found.")]
    turns = [at(20 * n, body([*opening, *chat(n)], tools=[tool()])) for n in (1, 2, 3)]
    return write_trace(tmp_path / "logs" / "monday.jsonl", billed(turns))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def refused(cli, tmp_path):
    """Runs a command that must refuse in one line and leave every file as it was. Gives the line."""

    def run(*args):
        before, ran = contents(tmp_path), cli(*args)
        assert contents(tmp_path) == before
        assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
        return ran.err

    return run


@pytest.fixture
def declining():
    with stand_in([Reply([], "refusal")] * 3) as api:
        yield api


def test_migrate_never_writes_over_a_file_in_an_input_folder(refused, tmp_path, log):
    app = saved(tmp_path / "src" / "app.py", APP)
    assert "also an input" in refused("migrate", app.parent, *TO, "--out", app)
    assert "also an input" in refused("migrate", log.parent, *TO, "--out", log)


def test_migrate_refuses_before_it_rewrites_when_there_is_nothing_to_write(refused, tmp_path, out):
    app = saved(tmp_path / "src" / "app.py", APP)
    assert "nothing to write" in refused("migrate", app.parent, *TO, "--write", "--out", out)


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_link_to_an_input_is_that_input(refused, log, out, link):
    link(log, out)
    assert "also an input" in refused("migrate", log.parent, *TO, "--out", out)


def test_redirected_standard_input_is_an_input(cli, refused, log, out, monkeypatch):
    cli("migrate", log, *TO, "--out", out)
    with out.open() as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        assert "also an input" in refused("migrate", "-", "--to", "claude-haiku-4-5", "--out", out)


def test_own_facts_are_an_input(cli, refused, tmp_path, log):
    own = saved(tmp_path / "src" / "own.json", {"models": {"claude-opus-4-5": {"window": 5}}})
    assert "also an input" in refused("migrate", log, *TO, "--facts", own, "--out", own)
    saved(own.with_name("app.py"), APP)
    cli("migrate", own.parent, *TO, "--facts", own, "--write")
    assert "claude-opus-4-5" in own.read_text()


def test_migrate_replaces_its_own_output_and_nothing_else(cli, refused, tmp_path, log, out):
    for model in ("claude-opus-5-6", "claude-sonnet-5"):
        cli("migrate", log, "--to", model, "--out", out)
        assert {json.loads(line)["model"] for line in out.read_text().splitlines()} == {model}
    with out.open("a") as file:
        file.write(log.read_text())
    for other in (out, shutil.copy(log, tmp_path / "tuesday.jsonl"), saved(tmp_path / "notes.txt", "Mine.")):
        assert "not an earlier output" in refused("migrate", log, *TO, "--out", other)


def test_an_output_that_would_be_read_as_a_log_stays_out_of_input_folders(refused, log, out, declining):
    assert "inside an input folder" in refused("migrate", log.parent, *TO, "--out", log.with_name("moved.jsonl"))
    assert "inside an input folder" in refused("review", log.parent, "--out", out, "--record", log.with_name("c.yaml"))


@pytest.mark.parametrize("inner", [".", "out"])
def test_a_report_inside_the_input_folder_is_not_read_as_a_log(cli, log, inner, declining):
    def figures():
        audit = cli("audit", log.parent, "--format", "json").json
        moved = cli("migrate", log.parent, *TO, "--format", "json").json
        return audit["totals"], audit["findings"], moved["totals"]

    before = figures()
    for command in ("audit", "review", "plan"):
        assert cli(command, log.parent, "--out", log.parent / inner).status != 2
        assert figures() == before


@pytest.mark.parametrize("name", REPORT_FILES)
@pytest.mark.parametrize("command", ["audit", "plan", "review"])
def test_an_unrelated_file_in_the_folder_is_refused(refused, log, out, command, name, declining):
    saved(out / name, {"format": 1, "Statement": [{"Effect": "Allow"}]})
    assert f"{name} exists and is not an earlier output" in refused(command, log, "--out", out)
    assert declining.received == []


def test_a_log_with_the_name_of_a_report_is_an_input(refused, log):
    assert "also an input" in refused("audit", log.rename(log.with_name("report.md")), "--out", log.parent)


def test_the_files_written_without_jinja_are_known_again(cli, log, out, monkeypatch):
    monkeypatch.setitem(sys.modules, "ctxpolicy.analysis.report.render", None)
    for _ in range(2):
        assert cli("plan", log, "--out", out, "--format", "json").json["written"]["files"][1:] == list(
            REPORT_FILES[3:5]
        )


@pytest.mark.parametrize("command", ["audit", "plan"])
def test_choices_carry_over(cli, log, out, command):
    cli(command, log, "--out", out, "--zdr", "--keep-tool", "search")
    edit_policy(out, turns=77)
    ran = cli(command, log, "--out", out)
    policy = policy_in(out)["enforce"]
    kept = (policy["retention"]["zero_data_retention"], policy["retention"]["tools"], policy["bounds"]["turns"])
    assert kept == (True, ["search"], 77)
    assert f"carried over from {out / 'policy.json'}" in ran.out


def test_another_policy_does_not_displace_the_folders_own(cli, refused, tmp_path, log, out):
    cli("audit", log, "--out", tmp_path / "team", "--max-turns", 50)
    cli("audit", log, "--out", out, "--keep-tool", "search")
    assert "choices would be lost" in refused("audit", log, "--out", out, "--policy", tmp_path / "team/policy.json")


def test_the_same_command_can_be_run_again(cli, tmp_path, log, out):
    cli("audit", log, "--out", tmp_path / "team", "--max-turns", 50)
    for policy in (tmp_path / "team/policy.json", tmp_path / "team/policy.json", out / "policy.json"):
        assert cli("audit", log, "--out", out, "--policy", policy, "--max-seconds", 900).status == 0
    assert policy_in(out)["enforce"]["bounds"]["turns"] == 50


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [('"bounds": {', '"bounds": {,', "not valid JSON"), ('{"turns"', '{"trns"', "/bounds/trns")],
)
def test_a_damaged_policy_is_refused_with_its_cause(cli, refused, log, out, old, new, cause):
    cli("audit", log, "--out", out)
    saved(out / "policy.json", (out / "policy.json").read_text().replace(old, new))
    assert cause in refused("audit", log, "--out", out)


@pytest.mark.parametrize("command", ["audit", "plan"])
def test_the_validators_findings_come_with_the_policy(cli, log, out, command):
    options = ("--out", out, "--reserve", 1)
    assert "error policy_reserve_too_small at /models/0/ledger/reserve" in cli(command, log, *options).out
    findings = cli(command, log, *options, "--format", "json").json["written"]["findings"]
    assert "policy_reserve_too_small" in [found["code"] for found in findings]


def test_an_earlier_review_does_not_vouch_for_a_new_policy(cli, log, out):
    cli("review", evidence_of("approved"), *REPLAY, "--out", out)
    review = (out / "review.json").read_bytes()
    ran = cli("audit", log, "--out", out)
    assert not (out / "review.json").exists()
    assert not (out / "evidence.json").exists()
    assert (out / "review.superseded.json").read_bytes() == review
    assert "review.superseded.json" in ran.out


def test_saved_evidence_is_reviewed_again_in_its_folder_unless_the_policy_was_edited(cli, refused, out, declining):
    cli("review", evidence_of("approved"), *REPLAY, "--out", out)
    assert cli("review", out / "evidence.json", *REPLAY, "--out", out).status == 0
    assert cli("review", out / "evidence.json", "--out", out).out.startswith("rejected")
    edit_policy(out, turns=77)
    for options in ((), REPLAY):
        assert "choices would be lost" in refused("review", out / "evidence.json", *options, "--out", out)
    assert len(declining.received) == 1


def test_a_reviews_requirements_carry_over(cli, log, out, declining):
    cli("review", log, "--out", out, "--require", "Keep it cheap.")
    assert cli("review", log, "--out", out, "--format", "json").json["requirements"] == ["Keep it cheap."]


def test_a_cassette_replaces_only_a_reviews_own(cli, refused, tmp_path, log, out, declining):
    own = tmp_path / "own.yaml"
    for _ in range(2):
        assert cli("review", log, "--out", out, "--record", own).status == 1
    other = saved(tmp_path / "app.yaml", own.read_text().replace("127.0.0.1:9", "api.example"))
    assert "not a cassette that a review recorded" in refused("review", log, "--out", out, "--record", other)
    assert "also an input" in refused("review", log, "--out", out, "--record", log)
    assert "two outputs" in refused("review", log, "--out", out, "--record", out / "report.md")


def test_a_review_that_cannot_finish_writes_nothing(refused, out):
    assert "differs" in refused("review", evidence_of("approved"), *REPLAY, "--require", "More.", "--out", out)


def test_live_facts_replace_nothing(refused, tmp_path, declining):
    assert "your own facts" in refused("models", "--live", "--out", saved(tmp_path / "facts.json", {"models": {}}))


def test_a_read_only_file_stops_every_write(cli, refused, tmp_path, log, out):
    requests = [saved(tmp_path / "requests" / name, MENDABLE) for name in ("a.json", "b.json")]
    requests[1].chmod(0o444)
    assert "read-only" in refused("lint", *requests, "--write")
    assert "read-only" in refused("migrate", *requests, *TO, "--write")
    cli("audit", log, "--out", out)
    (out / "report.html").chmod(0o444)
    assert "read-only" in refused("audit", log, "--out", out, "--max-turns", 9)


def test_a_full_disk_leaves_nothing_half_written(refused, log, out, monkeypatch):
    opened = os.open
    room = iter([True, False])

    def filling(name, *options):
        if str(name).endswith(".tmp") and not next(room):
            raise OSError(28, "No space left on device")
        return opened(name, *options)

    monkeypatch.setattr(os, "open", filling)
    assert "No space" in refused("audit", log, "--out", out / "deeper")


@pytest.mark.parametrize(
    ("name", "content", "command"),
    [("a.json", MENDABLE, ["lint"]), ("a.json", MENDABLE, ["migrate", *TO]), ("a.py", APP, ["migrate", *TO])],
)
def test_a_file_that_is_edited_meanwhile_is_left_alone(cli, tmp_path, monkeypatch, name, content, command):
    path, check = saved(tmp_path / name, content), rules.check
    edited = path.read_text().replace("50", "60")

    def editing(*args):
        path.write_text(edited)
        return check(*args)

    monkeypatch.setattr(rules, "check", editing)
    ran = cli(*command, path, "--write")
    assert (path.read_text(), ran.status, "changed while" in ran.err) == (edited, 2, True)


def test_a_line_without_a_reply_does_not_make_a_recording_rewritable(cli, tmp_path):
    lines = f"{json.dumps({'request': MENDABLE})}\n{json.dumps({'request': OLD_REQUEST, 'status': 200})}\n"
    path = saved(tmp_path / "trace.jsonl", lines)
    cli("lint", path, "--write")
    cli("migrate", path, *TO, "--write")
    assert path.read_text() == lines


def test_a_rewritten_file_keeps_its_mode_and_its_links(cli, tmp_path):
    path, link = saved(tmp_path / "a.json", MENDABLE), tmp_path / "link.json"
    path.chmod(0o664)
    link.symlink_to(path)
    cli("lint", link, "--write")
    assert (json.loads(path.read_text()), modes(path), link.is_symlink()) == (OLD_REQUEST, {0o664}, True)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644])
def test_a_copy_is_as_private_as_its_source(cli, tmp_path, log, out, mode, declining):
    moved, cassette = tmp_path / "moved.jsonl", tmp_path / "c.yaml"
    shutil.copy(log, log.with_name("public.jsonl"))
    # The first round leaves open files for the second to replace.
    for source_mode in (0o644, mode):
        log.chmod(source_mode)
        cli("migrate", log.parent, *TO, "--out", moved)
        cli("review", log.parent, "--excerpts", "--out", out, "--record", cassette)
        assert modes(moved, cassette, *out.iterdir()) == {source_mode}


def test_a_copy_is_private_from_its_first_byte(cli, log, out, monkeypatch):
    log.chmod(0o600)
    monkeypatch.setattr(os, "fchmod", lambda *_: None)
    for _ in range(2):
        cli("audit", log, "--excerpts", "--out", out)
        assert modes(*out.iterdir()) == {0o600}


def test_a_private_folder_makes_its_files_private(cli, log, out):
    log.parent.chmod(0o700)
    cli("migrate", log, *TO, "--out", out)
    assert modes(out) == {0o600}


def test_standard_input_counts_as_private(cli, log, out, monkeypatch):
    with log.open() as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        cli("migrate", "-", *TO, "--out", out)
    assert modes(out) == {0o600}


def test_the_zip_replaces_only_an_earlier_one(tmp_path):
    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as archive:
        archive.writestr("a.png", "")
    for foreign in (tmp_path / "photos.zip", saved(tmp_path / "notes.txt", "Mine.")):
        before = foreign.read_bytes()
        ran = subprocess.run([sys.executable, ROOT / "scripts/package_skill.py", "zip", foreign], capture_output=True)
        assert (foreign.read_bytes() == before, ran.returncode) == (True, 2)
    assert package_skill.build_zip(tmp_path / "skill.zip") == package_skill.build_zip(tmp_path / "skill.zip")


@pytest.mark.parametrize("name", ["knowledge/mine.json", "SKILL.md"])
def test_an_install_keeps_what_the_user_put_there(tmp_path, name):
    path = saved(package_skill.install(tmp_path) / Path(name), "Mine.")
    with pytest.raises(package_skill.CannotRun, match="added or edited"):
        package_skill.install(tmp_path)
    assert path.read_text() == "Mine."


REWRITERS = pytest.mark.parametrize("command", [["lint"], ["migrate", *TO]], ids=["lint", "migrate"])
LINE = json.dumps(MENDABLE)
NO_REQUEST_FILES = {
    "`time`": json.dumps({"time": "2026-03-01T08:00:00Z", "request": MENDABLE}),
    "`elapsed`": json.dumps({"request": MENDABLE, "elapsed": 0}),
    "`grade`": f"{LINE}\n{json.dumps(MENDABLE | {'grade': 'B'})}",
    "`expected`": json.dumps({"custom_id": "a", "params": MENDABLE, "expected": "Hello"}),
    "`content`": json.dumps(MENDABLE | {"content": "Hello"}),
    "`rating`": json.dumps({"written_by": "migrate", "request": MENDABLE, "rating": 4}),
    "`payload`": json.dumps({"payload": MENDABLE}),
    "text beside the JSON": f"INFO: sending {LINE}",
    "it is a recording": json.dumps({"request": MENDABLE, "error": "overloaded"}),
    "line 2 cannot be read": f"{LINE}\n{LINE[:40]}",
}


@REWRITERS
@pytest.mark.parametrize("reason", NO_REQUEST_FILES)
def test_only_a_file_of_requests_is_rewritten_and_the_rest_say_why(cli, tmp_path, command, reason):
    path = saved(tmp_path / "a.jsonl", NO_REQUEST_FILES[reason] + "\n")
    assert reason in cli(*command, path, "--write", "--format", "json").json["not_written"][str(path)]
    assert all(reason in cli(*command, path, "--write", "--format", output).out for output in ("text", "sarif"))
    assert path.read_text() == NO_REQUEST_FILES[reason] + "\n"


@REWRITERS
@pytest.mark.parametrize(
    "content",
    [
        [MENDABLE | {"betas": [], "timeout": 5}],
        {"requests": [{"custom_id": "a", "params": MENDABLE}]},
        {"trace_version": 1, "id": "a", "provider": "anthropic", "conversation": "b", "request": MENDABLE},
    ],
)
def test_each_form_of_a_request_file_is_rewritten(cli, tmp_path, command, content):
    cli(*command, path := saved(tmp_path / "a.json", content), "--write")
    assert "usage" not in path.read_text()


def test_a_migrated_trace_can_be_moved_again(cli, log, out):
    cli("migrate", log, *TO, "--out", out)
    cli("migrate", out, "--to", "claude-sonnet-5", "--write")
    assert {json.loads(line)["request"]["model"] for line in out.read_text().splitlines()} == {"claude-sonnet-5"}


def test_a_trace_migrated_from_a_guards_can_be_moved_again(cli, tmp_path, out):
    guarded = write_trace(tmp_path / "guarded.jsonl", [at(0, body(chat(1)), marked_by_guard=True)])
    cli("migrate", guarded, *TO, "--out", out)
    cli("migrate", out, "--to", "claude-sonnet-5", "--write")
    assert json.loads(out.read_text())["request"]["model"] == "claude-sonnet-5"


@REWRITERS
def test_standard_input_is_said_not_to_be_rewritten(cli, tmp_path, monkeypatch, command):
    with saved(tmp_path / "a.json", MENDABLE).open() as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        assert "is not rewritten: standard input" in cli(*command, "-", "--write").out


@REWRITERS
def test_a_link_out_of_a_folder_is_not_written_through(cli, tmp_path, command):
    outside, inside = saved(tmp_path / "theirs.json", MENDABLE), saved(tmp_path / "requests" / "a.json", MENDABLE)
    inside.with_name("b.json").symlink_to(outside)
    assert "b.json is not rewritten: it is a symbolic link" in cli(*command, inside.parent, "--write").out
    assert (outside.read_text(), "usage" in inside.read_text()) == (LINE, False)


def test_an_unknown_model_moves_only_by_name(cli, refused, tmp_path, out):
    path = saved(tmp_path / "a.json", OLD_REQUEST | {"model": "mistral-large"})
    for options in ((), ("--from", "*")):
        assert "mistral-large are not moved" in cli("migrate", path, *TO, "--write", *options).out
        assert "mistral-large" in path.read_text()
    assert "--from" in refused("migrate", path, *TO, "--out", out)
    cli("migrate", path, *TO, "--write", "--from", "mistral-*")
    assert json.loads(path.read_text())["model"] == TO[1]


@pytest.mark.parametrize("suffix", [".md", ".html"])
def test_an_edited_report_is_kept_each_time_and_no_other(cli, log, out, suffix):
    report, notes = out / f"report{suffix}", {}
    cli("audit", log, "--out", out)
    for name in (f"report.superseded{suffix}", f"report.superseded-2{suffix}"):
        notes[name] = report.read_text() + f"A note for {name}.\n"
        saved(report, notes[name])
        assert f"kept as {name}" in cli("audit", log, "--out", out).out
    assert "kept as" not in cli("audit", log, "--out", out).out
    assert {path.name: path.read_text() for path in out.glob("*superseded*")} == notes


def test_a_zip_that_the_user_added_to_is_not_replaced(tmp_path):
    with zipfile.ZipFile(path := package_skill.build_zip(tmp_path / "skill.zip"), "a") as archive:
        archive.writestr("context-policy/knowledge/mine.json", "{}")
    with pytest.raises(package_skill.CannotRun, match="not an unchanged earlier ZIP"):
        package_skill.build_zip(path)
    assert "context-policy/knowledge/mine.json" in zipfile.ZipFile(path).namelist()


@pytest.mark.parametrize("source", ["checkout", "install", "download"])
def test_a_stray_file_is_not_shipped(tmp_path, monkeypatch, capsys, source):
    root = package_skill.install(tmp_path / "source")
    strays = ["docs/.env.local", "scripts/deploy.pem"]
    if source != "install":
        (root / package_skill.MANIFEST).unlink()
    if source == "checkout":
        for command in (["init", "-q"], ["add", "."]):
            subprocess.run(["git", *command], cwd=root, env={"PATH": os.environ["PATH"]}, check=True)
    if source != "download":
        strays.append("knowledge/accounts.json")
    for name in strays:
        saved(root / name, "Mine.")
    monkeypatch.setattr(package_skill, "ROOT", root)
    packed = zipfile.ZipFile(package_skill.build_zip(tmp_path / "skill.zip")).namelist()
    installed, told = package_skill.install(tmp_path / "skills"), capsys.readouterr().err
    assert "context-policy/scripts/run.sh" in packed
    for name in strays:
        assert (f"context-policy/{name}" in packed, (installed / name).exists(), name in told) == (False, False, True)
