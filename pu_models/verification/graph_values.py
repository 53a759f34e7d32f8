"""The value of an atom's graph form at a point, as a conic program of its own, apart from our reductions."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from ..backend import Options
from ..backend.registry import backend_class
from ..problem import Atom, Floats, Matrix, Problem, Rows, Sparse, spread
from ..problem.atoms.graph import ARGUMENT, Affine, Graph


def graph_values(atom: Atom, z: Floats, *, summed: bool) -> Floats:
    """The least value of the graph's expression for each group of ``z``; with ``summed``, their sum."""
    graph = Graph(len(z), z.size // len(z), summed)
    value = graph.build(atom.graph)
    if value is None:
        raise AssertionError(f"graph must return an expression with an entry for each of {len(z)} groups")
    # The argument comes first, as variables that their bounds fix.
    bounds = {ARGUMENT: (z.ravel(), z.ravel()), **dict(enumerate(graph.bounds))}
    lower, upper = map(np.concatenate, zip(*bounds.values(), strict=True))

    def matrix(expression: Affine) -> Sparse:
        blank = {key: sp.csr_array((len(expression), len(low))) for key, (low, _) in bounds.items()}
        return sp.hstack(list((blank | expression.parts).values()), format="csr")

    rows = []
    for each in graph.constraints:
        low, high = (spread(side - each.body.offset, len(each.body)) for side in (0.0, each.upper))
        rows.append(
            Rows("graph", Matrix.from_sparse(matrix(each.body)), low, high, None, each.cone, each.width)
        )
    linear, quadratic = matrix(value).sum(axis=0), sp.csr_array((len(lower), len(lower)))
    for square in graph.squares:
        linear = linear + 2 * square.offset @ matrix(square)
        quadratic = quadratic + 2 * matrix(square).T @ matrix(square)
    problem = Problem(0.0, linear, sp.csr_array(quadratic), (), tuple(rows), lower, upper)
    answer = backend_class("clarabel")().solve(problem, Options())
    if answer.x is None:
        raise AssertionError(f"the graph has no least value: it is {answer.status}")

    values: Floats = matrix(value) @ answer.x + value.offset
    squares = sum(np.sum((matrix(square) @ answer.x + square.offset) ** 2) for square in graph.squares)
    return np.array([values.sum() + squares]) if summed else values
