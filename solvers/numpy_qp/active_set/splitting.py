"""A variable with a kink, as under an L1 penalty, is its part above the kink less its part below."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from pu_models import Answer, Problem, Start
from pu_models.backend.clock import Clock
from pu_models.problem import DataBlock, DiagonalBlock, Floats, Indices, Matrix, SparseData, Term

from .dual import by_dual
from .multipliers import by_multipliers


def by_active_set(problem: Problem, clock: Clock) -> Answer | None:
    """Minimise a QP with bounds and kinks on single variables; None if another method suits it better."""
    kinked = [term for term in problem.terms if term.loss.polynomial is None]
    if not kinked:
        return by_multipliers(problem, clock) or (by_dual(problem, clock) if problem.rows else None)
    if problem.rows or not all(map(_is_separable, kinked)):
        return None
    columns = np.concatenate([term.matrix.blocks[0].columns for term in kinked])
    if np.bincount(columns).max() > 1:
        return None
    n = problem.n_variables
    smooth = replace(problem, terms=tuple(t for t in problem.terms if t not in kinked))
    places, left, right = np.concatenate([_on_the_variables(term) for term in kinked], axis=1)
    middles = np.clip(places, problem.lb[columns], problem.ub[columns])
    parts = sp.hstack(
        [sp.eye_array(n, format="csc"), -sp.eye_array(n, format="csc")[:, columns]], format="csr"
    )
    lb, linear = np.append(problem.lb, np.zeros(len(columns))), problem.linear @ parts
    lb[columns] = middles
    linear[columns] += right
    linear[n:] -= left
    split = Problem(
        problem.constant - right @ places,
        linear,
        sp.csr_array(parts.T @ problem.quadratic @ parts)
        if problem.quadratic.nnz
        else sp.csr_array((len(lb),) * 2),
        tuple(replace(term, matrix=_times(term.matrix, parts)) for term in smooth.terms),
        (),
        lb,
        np.append(problem.ub, middles - problem.lb[columns]),
    )
    start = clock.options.start
    start = start and Start(np.append(start.x, middles - start.x[columns]), start.row_duals)
    answer = by_multipliers(split, Clock(clock.remaining(start=start)))
    if answer is None:
        return None
    x = np.clip(parts @ np.asarray(answer.x), problem.lb, problem.ub)
    gradient = smooth.value_and_gradient(x)[1]
    return replace(
        answer, x=x, slopes=[_slopes(t, x, gradient) if t in kinked else None for t in problem.terms]
    )


def _is_separable(term: Term) -> bool:
    blocks, kinks = term.matrix.blocks, term.loss.kinks
    single = len(blocks) == len(kinks) == 1 and isinstance(blocks[0], DiagonalBlock)
    return single and bool(np.all(blocks[0].scale) and not np.any(kinks[0].softness))


def _on_the_variables(term: Term) -> Floats:
    """Where each variable's kink is, and the objective's slopes to its left and right."""
    kink, scale = term.loss.kinks[0], term.matrix.blocks[0].scale
    ends = term.weights * scale * kink.low, term.weights * scale * kink.high
    return np.array([(kink.position - term.offset) / scale, np.minimum(*ends), np.maximum(*ends)])


def _slopes(term: Term, x: Floats, gradient: Floats) -> Floats:
    """On a kink, the slope that cancels the rest of the gradient."""
    block = term.matrix.blocks[0]
    cancelling = term.loss.project(term.unweighted(-gradient[block.columns] / block.scale))
    on_kink = x[block.columns] == _on_the_variables(term)[0]
    return np.where(on_kink, cancelling, term.loss.derivative(term.arguments(x)))


def _times(matrix: Matrix, parts: sp.csr_array) -> Matrix:
    blocks = []
    for block in matrix.blocks:
        if isinstance(block, DiagonalBlock):
            block = DataBlock(SparseData(sp.eye_array(matrix.shape[0])), block.columns, block.scale)
        own = parts[block.columns]
        columns: Indices = np.flatnonzero(np.bincount(own.indices, minlength=parts.shape[1]))
        own = own if len(columns) == parts.shape[1] else own[:, columns]
        blocks.append(
            replace(block, columns=columns, mixing=own if block.mixing is None else block.mixing @ own)
        )
    return Matrix((matrix.shape[0], parts.shape[1]), tuple(blocks))
