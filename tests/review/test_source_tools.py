"""The source tree's guards and the patch, judged by git and patch themselves."""

import os
import random
import shutil
import subprocess

import pytest

from ctxpolicy.review.tools import SourceTree, is_error, patch_from
from ctxpolicy.review.tools.tool import MAX_CHARACTERS

KEY = "sk-ant-api03-" + "made0up" * 6
needs_git = pytest.mark.skipif(not (shutil.which("git") and shutil.which("patch")), reason="needs git and patch")


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    (tmp_path / "app").mkdir()
    return tmp_path / "app"


def grown(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return SourceTree(root)


def use(tree, name, **given):
    return next(each for each in tree.tools() if each.name == name).run(given)


def edit(file, old, new):
    return {"file": file, "old": old, "new": new}


def test_search_and_read_give_line_numbers(root):
    tree = grown(root, {"src/a.py": "\ufeffone\r\n\x0ctwo = f(x)\r\nThree\r\n", "b.py": "four"})
    assert use(tree, "search", text="F(X|three") == "src/a.py:2: two = f(x)\nsrc/a.py:3: Three"
    assert use(tree, "search", text="(.*)*") == "No match."
    assert use(tree, "read", file="./src/a.py", end=1) == "1|one\n[to line 1 of 3]"
    assert tree.listing() == "b.py\nsrc/a.py"
    assert [tree.check_place("src/a.py", line) is None for line in (0, 1, 3, 4)] == [False, True, True, False]


def test_nothing_outside_the_tree_is_reached(root):
    outside = root.parent / "outside"
    grown(outside, {"x.py": "hidden = 1\n", "y.py": "hidden = 2\n"})
    tree = grown(root, {"a.py": "shown\n", ".env": "hidden\n"})
    (root / "link.py").symlink_to(outside / "x.py")
    (root / "inner.py").symlink_to(root / ".env")
    (root / "folder").symlink_to(outside)
    os.link(outside / "y.py", root / "hard.py")
    os.mkfifo(root / "pipe.py")
    names = [
        "../outside/x.py",
        str(outside / "x.py"),
        "..\\outside\\x.py",
        "a.py/../.env",
        "a.py\0",
        "\ud800",
        "x" * 9999,
    ]
    for name in (*names, "link.py", "inner.py", "folder/x.py", "hard.py", "pipe.py", ".ENV", ".env/", ".e\u200bnv"):
        assert is_error(use(tree, "read", file=name))
        assert is_error(use(tree, "search", text="hidden", under=name))
        assert tree.check_place(name, 1)
        assert patch_from([edit(name, "hidden", "x")], tree).faults
    assert (tree.listing(), use(tree, "search", text="hidden")) == ("a.py", "No match.")


def test_a_folder_that_becomes_a_link_is_not_followed(root):
    tree = grown(root, {"src/a.py": "shown\n"})
    assert tree.listing() == "src/a.py"
    (root / "src").rename(root.parent / "moved")
    (root / "src").symlink_to(root.parent / "moved")
    assert is_error(use(tree, "read", file="src/a.py"))


def test_secrets_logs_binary_and_huge_files_are_left_out(root):
    names = """.env .ENV.local prod.env .envrc \uff0eenv .npmrc .git/config id_rsa tls.key.bak
        credentials.json secrets.yaml secrets.py .aws/config secrets/db.txt service-account.json api_key.txt
        node_modules/x/index.js trace.jsonl a/terraform.tfstate.backup"""
    request = '{"request": {"model": "claude-sonnet-4-6", "max_tokens": 1, "messages": []}, "response": {}}'
    others = {"call.json": request, "a.bin": b"x\0", "latin.py": b"\xe9", "huge.py": "x" * (2**20 + 1)}
    kept = ["keyboard.py", "package.json", "secret_store.py", "tokens.py"]
    assert grown(root, dict.fromkeys([*names.split(), *kept], "{}\n") | others).listing().split() == kept
    assert SourceTree(root, without=[root / "tokens.py"]).listing().split() == kept[:-1]


@needs_git
def test_what_is_ignored_is_what_git_ignores(root):
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    grown(root.parent, {".config/git/ignore": "mine.txt\n"})
    rules = "*.gen\r\n!keep.gen\n/top.txt\nbuild/\n!build/in.txt\na/**/deep.txt\nb/**\n\\#x\nn[0-9].txt  \n# c.txt\n"
    leaves = [
        "x.gen",
        "keep.gen",
        "top.txt",
        "build/in.txt",
        "deep.txt",
        "#x",
        "n1.txt",
        "c.txt",
        "mine.txt",
        "own.txt",
    ]
    files = {folder + leaf: "x" for folder in ("", "a/", "a/b/", "a/b/c/", "b/") for leaf in leaves}
    ignores = {".gitignore": rules, "a/.gitignore": "!x.gen\n/c.txt\n", ".git/info/exclude": "own.txt\n"}
    grown(root, files | ignores | {"c/build": "a file"})
    for folder in (root, root / "a"):
        listed = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard"], cwd=folder, text=True)
        assert SourceTree(folder).listing().split() == sorted(listed.split())


def test_credentials_are_masked_and_lines_keep_their_numbers(root):
    body = "QUJD" * 16
    pem = (
        f'P = (\n"-----BEGIN RSA PRIVATE KEY-----\\n"\n"{body}\\n"\n"Zm9vYmFy\\n"\n"-----END RSA PRIVATE KEY-----"\n)\n'
    )
    tree = grown(root, {"a.py": f'K = "{KEY}"\n{pem}last = 1\n', "c.yaml": "password: horse\nmax_tokens: 5\n"})
    shown = use(tree, "read", file="a.py") + use(tree, "read", file="c.yaml")
    assert "8|last = 1" in shown
    assert "2|max_tokens: 5" in shown
    for secret in ("made0up", "QUJD", "Zm9vYmFy", "horse"):
        assert secret not in shown
        assert use(tree, "search", text=secret) == "No match."


def test_answers_are_bounded_and_say_so(root):
    tree = grown(root, {f"d{n % 3}/file_{n}.py": "word " * 200 + "\n" for n in range(300)} | {"a.py": "word\n" * 9999})
    assert tree.listing() == "a.py\nd0/ (100 files)\nd1/ (100 files)\nd2/ (100 files)"
    for answer in (use(tree, "search", text="word"), use(tree, "read", file="a.py", end=9999)):
        assert len(answer) <= MAX_CHARACTERS
        assert answer.split("\n")[-1].startswith(("[more from", "[to line"))


@needs_git
@pytest.mark.parametrize("program", [["git", "apply"], ["patch", "-p1", "--fuzz=0"]])
def test_a_patch_gives_the_expected_bytes(root, program):
    chance, files, expected, edits = random.Random(1), {}, {}, []
    for number in range(60):
        count, ending = chance.choice([2, 3, 9, 700]), chance.choice(["\n", "\r\n"])
        name = chance.choice(["f{}.txt", "a b/é {}.txt"]).format(number)
        text = "\n".join(f"<{line}>" for line in range(count)) + chance.choice(["", "\n"])
        changed, bom = text, chance.choice(["", "\ufeff"])
        for line in {0, count - 1, chance.randrange(count)}:
            new = chance.choice(["x", "x\ny", "-- z\n"])
            edits.append(edit(name, f"<{line}>", new))
            changed = changed.replace(f"<{line}>", new)
        files[name], expected[name] = (bom + each.replace("\n", ending) for each in (text, changed))
    patch = patch_from(edits, grown(root, files))
    assert {name: (root / name).read_bytes().decode() for name in files} == files
    subprocess.run(program, input=patch.text.encode(), cwd=root, check=True, capture_output=True)
    assert {name: (root / name).read_bytes().decode() for name in files} == expected


@pytest.mark.parametrize(
    ("name", "text", "broken"),
    [
        ("a.py", "x = 1\n", "(1"),
        ("a.ts", "const x: number = 1;\n", "(1"),
        ("a.js", "f(1);\n", "{1"),
        ("a.json", '{"a": 1}', "1,"),
        ("a.yaml", "a: !Ref 1\n", "[1"),
        ("a.toml", "a = 1\n", "[1"),
    ],
)
def test_the_result_must_parse(root, name, text, broken):
    tree = grown(root, {name: text})
    assert patch_from([edit(name, "1", "2")], tree)[1:] == ([], [name], [])
    assert "no longer parse" in patch_from([edit(name, "1", broken)], tree).faults[0]


@pytest.mark.parametrize(
    ("edits", "fault"),
    [
        ([edit("a.txt", "absent", "x")], "is not in"),
        ([edit("a.txt", "aa", "x")], "more than once"),
        ([edit("a.txt", "one", "x"), edit("./a.txt", "ne", "y")], "overlap"),
        ([edit("a.txt", "", "x")], "empty"),
        ([edit("a.txt", "one", 5)], "as text"),
        ([edit("a.txt", "K =", "L =")], "credential"),
        ([edit("a.txt", "three", "x")], "credential"),
        ([edit("a.txt", "made0up", "x")], "is not in"),
    ],
)
def test_a_faulty_edit_gives_no_patch(root, edits, fault):
    patch = patch_from(edits, grown(root, {"a.txt": f'aaa\none\ntwo\nthree\nK = "{KEY}"\n'}))
    assert (patch.text, fault in patch.faults[0]) == ("", True)


def test_the_context_shrinks_to_leave_a_credential_out(root):
    patch = patch_from([edit("a.txt", "two", "2")], grown(root, {"a.txt": f"{KEY}\none\ntwo\nthree\nfour\n"}))
    assert patch.text == "--- a/a.txt\n+++ b/a.txt\n@@ -2,3 +2,3 @@\n one\n-two\n+2\n three\n"
    assert patch.unparsed == ["a.txt"]
