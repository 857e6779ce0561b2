"""The quick tier: each pair of neighbouring UTF-8 bytes has a fitted cost, and a text costs their sum.

Pairs tell common words from rare ones, code from prose and one script from another, with no vocabulary to load.
"""

from functools import cache
from math import sqrt
from operator import itemgetter
from struct import unpack

from ctxpolicy.core.packet import packet_json

# A stored cost is one byte: the cost in tokens, times COST_SCALE, plus COST_ZERO.
COST_SCALE = 40
COST_ZERO = 64
# Stands before and after every text. UTF-8 never uses it.
EDGE = b"\xff"
# A longer text is judged by evenly spaced windows: this many bytes of it, or one part in _SAMPLED_PART if that is more.
_READ_WHOLE_BYTES = 2304
_SAMPLED_PART = 32
_WINDOW_BYTES = 48
# The bounds: a share of the estimate, for text unlike any that was fitted, and a multiple of its root, for chance.
_LOW_SHARE, _HIGH_SHARE, _CHANCE = 0.75, 1.18, 1.2


def _byte_class(byte: int) -> int:
    """Bytes that cost alike share a class, named by its lowest byte."""
    if 0x30 <= byte <= 0x39:
        return 0x30
    if byte == 0x7F or (byte < 0x20 and byte not in b"\t\n\r"):
        return 0
    return byte & ~1 if 0x80 <= byte < 0xC0 else byte


CLASSES = sorted(set(map(_byte_class, range(256))))
CLASS_OF_BYTE = bytes(CLASSES.index(_byte_class(byte)) for byte in range(256))


def estimate(text: str, tokenizer: str) -> tuple[int, float, float]:
    """Tokens, low and high."""
    if not text:
        return 0, 0, 0
    tokens = max(1, round(summed_cost(text, _shipped_costs(tokenizer))))
    chance = _CHANCE * sqrt(tokens)
    return tokens, max(0, tokens * _LOW_SHARE - chance), tokens * _HIGH_SHARE + chance


def summed_cost(text: str, costs: bytes) -> float:
    data = framed(text)
    pairs = len(data) - 1
    if pairs <= _READ_WHOLE_BYTES:
        # Read as 16-bit numbers, the first part holds the pairs at even offsets and the second those at odd ones.
        sample = data[: len(data) // 2 * 2] + data[1 : pairs // 2 * 2 + 1]
    else:
        windows = max(_READ_WHOLE_BYTES, pairs // _SAMPLED_PART) // _WINDOW_BYTES
        starts = [(pairs - _WINDOW_BYTES) * (2 * window + 1) // (2 * windows) for window in range(windows)]
        sample = b"".join([data[at : at + _WINDOW_BYTES] + data[at + 1 : at + _WINDOW_BYTES + 1] for at in starts])
    numbers = unpack(f"<{len(sample) // 2}H", sample)
    total: int = sum(itemgetter(*numbers)(costs))
    return (total / len(numbers) - COST_ZERO) * pairs / COST_SCALE


def framed(text: str) -> bytes:
    return EDGE + text.encode("utf-8", "replace") + EDGE


def cost_table(rows: list[str]) -> bytes:
    """The cost of every little-endian 16-bit number, from one row of hex for each class of second byte."""
    by_class = [CLASS_OF_BYTE.translate(bytes.fromhex(row).ljust(256)) for row in rows]
    return b"".join(by_class[second] for second in CLASS_OF_BYTE)


@cache
def _shipped_costs(tokenizer: str) -> bytes:
    return cost_table(packet_json("knowledge/tokens-pairs.json")["tokenizers"][tokenizer])
