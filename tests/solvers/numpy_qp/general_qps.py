"""Seeded QPs of the kinds that break interior-point methods, as arguments of `pm.quadratic_program`."""

import numpy as np
import scipy.sparse as sp


def qp(P, q, A, lower, upper, lb=-np.inf, ub=np.inf, constant=0.0):
    m, n = A.shape
    vectors = {"q": (q, n), "lower": (lower, m), "upper": (upper, m), "lb": (lb, n), "ub": (ub, n)}
    vectors = {name: np.broadcast_to(value, size).astype(float) for name, (value, size) in vectors.items()}
    return {"P": sp.csr_array((P + P.T) / 2), "A": sp.csr_array(A), "constant": constant, **vectors}


def planted(seed, size):
    """A QP and its optimum, which is known because the optimality conditions were written down first.

    It may have dependent rows, a dense row or column, a split free variable, a singular or zero Hessian,
    active sides without a multiplier, no interior point, and units from 1e-3 to 1e3.
    """
    rng = np.random.default_rng(seed)
    n = rng.integers(size // 3 + 1, size + 1)
    m = int(n * rng.choice([0, 0.1, 0.5, 0.9, 1.5, 3], p=[0.1, 0.15, 0.25, 0.2, 0.2, 0.1]))
    A = _banded(rng, m, n)
    if m > 3 and rng.random() < 0.5:
        k = max(1, m // 10)
        A[:k] = A[rng.integers(k, m, k)] + rng.integers(0, 2, (k, 1)) * A[rng.integers(k, m, k)]
    if m and rng.random() < 0.2:
        A[-1] = rng.normal(size=n)
    if rng.random() < 0.2:
        A[:, -1] = rng.normal(size=m)
    if rng.random() < 0.2:
        A[:, 0] = -A[:, n // 2]
    root = sp.csr_array(_banded(rng, int(n * rng.choice([0, 0.1, 0.5, 1.2])), n))
    P = root.T @ root

    x = np.round(rng.normal(size=n) * 10 ** (rng.choice([0, 2]) * rng.random(n)), 3) * (rng.random(n) < 0.7)
    degenerate = rng.choice([0, 0.3, 0.8])
    lower, upper, y = _sides(rng, A @ x, 2, degenerate)
    lb, ub, z = _sides(rng, x, 0.1, degenerate)
    q = A.T @ y + z - P @ x

    decades = rng.choice([0, 0, 1, 3])
    columns, rows, cost = (10 ** rng.uniform(-decades, decades, shape) for shape in (n, m, None))
    units = sp.diags_array(columns)
    constraints = rows[:, None] * A * columns, rows * lower, rows * upper, lb / columns, ub / columns
    return qp(cost * units @ P @ units, cost * columns * q, *constraints), cost * x @ (q + P @ x / 2)


def _banded(rng, height, width):
    shape = height, rng.choice([2, 4, 8])
    columns = (np.arange(height)[:, None] * width // max(height, 1) + rng.integers(-20, 20, shape)) % width
    if rng.random() < 0.4:
        values = rng.integers(-2, 3, shape)
    else:
        values = rng.normal(size=shape) * 10 ** (rng.choice([0, 1, 2]) * rng.uniform(-1, 1, shape))
    matrix = np.zeros((height, width))
    matrix[np.arange(height)[:, None], columns] = values
    return matrix


def _sides(rng, values, equalities, degenerate):
    """Sides that ``values`` meet below, above, twice or not at all, and multipliers to match."""
    size, odds = len(values), rng.dirichlet(np.ones(5)) * [1, 1, equalities, 1, 0.3]
    kind = rng.choice(5, size, p=odds / odds.sum())
    below, above, equal, free = (kind == number for number in (0, 1, 2, 4))

    def room():
        return np.where(rng.random(size) < 0.6, np.inf, 10 ** rng.uniform(-2, rng.choice([1, 6]), size))

    lower = np.where(below | equal, values, values - room())
    upper = np.where(above | equal, values, values + room())
    lower[free], upper[free] = -np.inf, np.inf
    force = 10 ** (rng.choice([0, 2]) * rng.uniform(-1, 1, size)) * rng.random(size)
    force *= rng.random(size) > degenerate
    return lower, upper, force * np.select([below, above, equal], [1, -1, rng.choice([-1, 1], size)], 0)


def made_infeasible(problem, seed):
    """With one more row, which contradicts a positive combination of lower sides."""
    rng, n = np.random.default_rng(seed), len(problem["q"])
    matrix = sp.vstack([problem["A"], sp.eye_array(n)], format="csr")
    sides = np.append(problem["lower"], problem["lb"])
    used = np.flatnonzero(np.isfinite(sides) & (rng.random(len(sides)) < 0.3))
    weights = rng.random(len(used)) / np.maximum(abs(matrix[used]).sum(axis=1), 1e-9)
    limit = weights @ sides[used] - 0.1 * (1 + weights @ np.abs(sides[used]))
    return problem | {
        "A": sp.vstack([problem["A"], sp.csr_array([weights @ matrix[used]])], format="csr"),
        "lower": np.append(problem["lower"], -np.inf),
        "upper": np.append(problem["upper"], limit),
    }


def made_unbounded(problem, seed):
    """With one more variable, which cancels a feasible direction in every row and is paid for doing so."""
    rng, (q, lb, ub) = np.random.default_rng(seed), (problem[key] for key in ("q", "lb", "ub"))
    ray = rng.normal(size=len(q)) * (rng.random(len(q)) < 0.3)
    ray[np.isfinite(np.where(ray > 0, ub, lb))] = 0
    shift = sp.hstack([sp.eye_array(len(q)), sp.csr_array(-ray[:, None])], format="csr")
    cost = np.append(q, -q @ ray - 0.1 * (1 + np.abs(q) @ np.abs(ray)))
    rows = problem["A"] @ shift, problem["lower"], problem["upper"]
    return qp(shift.T @ problem["P"] @ shift, cost, *rows, np.append(lb, 0), np.append(ub, np.inf))


def convex_fit(size, shape):
    """The convex sequence nearest to a noisy curve, as in LISWET. Its rows are very nearly dependent."""
    points = shape(np.linspace(0, 1, size + 2)) + 0.1 * np.sin(np.arange(1, size + 3))
    bends = sp.diags_array([1.0, -2.0, 1.0], offsets=[0, 1, 2], shape=(size, size + 2))
    return qp(sp.eye_array(size + 2), -points, bends, 0, np.inf, constant=points @ points / 2)


def boundary_control(cells):
    """Steer Poisson's equation from the edge of a square, as in CONT. The controls cost nothing."""
    bend = sp.diags_array([-1.0, 2.0, -1.0], offsets=[0, 1, 2], shape=(cells - 1, cells + 1))
    crop = sp.eye_array(cells - 1, cells + 1, k=1)
    inside, arch = (
        sp.kron(crop, crop).sum(axis=0),
        np.linspace(0, 1, cells + 1) * np.linspace(1, 0, cells + 1),
    )
    weights, wanted, heat = inside / cells**2, 3 + 5 * np.outer(arch, arch).ravel(), 20 / cells**2
    laplacian = sp.kron(bend, crop) + sp.kron(crop, bend)
    return qp(sp.diags_array(weights), -weights * wanted, laplacian, heat, heat, 0, np.where(inside, 3.5, 10))


def dense_rows(size):
    """A few long equalities over ten decades, as in BOYD1, and the optimum."""
    rng = np.random.default_rng(0)
    units = 10 ** rng.uniform(-1, 8, (18, 1))
    A = rng.random((18, size)) * (rng.random((18, size)) < 0.3) * units * 10 ** rng.uniform(-2, 2, size)
    curvature, x = 10 ** rng.uniform(-1, 3, size), np.maximum(rng.normal(size=size), 0)
    q = A.T @ (rng.normal(size=18) / units.ravel()) + (x == 0) * rng.random(size) - curvature * x
    return qp(sp.diags_array(curvature), q, A, A @ x, A @ x, 0), x @ (q + curvature * x / 2)
