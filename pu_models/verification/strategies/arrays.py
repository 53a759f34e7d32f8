"""Strategies for the matrices, weights and points that the families' data are made of.

Building a strategy costs about as much as drawing from it, so those that are drawn in every example are kept.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from hypothesis import strategies as st

from ...problem import Floats
from ..search import event

# Hypothesis shrinks towards the first entry of each list.
DECADES = (1.0, 10.0, 0.1, 100.0, 0.01, 1000.0, 0.001)
OCTAVES = (1.0, 8.0, 1 / 8, 128.0, 1 / 128, 1024.0, 1 / 1024)  # the same range, without rounding


@cache
def sizes(largest: int, smallest: int = 1) -> st.SearchStrategy[int]:
    """Sizes up to ``largest``, half of them small enough for the degenerate cases to be common."""
    return st.integers(smallest, max(smallest, min(largest, 5))) | st.integers(smallest, largest)


@cache
def picks(values: Sequence[float], length: int) -> st.SearchStrategy[Floats]:
    """Vectors whose entries come from ``values``."""
    return st.lists(st.sampled_from(values), min_size=length, max_size=length).map(np.array)


@cache
@st.composite
def entries(draw: st.DrawFn, *shape: int) -> Floats:
    """Numbers of order 1: on a coarse grid, which makes ties, or nearly normal, which makes none.

    All are multiples of 1/256, so that sums and products of a few of them are exact.
    """
    if math.prod(shape) <= 60 and not draw(st.booleans()):
        return draw(picks((0.0, 1.0, -1.0, 0.5, -0.5, 2.0, -2.0), math.prod(shape))).reshape(shape)
    generator = np.random.default_rng(draw(st.integers(0, 2**16)))
    return np.round(256 * generator.standard_normal(shape)) / 256


@cache
@st.composite
def patterns(draw: st.DrawFn, rows: int, columns: int) -> Floats:
    """Matrices of order 1, often with a repeated row or a repeated, constant or dependent column."""
    matrix = draw(entries(rows, columns))
    flaws = st.sampled_from(["duplicate column", "constant column", "dependent column", "duplicate row"])
    for flaw in draw(st.lists(flaws, max_size=2)):
        column = draw(st.integers(0, columns - 1))
        if flaw == "duplicate column":
            matrix[:, column] = matrix[:, column - 1]
        elif flaw == "constant column":
            matrix[:, column] = draw(st.sampled_from([1.0, 0.0]))
        elif flaw == "dependent column":
            matrix[:, column] = matrix[:, column - 1] - 2 * matrix[:, (column - 2) % columns]
        else:
            matrix[-1] = matrix[0]
    return matrix


@cache
def scales(length: int, among: Sequence[float] = DECADES) -> st.SearchStrategy[Floats]:
    """A factor for each column: all 1, all the same, or each its own."""
    shared = st.sampled_from(among).map(lambda factor: np.full(length, factor))
    return st.one_of(st.just(length).map(np.ones), shared, picks(among, length))


@st.composite
def matrices(draw: st.DrawFn, rows: int, columns: int) -> Floats:
    """Matrices of one shape, with the flaws of real tables and column scales from 1e-3 to 1e3.

    Examples
    --------
    >>> from hypothesis import given
    >>> @given(matrices(3, 2))
    ... def test_gram_matrix_is_symmetric(matrix):
    ...     assert np.allclose(matrix.T @ matrix, (matrix.T @ matrix).T)
    >>> test_gram_matrix_is_symmetric()
    """
    matrix = draw(patterns(rows, columns)) * draw(scales(columns))
    record_shape(matrix)
    return matrix


@cache
@st.composite
def weights(draw: st.DrawFn, length: int) -> Floats:
    """Equal weights, or unequal ones of which some, but never all, may be zero."""
    if not draw(st.booleans()):
        return np.ones(length)
    drawn = draw(picks((1.0, 0.0, 2.0, 0.5, 10.0, 0.01), length))
    drawn[0] += not drawn.any()
    event("zero weight", not drawn.all())
    return drawn


def labels(length: int) -> st.SearchStrategy[Floats]:
    """Labels ±1, which may all be the same."""
    return picks((1.0, -1.0), length)


@st.composite
def coefficients(draw: st.DrawFn, matrix: Floats) -> Floats:
    """Coefficients that give the rows of ``matrix`` scores of order 1, where the losses bend."""
    largest = np.abs(matrix).max(axis=0)
    vector: Floats = draw(entries(len(largest))) / np.where(largest > 0, largest, 1)
    return vector


@st.composite
def points(draw: st.DrawFn, matrix: Floats) -> tuple[Floats, float]:
    """Pairs ``(α, b)``. Half of them give one row a score of ±1, where the piecewise losses have kinks."""
    alpha = draw(coefficients(matrix)) * draw(st.sampled_from([1.0, 3.0, 0.01, 100.0]))
    if not draw(st.booleans()):
        return alpha, float(draw(entries(1))[0])
    event("point on a kink")
    row = matrix[draw(st.integers(0, len(matrix) - 1))]
    return alpha, float(draw(st.sampled_from([1.0, -1.0])) - row @ alpha)


def record_shape(matrix: Floats) -> None:
    """Record the hard cases that ``matrix`` really has, whether planted or met by chance."""
    rows, columns = matrix.shape
    largest = np.abs(matrix).max(axis=0)
    event("one row", rows == 1)
    event("more columns than rows", columns > rows)
    event("scale near 1e3", largest.max() > 500)
    event("scale near 1e-3", np.any((largest > 0) & (largest < 0.005)))
    if rows > 1:
        balanced = matrix / np.where(largest > 0, largest, 1)
        event("duplicate columns", len({column.tobytes() for column in matrix.T}) < columns)
        event("constant column", not np.ptp(matrix, axis=0).all())
        event("rank deficient", np.linalg.matrix_rank(balanced) < min(rows, columns))
