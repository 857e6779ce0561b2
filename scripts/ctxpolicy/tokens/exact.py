"""The exact tier: ctok, asked about each distinct word once."""

import re
from collections import Counter, defaultdict
from functools import cache

from ctxpolicy.core.recent import Recent
from ctxpolicy.tokens.frames import stated

# No token spans a lone space between two letters, and that space is free, so the sides can be counted apart.
_WORD_SEAM = re.compile(r"(?<=[A-Za-z]) (?=[A-Za-z])")
_PIECES_KEPT = 200_000
_LONGEST_PIECE_KEPT = 200


class ExactCounter:
    """`budget` is how many characters ctok may be given in all; None is no limit."""

    def __init__(self, budget: int | None) -> None:
        self.budget = budget
        self._known: defaultdict[str, Recent[str, int]] = defaultdict(lambda: Recent(_PIECES_KEPT))

    def count(self, text: str, tokenizer: str) -> int | None:
        """None if the text would pass the budget."""
        known = self._known[tokenizer]
        pieces = Counter(_WORD_SEAM.split(text))
        if self.budget is not None:
            needed = sum(len(piece) for piece in pieces if piece not in known)
            if needed > self.budget:
                return None
            self.budget -= needed
        total = 0
        for piece, times in pieces.items():
            tokens = known.get(piece)
            if tokens is None:
                tokens = _ctok(piece, tokenizer)
                if len(piece) <= _LONGEST_PIECE_KEPT:
                    known.put(piece, tokens)
            total += tokens * times
        return total


def _ctok(text: str, tokenizer: str) -> int:
    from ctok import token_count

    version = stated()["tokenizers"][tokenizer]["ctok_version"]
    return int(token_count(text, version)) - _message_frame(version) if text else 0


@cache
def _message_frame(version: str) -> int:
    """ctok counts a whole message, and "a" is one token."""
    from ctok import token_count

    return int(token_count("a", version)) - 1
