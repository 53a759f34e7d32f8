"""Random convex models on raw columns, each beside its twin in CVXPY on well-conditioned ones.

``python -m tests.certificate.raw_models FIRST:END [SOLVER]`` counts the wrong and the unsolved among seeds.
"""

import sys
import warnings
from collections import Counter
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pyomo.environ as pyo
import scipy.sparse as sp

import pu_models as pm

PAIRS = np.zeros((5, 5), dtype=int)  # It makes a symmetric matrix of 15 entries.
PAIRS[np.triu_indices(5)] = PAIRS.T[np.triu_indices(5)] = range(15)

# Of the residuals r or of the margins z: ours, and CVXPY's.
LOSSES = {
    "squares": (lambda r, z: pm.sum_squares(r), lambda r, z: cp.sum_squares(r)),
    "norm": (lambda r, z: pm.norm(r), lambda r, z: cp.norm(r)),
    "deviations": (lambda r, z: pm.norm(r, 1), lambda r, z: cp.norm1(r)),
    "largest": (lambda r, z: pm.norm(r, np.inf), lambda r, z: cp.norm_inf(r)),
    "five largest": (lambda r, z: pm.sum_largest(abs(r), 5), lambda r, z: cp.sum_largest(cp.abs(r), 5)),
    "huber": (lambda r, z: pm.huber(r).sum(), lambda r, z: cp.sum(cp.huber(r)) / 2),
    "hinge": (lambda r, z: pm.pos(1 - z).sum(), lambda r, z: cp.sum(cp.pos(1 - z))),
    "squared hinge": (lambda r, z: (pm.pos(1 - z) ** 2).sum(), lambda r, z: cp.sum_squares(cp.pos(1 - z))),
    "logistic": (lambda r, z: pm.softplus(-z).sum(), lambda r, z: cp.sum(cp.logistic(-z))),
    "exponential": (lambda r, z: (pm.exp(r / 4) - r / 4).sum(), lambda r, z: cp.sum(cp.exp(r / 4) - r / 4)),
    "soft maximum": (
        lambda r, z: pm.logsumexp(pm.concatenate([r, -r])),
        lambda r, z: cp.log_sum_exp(cp.hstack([r, -r])),
    ),
    "barrier": (
        lambda r, z: -pm.log(1 + r / 20).sum() - pm.log(1 - r / 20).sum(),
        lambda r, z: -cp.sum(cp.log(1 + r / 20) + cp.log(1 - r / 20)),
    ),
    "entropy": (
        lambda r, z: -(pm.entropy(1 + r / 20) + r / 20).sum(),
        lambda r, z: -cp.sum(cp.entr(1 + r / 20) + r / 20),
    ),
    "nested": (
        lambda r, z: pm.maximum(pm.softplus(-z), abs(r) / 2).sum(),
        lambda r, z: cp.sum(cp.maximum(cp.logistic(-z), cp.abs(r) / 2)),
    ),
    "norms of pairs": (
        lambda r, z: pm.norm(r.reshape(-1, 2), axis=1).sum(),
        lambda r, z: cp.sum(cp.norm(cp.reshape(r, (-1, 2), order="C"), axis=1)),
    ),
    "power": (lambda r, z: (abs(r) ** 1.5).sum(), lambda r, z: cp.sum(cp.abs(r) ** 1.5)),
    "fourth power": (lambda r, z: (r**4).sum(), lambda r, z: cp.sum(r**4)),
    "3-norm": (lambda r, z: pm.norm(r, 3), lambda r, z: cp.norm(r, 3)),
    "roots": (
        lambda r, z: (r / 2 - 20 * np.sqrt(1 + r / 20)).sum(),
        lambda r, z: cp.sum(r / 2 - 20 * cp.sqrt(1 + r / 20)),
    ),
    "inverse": (
        lambda r, z: (20 / (1 + r / 20) + r).sum(),
        lambda r, z: cp.sum(20 * cp.inv_pos(1 + r / 20) + r),
    ),
    "geo_mean": (
        lambda r, z: -pm.geo_mean(pm.concatenate([9 + r[:16], 9 - r[:16]])),
        lambda r, z: -cp.geo_mean(cp.hstack([9 + r[:16], 9 - r[:16]])),
    ),
    "quad_over_lin": (
        lambda r, z: pm.quad_over_lin(r[1:], 9 + r[0]) + r[0],
        lambda r, z: cp.quad_over_lin(r[1:], 9 + r[0]) + r[0],
    ),
    "kl_div": (lambda r, z: pm.kl_div(20 + r, 20 - r).sum(), lambda r, z: cp.sum(cp.kl_div(20 + r, 20 - r))),
    "dotsort": (lambda r, z: pm.dotsort(abs(r), [3, 2, 1]), lambda r, z: cp.dotsort(cp.abs(r), [3, 2, 1])),
    "nuclear norm": (
        lambda r, z: pm.norm(r[:16].reshape(4, 4), "nuc"),
        lambda r, z: cp.normNuc(cp.reshape(r[:16], (4, 4), order="C")),
    ),
    "lambda_max": (
        lambda r, z: pm.lambda_max(r[PAIRS]) - pm.lambda_min(r[PAIRS]),
        lambda r, z: cp.lambda_max(r[PAIRS]) - cp.lambda_min(r[PAIRS]),
    ),
    "log_det": (
        lambda r, z: np.trace(r[PAIRS]) - 20 * pm.log_det(np.eye(5) + r[PAIRS] / 20),
        lambda r, z: cp.trace(r[PAIRS]) - 20 * cp.log_det(np.eye(5) + r[PAIRS] / 20),
    ),
}
PENALTIES = {
    "ridge": (pm.sum_squares, cp.sum_squares),
    "lasso": (lambda w: pm.norm(w, 1), cp.norm1),
    "norm": (pm.norm, cp.norm),
}


