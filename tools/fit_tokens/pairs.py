"""The quick tier's cost of each byte pair, fitted to the exact tier by ridge regression."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ctxpolicy.tokens.quick import CLASS_OF_BYTE, CLASSES, COST_SCALE, COST_ZERO, framed

Vector = NDArray[np.float64]

_SIZE = len(CLASSES)
# A pair costs what its first byte does, plus what its second does, plus a share of its own that is held small.
_PAIR_PENALTY = 0.3
_BYTE_PENALTY = 0.03
# What a byte that no sample holds is taken to cost. Rare characters are spelled out byte by byte.
_UNSEEN_COST = 0.9
_STEPS = 400


def fit_pairs(texts: Sequence[str], tokens: Sequence[int]) -> list[str]:
    """One row of hex for each class of second byte."""
    found = [np.unique(_pair_numbers(text), return_counts=True) for text in texts]
    rows = np.repeat(np.arange(len(texts)), [len(pairs) for pairs, _ in found])
    columns = np.concatenate([pairs for pairs, _ in found])
    # Errors grow with the root of a text's size, so each text is weighted by its inverse.
    weights = 1 / np.sqrt(np.array(tokens) + 4.0)
    counts = np.concatenate([times for _, times in found]) * weights[rows]
    penalties = np.concatenate([np.full(_SIZE**2, _PAIR_PENALTY), np.full(2 * _SIZE, _BYTE_PENALTY)])

    def predict(costs: Vector) -> Vector:
        return np.bincount(rows, counts * costs[columns], len(texts)).astype(np.float64)

    def gradient(errors: Vector) -> Vector:
        table = np.bincount(columns, counts * errors[rows], _SIZE**2).reshape(_SIZE, _SIZE)
        return np.concatenate([table.ravel(), table.sum(axis=0), table.sum(axis=1)]).astype(np.float64)

    prior = np.full(_SIZE**2, _UNSEEN_COST)
    squares = np.bincount(columns, counts**2, _SIZE**2).reshape(_SIZE, _SIZE)
    solution = _solve(
        lambda terms: gradient(predict(_costs(terms))) + penalties * terms,
        gradient(np.array(tokens) * weights - predict(prior)),
        np.concatenate([squares.ravel(), 8 * squares.sum(axis=0), 8 * squares.sum(axis=1)]) + penalties,
    )
    stored = np.clip(np.round((prior + _costs(solution)) * COST_SCALE) + COST_ZERO, 0, 255).astype(np.uint8)
    return [row.tobytes().hex() for row in stored.reshape(_SIZE, _SIZE)]


def _pair_numbers(text: str) -> NDArray[np.int64]:
    classes = np.frombuffer(framed(text).translate(CLASS_OF_BYTE), np.uint8).astype(np.int64)
    return classes[1:] * _SIZE + classes[:-1]


def _costs(terms: Vector) -> Vector:
    own, first, second = np.split(terms, [_SIZE**2, _SIZE**2 + _SIZE])
    return (own.reshape(_SIZE, _SIZE) + first + second[:, None]).ravel()


def _solve(multiply: Callable[[Vector], Vector], target: Vector, diagonal: Vector) -> Vector:
    """Preconditioned conjugate gradients: the matrix is too large to hold."""
    solution, residual = np.zeros_like(target), target
    direction = residual / diagonal
    size = residual @ direction
    for _ in range(_STEPS):
        product = multiply(direction)
        step = size / (direction @ product)
        solution, residual = solution + step * direction, residual - step * product
        size, last_size = residual @ (residual / diagonal), size
        direction = residual / diagonal + size / last_size * direction
    return solution
