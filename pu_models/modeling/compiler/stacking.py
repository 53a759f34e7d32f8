"""Stack many small terms, nodes or groups of rows, so that a loop in the model is none in a solver."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any, TypeVar

import numpy as np

from ...problem import Matrix, Node, Problem, Rows, Term
from ...problem.operators.algebra import stacked, stored
from .memo import Memo

_MANY = 8  # Up to here, the parts keep the structure that solvers look for in them.
_SMALL = 4096  # entries, below which the cost of a call outweighs that of a sparse product

Part = TypeVar("Part", Term, Node, Rows)


def with_few_parts(problem: Problem, memo: Memo, declared: int, stacks: dict[Any, list[Any]]) -> Problem:
    """The same problem, with its rows and columns in their order. ``stacks`` gets the parts of each stack.

    The first ``declared`` groups of rows are kept apart from the others.
    """
    if len(problem.parts) <= _MANY:
        return problem
    stack = partial(_stack, memo, stacks)
    rows: list[Rows] = []
    for groups in (problem.rows[:declared], problem.rows[declared:]):
        for small, run in groupby(groups, lambda own: not (own.function or own.cone) and _small(own.matrix)):
            alike = list(run)
            rows += stack(alike, "lower", "upper") if small else alike
    level = np.zeros(problem.n_variables, dtype=np.intp)  # A node depends only on those of lower levels.
    for node in problem.nodes:
        level[node.columns] = 1 + max(level[block.columns].max(initial=0) for block in node.matrix.blocks)
    levels = groupby(sorted(problem.nodes, key=lambda n: level[n.columns[0]]), lambda n: level[n.columns[0]])
    nodes = [each for _, run in levels for each in _by_atom(stack, list(run), "columns")]
    return replace(problem, terms=tuple(_by_atom(stack, problem.terms)), rows=tuple(rows), nodes=tuple(nodes))


def _by_atom(stack: Any, terms: Sequence[Any], *arrays: str) -> Iterator[Any]:
    alike: dict[Hashable, list[Any]] = defaultdict(list)
    for term in terms:
        stackable = _small(term.matrix) and term.loss.take(slice(0)) is term.loss
        alike[(id(term.loss), term.width, term.concave) if stackable else term].append(term)
    return (each for group in alike.values() for each in stack(group, "offset", "weights", *arrays))


def _small(matrix: Matrix) -> bool:
    return sum(map(stored, matrix.blocks)) <= _SMALL


def _stack(memo: Memo, stacks: dict[Any, list[Any]], parts: list[Part], *arrays: str) -> list[Part]:
    if len(parts) <= _MANY:
        return parts
    matrix = memo(_stacked, *(part.matrix for part in parts))
    joined: dict[str, Any] = {
        name: memo.same(np.concatenate([getattr(part, name) for part in parts])) for name in arrays
    }
    key = (_stack, parts[0], matrix, *joined.values())
    stacks[whole := memo.keyed(key, lambda: replace(parts[0], matrix=matrix, **joined))] = parts
    return [whole]


def _stacked(*matrices: Matrix) -> Matrix:
    sizes = [matrix.shape[0] for matrix in matrices]
    return Matrix((sum(sizes), matrices[0].shape[1]), stacked([matrix.blocks for matrix in matrices], sizes))
