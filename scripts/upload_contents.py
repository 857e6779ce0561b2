"""What the ZIP holds: the code, packed; its data; and the pages that SKILL.md leads to."""

import posixpath
import re
from collections.abc import Iterator, Mapping

import packed_modules
from ctxpolicy.core.errors import CannotRun

MOST_FILES = 200
_ARCHIVES = (".gz", ".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".7z", ".whl")
_PACKAGE = f"scripts/{packed_modules.PACKAGE}/"
_IMPORTER = "scripts/packed_modules.py"
_BUILDERS = (_IMPORTER, "scripts/package_skill.py", "scripts/upload_contents.py")
# `run.sh` reads pyproject.toml where it can install the libraries.
_ALWAYS = (
    *("SKILL.md", "LICENSE", "pyproject.toml"),
    *("agents/", "assets/", "knowledge/", "references/", "scripts/", "templates/"),
)
_LINK = re.compile(r"!?\[([^\]\n]*)\]\((?![a-z]+:|#)([^)#\s]+)[^)\s]*\)")
_NAMED_PAGE = re.compile(r"(?<![\w/.-])docs/[\w./-]+\.md")


def upload_contents(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """From the skill's files by path, the ZIP's."""
    kept = {name for name in files if name.startswith(_ALWAYS) and name not in _BUILDERS}
    modules = {name for name in kept if name.startswith(_PACKAGE) and name.endswith(".py")}
    kept = (kept | set(_pages_led_to(kept, files))) - modules
    contents = {name: files[name] for name in sorted(kept)}
    for name in contents:
        if name.endswith(".md"):
            contents[name] = _without_dead_links(name, files[name].decode(), kept).encode()
    sources = {name.removeprefix("scripts/"): files[name].decode() for name in sorted(modules)}
    for name, text in packed_modules.pack(sources).items():
        contents[f"scripts/{packed_modules.FOLDER}/{name}"] = text.encode()
    contents[f"{_PACKAGE}__init__.py"] = files[_IMPORTER]
    if len(contents) > MOST_FILES:
        raise CannotRun(f"the ZIP would have {len(contents)} files, and claude.ai takes at most {MOST_FILES}")
    if nested := [name for name in contents if name.endswith(_ARCHIVES)]:
        raise CannotRun(f"the ZIP would hold {nested[0]}, and claude.ai takes no nested archive")
    return contents


def _pages_led_to(kept: set[str], files: Mapping[str, bytes]) -> Iterator[str]:
    """The manual's pages that the skill's own pages or messages name, and those that they link in turn."""
    unread, seen = [name for name in kept if name.endswith((".md", ".py", ".json"))], set(kept)
    while unread:
        name = unread.pop()
        text = files[name].decode()
        linked = [_target(name, link) for link in _LINK.finditer(text)] if name.endswith(".md") else []
        for page in (*linked, *_NAMED_PAGE.findall(text)):
            if page.startswith("docs/") and page.endswith(".md") and page in files and page not in seen:
                seen.add(page)
                unread.append(page)
                yield page


def _target(page: str, link: re.Match[str]) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(page), link[2]))


def _without_dead_links(page: str, text: str, kept: set[str]) -> str:
    def shown(link: re.Match[str]) -> str:
        target = _target(page, link)
        is_shipped = target in kept or any(name.startswith(f"{target}/") for name in kept)
        return link[0] if is_shipped else f"{link[1]} (`{target}` in the repository)"

    return _LINK.sub(shown, text)