@dataclass
class Case:
    """``best`` is the objective at a feasible point, which CVXPY takes for the optimum if ``sure``."""

    name: str
    model: pyo.ConcreteModel
    best: float
    sure: bool


def raw_columns(rng, n, d):
    """``X`` with a column of ones, and the ``Z`` and ``T`` with which ``X @ (T @ u) = Z @ u``."""
    scales = 2.0 ** rng.integers(-13, 21, d) ** (rng.random(d) < 0.6)
    Z = np.round(rng.normal(size=(n, d)) * 2**12) / 2**12  # On this grid no sum below is rounded.
    offsets = 2.0 ** rng.integers(0, 23, d) * (rng.random(d) < 0.3)
    X, T = np.column_stack([(Z + offsets) * scales, np.ones(n)]), np.diag(np.append(1 / scales, 1.0))
    T[d, :d] = -offsets
    if rng.random() < 0.4:
        apart = 2.0 ** -rng.integers(7, 24) * max(1, offsets[0] / 2**6)
        X[:, 1] = (Z[:, 0] + offsets[0] + apart * Z[:, 1]) * scales[1]
        T[:, 1] = 0.0
        T[:2, 1] = np.array([-1, 1]) / scales[:2] / apart
    return X, np.column_stack([Z, np.ones(n)]), T


