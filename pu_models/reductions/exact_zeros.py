"""Make exactly zero what a norm or an absolute value has brought to zero but for a solver's tolerance.

That is done for a variable, and for the difference of two. The new point stands only if it is certified.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ..problem import DataBlock, DenseData, Floats, Problem, Sparse, Term
from .solver import Outcome

_NEGLIGIBLE = (1e-5, 1e-7, 1e-9)  # of an atom's largest argument, or of 1; interior points near a tie slowly
_NEAR = 1e-2  # a residual, beyond which no certificate is to be expected


def with_exact_zeros(problem: Problem, outcome: Outcome, tol: float) -> Outcome:
    """The outcome, snapped onto the kinks at zero that it lies beside."""
    if not outcome.usable or not (atoms := list(filter(_has_kink_at_zero, problem.atoms))):
        return outcome
    verdict = outcome.verdict(problem, tol)
    for negligible in _NEGLIGIBLE if verdict.residual <= max(tol, _NEAR) else ():
        rows = [_vanishing(term, verdict.x, negligible) for term in atoms]
        if not any(own.nnz for own in rows):
            break
        if np.array_equal(x := _snapped(problem, verdict.x, sp.vstack(rows, format="csr")), verdict.x):
            break
        there = (snapped := replace(outcome, x=x)).verdict(problem, tol)
        if there.residual <= max(tol, verdict.residual) and there.ok:
            return snapped
    return outcome


def _has_kink_at_zero(term: Term) -> bool:
    """Dense data is left out: a sum of its products cannot be made exactly zero."""
    for block in term.matrix.blocks:
        if isinstance(block, DataBlock) and not (block.data.in_memory and block.data.shape[0] < 10**6):
            return False
        if isinstance(block, DataBlock) and isinstance(block.data, DenseData):
            if np.count_nonzero(block.data.array[:10]) > 20:
                return False
    if term.loss.smooth or term.concave or not len(term.weights):
        return False
    tiny = term.grouped(np.full(term.matrix.shape[0], 1e-30))
    with np.errstate(all="ignore"):  # Zero may be outside the domain.
        return bool((np.abs(term.loss.derivative(tiny) - term.loss.derivative(-tiny)) > 1e-20).any())


def _vanishing(term: Term, x: Floats, negligible: float) -> Sparse:
    """The rows of the groups in which every argument is negligible, and has no offset."""
    sizes = np.abs(term.arguments(x)).reshape(len(term.weights), -1).max(axis=1)
    small = np.repeat(sizes <= negligible * max(sizes.max(), min(np.abs(x).max(), 1.0), 1e-3), term.width)
    rows = term.matrix.take(np.flatnonzero(small & (term.offset == 0))).to_sparse()
    rows.eliminate_zeros()
    return rows


def _snapped(problem: Problem, x: Floats, rows: Sparse) -> Floats:
    """Variables that such rows tie together get one value, which is zero if a row holds one of them alone."""
    from scipy.sparse.csgraph import connected_components

    lengths = np.diff(rows.indptr)
    pairs = rows[(lengths == 2) & (rows.sum(axis=1) == 0)].indices.reshape(-1, 2)
    count, cluster = connected_components(
        sp.coo_array((np.ones(len(pairs)), pairs.T), (len(x), len(x))), False
    )
    values = np.zeros(count)
    values[cluster] = x
    values[cluster[rows[lengths == 1].indices]] = 0.0
    return problem.with_node_values(np.clip(values[cluster], problem.lb, problem.ub))
