"""The ZIP: within claude.ai's limits, whole in itself, and the same program as the checkout."""

import json
import os
import re
import subprocess
import venv
import zipfile

import pytest

import package_skill
import packed_modules
from ctxpolicy.cli import COMMANDS
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.packet import ROOT
from tests.log_lines import write_log
from tests.readers.transcript_lines import session
from tests.review.scenarios import APPROVE, answer, claim
from upload_contents import upload_contents

LOG = ROOT / "examples" / "chat-app"
POLICY = (ROOT / "tests" / "policy" / "policy-v1.json", "--date", "2027-01-01")
REQUEST = {"model": "claude-opus-4-5", "max_tokens": 50, "messages": [{"role": "user", "content": "Hi"}]}
# Each with its exit code.
CALLS = {
    "audit": [(0, "session.jsonl"), (0, LOG, "--out", "out"), (0, "b.json", "--against", "a.json")],
    "plan": [(0, LOG), (0, "--model", "claude-sonnet-5", "--tokens", "50k", "--pause", "15m")],
    "lint": [(0, "a.json")],
    "count": [(0, "a.json")],
    "diff": [(0, "a.json", "b.json")],
    "migrate": [(0, "a.json", "--to", "claude-opus-5-5")],
    "models": [(0, "claude-opus-5-5", "--about", "price")],
    "explain": [(0, "prewarm_conflict")],
    "validate": [(0, *POLICY)],
    "drill": [(0, *POLICY)],
    "inspect": [(0,), (0, "audit", '{"path": "totals"}', "--log", LOG)],
    "review": [(0, LOG, "--out", "out", "--prepare"), (0, "--check", "out"), (2, LOG, "--out", "paid")],
    "run": [(2, "--offline", "--", "true")],
    "proxy": [(2, "--help")],
}


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return zipfile.ZipFile(package_skill.build_zip(tmp_path_factory.mktemp("zip") / "skill.zip"))


@pytest.fixture(scope="module")
def skill(archive, tmp_path_factory):
    archive.extractall(folder := tmp_path_factory.mktemp("unpacked"))
    return folder / "context-policy"


@pytest.fixture(scope="module")
def empty_python(tmp_path_factory):
    venv.create(folder := tmp_path_factory.mktemp("empty"), symlinks=True)
    return folder / "bin" / "python"


def test_it_has_room_under_200_files_and_no_archive(archive):
    assert len(archive.namelist()) <= 170
    for name in archive.namelist():
        # No archive is text.
        assert "\0" not in archive.read(name).decode("utf-8"), name
    assert [name for name in archive.namelist() if name.endswith("SKILL.md")] == ["context-policy/SKILL.md"]
    assert archive.getinfo("context-policy/scripts/run.sh").external_attr >> 16 & 0o111 == 0o111


@pytest.mark.parametrize(
    ("added", "message"), [(["assets/a.gz"], "nested"), ([f"assets/{n}.txt" for n in range(200)], "at most 200")]
)
def test_a_zip_that_would_be_refused_is_not_built(added, message):
    with pytest.raises(CannotRun, match=message):
        upload_contents(dict.fromkeys(["scripts/packed_modules.py", *added], b""))


def test_its_links_hold_and_the_skills_own_pages_are_unchanged(skill):
    for page in skill.rglob("*.md"):
        links = re.findall(r"\]\((?!https?:|#|{{)([^)#]+)", page.read_text())
        assert [link for link in links if not (page.parent / link).exists()] == [], page
    for page in (skill / "SKILL.md", *skill.glob("references/*.md"), *skill.glob("agents/*.md")):
        assert page.read_text() == (ROOT / page.relative_to(skill)).read_text()


def test_every_module_is_packed_unchanged(skill):
    packed = {}
    for file in (skill / "scripts" / "packed").iterdir():
        packed |= packed_modules.unpack(file.read_text())
    modules = [path for path in package_skill.skill_files() if path.suffix == ".py" and "ctxpolicy" in path.parts]
    assert packed == {path.relative_to("scripts").as_posix(): (ROOT / path).read_text() for path in modules}


def run_bare(root, python, folder, arguments):
    folder.mkdir(exist_ok=True)
    write_log(folder, "session.jsonl", session())
    (folder / "a.json").write_text(json.dumps(REQUEST))
    (folder / "b.json").write_text(json.dumps(REQUEST | {"system": "Be brief."}))
    ran = subprocess.run(
        ["sh", root / "scripts" / "run.sh", "--bare", *arguments],
        cwd=folder,
        env={"PATH": os.environ["PATH"], "CTXPOLICY_PYTHON": str(python)},
        capture_output=True,
        text=True,
    )
    return ran.returncode, ran.stdout, ran.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_does_with_nothing_installed_what_it_does_in_the_checkout(skill, empty_python, tmp_path, command):
    for status, *arguments in CALLS.get(command, [(0, "--help")]):
        packed = run_bare(skill, empty_python, tmp_path / "packed", [command, *arguments])
        assert packed == run_bare(ROOT, empty_python, tmp_path / "checkout", [command, *arguments])
        assert (packed[0], "Traceback" in packed[2]) == (status, False), packed
        assert "needs the package" in packed[2] if status == 2 else packed[1]


def test_a_review_with_a_patch_is_checked_and_judged_with_nothing_installed(skill, empty_python, tmp_path):
    def review(*arguments):
        status, out, err = run_bare(skill, empty_python, tmp_path, ["review", *arguments])
        return status, " ".join((out + err).split())

    def check(new):
        edits = [{"file": name, "old": "1", "new": new} for name in ("a.py", "b.js", "c.yaml")]
        places = [{"finding": "finding1", "file": "a.py", "line": 1}]
        given = answer(claims=[claim("The log holds 18 requests.")], places=places, edits=edits)
        # A patch is sent back while the routes that were planned without it stand.
        given["changes"] += [{"path": "/enforce/routes", "value": "[]"}]
        (tmp_path / "out" / "answer.json").write_text(json.dumps(given))
        return review("--check", "out", "--source", "src")

    (tmp_path / "src").mkdir()
    for name in ("a.py", "b.js", "c.yaml"):
        (tmp_path / "src" / name).write_text("a = 1\n")
    (tmp_path / "verdict.json").write_text(json.dumps(APPROVE))
    assert review(LOG, "--out", "out", "--prepare", "--require", "Keep 3 results.")[0] == 0
    status, told = check("(")
    assert (status, "a.py: it would no longer parse, near line 1" in told) == (1, True), told
    status, told = check("2")
    assert (status, "The syntax of b.js, c.yaml was not checked" in told) == (0, True), told
    assert review("--verdict", "verdict.json", "out")[0] == 0
    assert json.loads((tmp_path / "out" / "review.json").read_text())["decision"] == "approved"
    assert "+a = 2" in (tmp_path / "out" / "fix.patch").read_text()


def test_the_validators_own_script_runs(skill, empty_python):
    script = skill / "scripts" / "validate_context_policy.py"
    ran = subprocess.run([empty_python, "-I", script, *POLICY], capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (0, "")