def case(seed):
    rng = np.random.default_rng(seed)
    n, d = 2 * rng.integers(10, 40), rng.integers(2, 7)
    X, Z, T = raw_columns(rng, n, d)
    truth = rng.normal(size=d + 1)
    target = Z @ truth + rng.normal(size=n)
    labels = np.sign(target + 2 * rng.normal(size=n))
    names = rng.choice(list(LOSSES), 2).tolist()

    model, u = pyo.ConcreteModel(), cp.Variable(d + 1)
    idle = rng.random() < 1 / 6
    model.w = pm.variables(d + 1, bounds=(-1e9, 1e9) if idle else (None, None))
    w = pm.vector(model.w)
    scores = (sp.csr_array(X) if rng.random() < 0.2 else X) @ w
    ours, theirs = (scores - target, labels * scores), (Z @ u - target, cp.multiply(labels, Z @ u))
    unit = 10.0 ** rng.integers(-3, 4)
    objective, twin = LOSSES[names[0]][0](*ours), LOSSES[names[0]][1](*theirs)
    if rng.random() < 0.4:
        names.append(str(rng.choice(list(PENALTIES))))
        weight, (penalty, same) = 10.0 ** rng.integers(-6, 1), PENALTIES[names[-1]]
        objective, twin = objective + weight * penalty(w[:d]), twin + weight * same(T[:d] @ u)
    model.objective = pm.Objective(expr=unit * objective)

    # Each constraint holds with room to spare at the truth, and the twin's hold with a little.
    u.value, rows = truth, []
    if rng.random() < 0.4:
        body = LOSSES[names[1]][1](*theirs)
        limit = body.value + 0.01 * abs(body.value)
        model.limit = pyo.Constraint(expr=LOSSES[names[1]][0](*ours) <= limit)
        rows.append(body - limit)
    else:
        names[1] = "free"
    if rng.random() < 0.3:
        sides = Z[:3] @ truth + 0.1
        model.sides = pm.VectorConstraint(X[:3] @ w <= sides)
        rows.append(Z[:3] @ u - sides)
    if rng.random() < 0.1:
        names[1] += " and semidefinite"
        floor = (np.linalg.eigvalsh(theirs[0].value[PAIRS])[0] - 0.1) * np.eye(5)
        model.definite = pm.VectorConstraint(ours[0][PAIRS] >> floor)
        rows.append(-cp.lambda_min(theirs[0][PAIRS] - floor))
    at_truth = twin.value
    problem = cp.Problem(cp.Minimize(twin), [row <= -1e-7 for row in rows])
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            problem.solve("CLARABEL")
        except cp.SolverError:
            u.value = None
        feasible = u.value is not None and all(np.max(row.value) <= 0 for row in rows)
        if not (feasible and twin.value < at_truth):
            u.value, feasible = truth, False
    if idle and np.abs(T @ u.value).max() > 1e9:  # The bounds are not idle.
        for entry in model.w.values():
            entry.bounds = None, None
    sure = feasible and problem.status == "optimal" and len(names) == 2
    return Case(", ".join(names) + ", idle" * idle, model, unit * float(twin.value), sure)


def fault(case, result, tol=1e-6):
    """What is false in a result, or None."""
    size = max(abs(case.best), 1e-300)
    if result.status in ("infeasible", "unbounded"):
        return f"called {result.status}"
    if result.objective_bound > case.best + 1e-9 * size:
        return f"the bound {result.objective_bound} is above the feasible value {case.best}"
    allowed = tol * max(size, min(1.0, 1e4 * size))
    if result.status == "optimal" and result.objective > case.best + allowed:
        return f"the objective {result.objective} is above the feasible value {case.best}"
    least = case.best - max(100 * tol, 1e-4) * max(size, 1)
    if result.status == "optimal" and case.sure and result.objective < least:
        return f"the objective {result.objective} is below the optimum {case.best}"
    return None


if __name__ == "__main__":
    counts = Counter()
    for seed in range(*map(int, sys.argv[1].split(":"))):
        drawn = case(seed)
        result = pm.solve(drawn.model, *sys.argv[2:], time_limit=2, strict=False)
        wrong = fault(drawn, result)
        counts["wrong" if wrong else "solved" if result.status == "optimal" else "unsolved"] += 1
        if wrong or result.status != "optimal":
            print(seed, drawn.name, f"{result.seconds:.2f} s:", wrong or result.message, flush=True)
    print(dict(counts))
