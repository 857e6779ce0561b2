"""Sample texts of each kind, from the files under some folders, with the source that each came from."""

import base64
import gettext
import json
import random
import uuid
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

_KIND_OF_SUFFIX = {
    **dict.fromkeys((".md", ".rst", ".txt", ".pod"), "prose"),
    **dict.fromkeys((".py", ".js", ".ts", ".h", ".c", ".go", ".rs", ".rb", ".pm", ".sh", ".java"), "code"),
    **dict.fromkeys((".html", ".css", ".xml", ".yaml", ".yml", ".toml", ".csv", ".log", ".svg"), "markup and data"),
    ".json": "JSON",
    ".mo": "translations",
}
_MAX_FILE_BYTES = 2_000_000
_HELD_OUT_ONE_IN = 5
_SAMPLES_PER_FILE = 6


class Sample(NamedTuple):
    kind: str
    source: str
    text: str

    @property
    def held_out(self) -> bool:
        return zlib.crc32(self.source.encode()) % _HELD_OUT_ONE_IN == 0


def from_files(folders: Sequence[Path], per_kind: int, lengths: tuple[int, int]) -> Iterator[Sample]:
    """The source is a file's folder, or a translation's program, so that near copies stay on one side of the split."""
    chance = random.Random(0)
    files: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for path in sorted(path for folder in folders for path in folder.rglob("*") if path.suffix in _KIND_OF_SUFFIX):
        if path.is_file() and path.stat().st_size < _MAX_FILE_BYTES:
            files[_KIND_OF_SUFFIX[path.suffix]][path.suffix].append(path)
    for kind, by_suffix in files.items():
        # Translations cover a hundred languages, and stand for two kinds.
        wanted = per_kind * (4 if kind == "translations" else 1)
        for _ in range(wanted // _SAMPLES_PER_FILE):
            path = chance.choice(chance.choice(list(by_suffix.values())))
            text = _read(path, chance)
            source = path.name if kind == "translations" else path.parent.name
            for piece in excerpts(text, _SAMPLES_PER_FILE, lengths, chance):
                yield Sample(_script_of(piece) if kind == "translations" else kind, source, piece)


def excerpts(text: str, most: int, lengths: tuple[int, int], chance: random.Random) -> Iterator[str]:
    shortest, longest = lengths
    for _ in range(min(most, 1 + len(text) // longest)):
        length = round(shortest * (longest / shortest) ** chance.random())
        start = chance.randrange(max(1, len(text) - length))
        start = text.rfind(" ", max(0, start - 20), start) + 1 or start
        if len(piece := text[start : start + length].strip()) >= shortest:
            yield piece


def generated(count: int) -> Iterable[Sample]:
    """What tools return and files seldom hold: ids, hashes, figures, rules and symbols."""
    chance = random.Random(0)
    makers: tuple[Callable[[], str], ...] = (
        lambda: base64.b64encode(chance.randbytes(24)).decode(),
        lambda: chance.randbytes(20).hex(),
        lambda: str(uuid.UUID(int=chance.getrandbits(128))),
        lambda: str(chance.randrange(10 ** chance.randint(1, 9))),
        lambda: f"{chance.uniform(-500, 500):.{chance.randint(1, 8)}f}",
        lambda: chance.choice("-=*#_. ─\n") * chance.randint(3, 80),
        lambda: chr(chance.randrange(0x1F300, 0x1F650)),
        lambda: chr(chance.randrange(0x2010, 0x27C0)),
        lambda: "".join(map(chr, chance.choices(range(0x21, 0x7F), k=12))),
    )
    for number in range(count):
        make, separator = chance.choice(makers), chance.choice(("", " ", ", ", ",", "\n", "\t", '", "'))
        yield Sample("generated", str(number), separator.join(make() for _ in range(chance.randint(1, 16))))


def _read(path: Path, chance: random.Random) -> str:
    try:
        if path.suffix == ".mo":
            with path.open("rb") as file:
                messages = vars(gettext.GNUTranslations(file))["_catalog"]
            # Sentences, not the lists of names and menu items that fill most catalogues.
            return " ".join(text for key, text in messages.items() if key and len(str(key)) > 30)
        text = path.read_text(encoding="utf-8")
        if path.suffix == ".json":
            separators = chance.choice(((",", ":"), None))
            indent = None if separators else chance.choice((None, 2))
            return json.dumps(json.loads(text), indent=indent, separators=separators, ensure_ascii=False)
    except (OSError, ValueError, LookupError):
        return ""
    return text


def _script_of(text: str) -> str:
    return "non-Latin text" if sum(char > "\u036f" for char in text) > len(text) / 4 else "other Latin languages"
