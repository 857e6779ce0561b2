"""The running total of each source and of each repeated call."""

from dataclasses import dataclass
from decimal import Decimal
from operator import attrgetter

from ctxpolicy.analysis.audit.source_result import Repeated, Source
from ctxpolicy.core import pieces
from ctxpolicy.core.pieces import PATH_MARK, Piece, short_hash
from ctxpolicy.core.recent import Recent

NAMES_KEPT = 500
REPEATS_KEPT = 5000
REPEATS_SHOWN = 50
OTHER_NAMES = "(others)"


@dataclass(slots=True, eq=False)
class Account:
    """`cost` is in millionths of a dollar, since prices are by the million tokens."""

    tokens: int = 0
    cost: Decimal = Decimal()
    # For a repeated call: the source that it is a part of, how often it was made, and the bytes of its later copies.
    source: "Account | None" = None
    times: int = 0
    size: int = 0

    def charge(self, tokens: int, cost: Decimal) -> None:
        self.tokens += tokens
        self.cost += cost
        if self.source:
            self.source.charge(tokens, cost)


class Accounts:
    def __init__(self) -> None:
        self._sources: dict[tuple[str, str], Account] = {}
        # A forgotten repeat goes on charging its source, so the sum holds.
        self._repeats: Recent[tuple[str, str, str], Account] = Recent(REPEATS_KEPT, last_use=attrgetter("size"))
        self.text, self.thinking = self.of(pieces.TEXT), self.of(pieces.THINKING)
        self.output, self.unattributed = self.of(pieces.OUTPUT), self.of(pieces.UNATTRIBUTED)

    def of(self, kind: str, name: str = "") -> Account:
        account = self._sources.get((kind, name))
        if account is None:
            is_one_too_many = name and len(self._sources) >= NAMES_KEPT
            account = self._sources.setdefault((kind, OTHER_NAMES if is_one_too_many else name), Account())
        return account

    def of_repeat(self, piece: Piece) -> Account:
        account = self._repeats.get(key := (piece.kind, piece.name, piece.subject))
        if account is None:
            account = Account(source=self.of(piece.kind, piece.name), size=piece.size)
            self._repeats.put(key, account)
        return account

    def sources(self) -> tuple[Source, ...]:
        """Costliest first."""
        rows = (Source(*key, each.tokens, each.cost.scaleb(-6)) for key, each in self._sources.items())
        return tuple(sorted((row for row in rows if row.tokens or row.usd), key=_by_cost))

    def repeats(self, excerpts: bool) -> tuple[Repeated, ...]:
        rows = (
            Repeated(kind, f"{name} {_shown(subject, excerpts)}", each.times, each.tokens, each.cost.scaleb(-6))
            for (kind, name, subject), each in self._repeats.items()
            if each.tokens and each.times
        )
        return tuple(sorted(rows, key=_by_cost)[:REPEATS_SHOWN])


def _shown(subject: str, excerpts: bool) -> str:
    if not subject.startswith(PATH_MARK):
        return f"input {subject}"
    path = subject.removeprefix(PATH_MARK)
    return path if excerpts else f"file #{short_hash(path.encode(errors='replace'))}"


def _by_cost(row: Source | Repeated) -> tuple[Decimal, int, str, str]:
    return -row.usd, -row.tokens, row.kind, row.name
