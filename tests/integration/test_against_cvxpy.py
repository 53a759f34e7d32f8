"""Random nested expressions, declared for us and for CVXPY, on every backend that can take them."""

from contextlib import suppress
from typing import NamedTuple

import cvxpy as cp
import numpy as np
import pyomo.environ as pyo
import pytest

import pu_models as pm

SIZE = 4  # of every vector


class Twin(NamedTuple):
    ours: object
    theirs: object

    def map(self, ours, theirs=None):
        return Twin(ours(self.ours), (theirs or ours)(self.theirs))


# Pairs of convex functions of a vector, ours and CVXPY's. Those that are not curved are polyhedral.
OF_AFFINE = [(abs, cp.abs), (lambda v: pm.norm(v, np.inf), cp.norm_inf), (lambda v: pm.norm(v, 1), cp.norm1)]
RISING = [
    (pm.pos, cp.pos),
    (lambda v: v.max(), cp.max),
    (lambda v: pm.sum_largest(v, 2), lambda v: cp.sum_largest(v, 2)),
    (lambda v: pm.losses.hinge(-v), lambda v: cp.pos((1 + v) / 2)),
]
CURVED_OF_AFFINE = [
    (lambda v: v**2, cp.square),
    (pm.norm, cp.norm2),
    (pm.sum_squares, cp.sum_squares),
    (lambda v: pm.huber(v, 0.5), lambda v: cp.huber(v, 0.5) / 2),
    (lambda v: -pm.entropy(v + 3), lambda v: -cp.entr(v + 3)),
]
CURVED_RISING = [
    (pm.softplus, cp.logistic),
    (lambda v: pm.exp(v / 4), lambda v: cp.exp(v / 4)),
    (pm.logsumexp, cp.log_sum_exp),
    (lambda v: -pm.log(20 - v), lambda v: -cp.log(20 - v)),
    (lambda v: pm.norm(pm.pos(v)), lambda v: cp.norm2(cp.pos(v))),
    (lambda v: pm.pos(v) ** 2 / 4, lambda v: cp.square(cp.pos(v)) / 4),
]


def convex(rng, W, depth, curved):
    """A convex vector in the matrix variable ``W``, with atoms ``depth`` deep."""
    if depth == 0:
        A, mix, offset = rng.normal(size=(SIZE, 3)), rng.normal(size=2), rng.normal(size=SIZE)
        return W.map(lambda W: A @ W @ mix / 2 + offset)
    atoms = RISING + CURVED_RISING * curved + (OF_AFFINE + CURVED_OF_AFFINE * curved) * int(depth == 1)
    ours, theirs = atoms[rng.integers(len(atoms))]
    inner, other = (
        convex(rng, W, depth - 1, curved).map(ours, theirs),
        convex(rng, W, rng.integers(depth), curved),
    )
    if rng.random() < 0.3:
        return Twin(pm.maximum(inner.ours, other.ours), cp.maximum(inner.theirs, other.theirs))
    weights = rng.uniform(0.1, 1, SIZE)
    return Twin(weights * inner.ours + other.ours / 2, cp.multiply(weights, inner.theirs) + other.theirs / 2)


def drawn(seed):
    """A model and its twin. One in five is infeasible, by a row that asks for less than can be had."""
    rng, m = np.random.default_rng(seed), pyo.ConcreteModel()
    m.W = pm.variables((3, 2))
    W, curved, target = Twin(pm.matrix(m.W), cp.Variable((3, 2))), seed % 3 > 0, rng.normal(size=(3, 2))
    cost, rows, row = (convex(rng, W, depth, curved) for depth in (rng.integers(1, 4), rng.integers(1, 3), 2))
    row = row.map(lambda v: v.mean(), cp.mean)
    W.theirs.value = np.zeros((3, 2))
    sides = rows.theirs.value + rng.uniform(0.05, 0.5, SIZE), row.theirs.value + 0.1
    m.rows, m.row = pm.VectorConstraint(rows.ours <= sides[0]), pyo.Constraint(expr=-row.ours >= -sides[1])
    constraints = [rows.theirs <= sides[0], row.theirs <= sides[1]]
    if seed % 5 == 4:
        m.small = pyo.Constraint(expr=abs(W.ours).max() <= 1)
        m.large = pyo.Constraint(expr=W.ours.sum() >= 7)
        constraints += [cp.max(cp.abs(W.theirs)) <= 1, cp.sum(W.theirs) >= 7]
    m.objective = pm.Objective(expr=cost.ours.sum() + pm.sum_squares(W.ours - 2 * target))
    twin = cp.Problem(cp.Minimize(cp.sum(cost.theirs) + cp.sum_squares(W.theirs - 2 * target)), constraints)
    twin.solve(cp.CLARABEL)
    return m, twin


@pytest.mark.parametrize("seed", range(24))
def test_status_optimum_and_multipliers_agree_with_cvxpy(seed):
    (m, twin), results = drawn(seed), {}
    for solver in ("clarabel", "numpy", "highs", "ipopt")[: 4 if seed < 7 else 1]:  # The others take longer.
        with suppress(pm.BackendError):
            results[solver] = pm.solve(m, solver, strict=False)
    assert results.keys() >= ({"clarabel", "numpy", "highs"} if seed in (0, 3, 6) else {"clarabel"})
    for solver, result in results.items():
        assert result.status == twin.status, (solver, result.message)
        if twin.status == "optimal":
            rows, row = (constraint.dual_value for constraint in twin.constraints)
            assert result.objective == pytest.approx(twin.value, rel=1e-5, abs=1e-5), solver
            assert result.dual(m.rows) == pytest.approx(-rows, rel=5e-3, abs=5e-3), solver
            assert result.dual(m.row) == pytest.approx(row, rel=5e-3, abs=5e-3), solver


@pytest.mark.parametrize("seed", [seed for seed in range(9) if seed % 5 != 4])
def test_the_optimum_passes_the_certificate_and_a_spoiled_point_fails(seed):
    m, _ = drawn(seed)
    m.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    pm.solve(m)
    assert pm.certify(m, tol=1e-4).ok
    for entry in m.W.values():
        entry.value *= 0.9  # towards the origin, which is feasible
    assert not pm.certify(m, tol=1e-4).ok
