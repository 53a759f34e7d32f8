"""Compiled problems built by hand, and a check of the optimality conditions on their plain matrices."""

import io
from contextlib import redirect_stdout
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.special import expit

from pu_models import Problem, SmoothLoss
from pu_models.problem import (
    DataBlock,
    DenseData,
    DiagonalBlock,
    Matrix,
    Ones,
    Rows,
    SparseData,
    Term,
    spread,
)
from tests.compiled import solve_compiled

SOFTPLUS = SmoothLoss(lambda z: np.logaddexp(0, z), expit, lambda z: expit(z) * expit(-z))


class Builder:
    """A problem over coefficients and an intercept, which gains slacks, rows and terms."""

    def __init__(self, phi, lam, intercept=True):
        self.n, self.m = phi.shape
        self.phi, self.intercept = phi, intercept
        self.data = SparseData(phi) if sp.issparse(phi) else DenseData(phi)
        self.linear, self.curvature, self.lb, self.ub = np.zeros((4, 0))
        self.alpha = self.variables(self.m, curvature=lam)
        self.b = self.variables(int(intercept))
        self._rows, self._terms = [], []

    def variables(self, size, cost=0.0, curvature=0.0, lb=-np.inf, ub=np.inf):
        start = len(self.linear)
        for name, values in (("linear", cost), ("curvature", curvature), ("lb", lb), ("ub", ub)):
            setattr(self, name, np.append(getattr(self, name), spread(values, size)))
        return np.arange(start, start + size)

    def scores(self, scale=1.0):
        blocks = [DataBlock(self.data, self.alpha, scale)]
        return [*blocks, DataBlock(Ones(self.n), self.b, scale)] if self.intercept else blocks

    def rows(self, blocks, lower=-np.inf, upper=np.inf):
        size = len(blocks[0].columns) if isinstance(blocks[0], DiagonalBlock) else blocks[0].data.shape[0]
        self._rows.append((tuple(blocks), spread(lower, size).copy(), spread(upper, size).copy()))

    def side_rows(self, normals, lower=-np.inf, upper=np.inf):
        self.rows([DataBlock(DenseData(normals), self.alpha)], lower, upper)

    def switch_off(self, chosen):
        for _, lower, upper in self._rows:
            if len(lower) == self.n:
                lower[chosen], upper[chosen] = -np.inf, np.inf

    def term(self, loss, weights, scale=1.0, offset=0.0):
        self._terms.append((loss, tuple(self.scores(scale)), spread(offset, self.n), spread(weights, self.n)))

    def reward_positives(self, y, prior):
        """The linear term of a PU model."""
        self.linear[self.alpha] -= prior * self.phi[np.flatnonzero(y > 0)[::3]].mean(axis=0)
        self.linear[self.b] -= prior

    def problem(self):
        width = len(self.linear)
        rows = [Rows("rows", Matrix((len(lo), width), blocks), lo, up) for blocks, lo, up in self._rows]
        terms = [Term(loss, Matrix((self.n, width), blocks), *rest) for loss, blocks, *rest in self._terms]
        quadratic = sp.csr_array(sp.diags_array(self.curvature))
        return Problem(0.0, self.linear, quadratic, tuple(terms), tuple(rows), self.lb, self.ub)


def labelled(n, m, seed=0, kind="linear"):
    """A basis and labels ±1 that it explains in part."""
    rng = np.random.default_rng(seed)
    y = np.where(rng.random(n) < 0.4, 1.0, -1.0)
    points = rng.normal(size=(n, 5 if kind == "rbf" else m))
    points += y[:, None] / np.sqrt(points.shape[1])
    if kind == "rbf":
        return np.exp(-((points[:, None] - points[:m]) ** 2).sum(axis=2) / 10), y
    if kind == "sparse":
        return sp.csr_array(points * (rng.random((n, m)) < 0.1)), y
    return (np.sign(points) if kind == "binary" else points), y


def double_hinge(model, y, weights, prior=0.4):
    xi = model.variables(model.n, cost=weights, lb=0)
    model.reward_positives(y, prior)
    model.rows([*model.scores(-0.5), DiagonalBlock(xi)], lower=0.5)
    model.rows([*model.scores(), DiagonalBlock(xi, -1.0)], upper=0)


def hinge(model, y, weights):
    model.rows([*model.scores(y), DiagonalBlock(model.variables(model.n, cost=weights, lb=0))], lower=1)


def hinge_with_bound_as_row(model, y, weights):
    xi = model.variables(model.n, cost=weights)
    model.rows([DiagonalBlock(xi, -2.0)], upper=0)
    model.rows([*model.scores(y), DiagonalBlock(xi)], lower=1)


def hinge_with_scaled_rows(model, y, weights):
    """As the warm-start transform has it: unit costs, and the weights in the rows."""
    model.rows(
        [*model.scores(weights * y), DiagonalBlock(model.variables(model.n, cost=1, lb=0))], lower=weights
    )


def hinge_with_negative_slack(model, y, weights):
    model.rows(
        [*model.scores(y), DiagonalBlock(model.variables(model.n, cost=-weights, ub=0), -1.0)], lower=1
    )


def hinge_with_fixed_slacks(model, y, weights):
    xi = model.variables(model.n, cost=weights, lb=0)
    kept = xi[np.flatnonzero(y > 0)[:2]]
    model.lb[kept], model.ub[kept] = (0, 0.1), (0, 0.1)
    model.rows([*model.scores(y), DiagonalBlock(xi)], lower=1)


def squared_hinge(model, y, weights):
    model.rows([*model.scores(y), DiagonalBlock(model.variables(model.n, curvature=weights))], lower=1)


def elastic_hinge(model, y, weights):
    xi = model.variables(model.n, cost=weights, curvature=weights, lb=0)
    model.rows([*model.scores(y), DiagonalBlock(xi)], lower=1)


def _target(model, y):
    return y + np.sin(np.arange(model.n))


def quantile_in_one_row(model, y, weights):
    above, below = (model.variables(model.n, cost=share * weights, lb=0) for share in (0.8, 0.2))
    model.rows([*model.scores(), DiagonalBlock(above), DiagonalBlock(below, -1.0)], *[_target(model, y)] * 2)


def quantile_in_two_groups(model, y, weights):
    above, below = (model.variables(model.n, cost=share * weights, lb=0) for share in (0.8, 0.2))
    model.rows([*model.scores(), DiagonalBlock(above)], lower=_target(model, y))
    model.rows([*model.scores(), DiagonalBlock(below, -1.0)], upper=_target(model, y))


def quantile_with_one_slack(model, y, weights):
    xi = model.variables(model.n, cost=weights)
    for slope in (0.8, -0.2):
        model.rows([*model.scores(slope), DiagonalBlock(xi)], lower=slope * _target(model, y))


def squared_tube(model, y, weights):
    xi = model.variables(model.n, curvature=weights, lb=0)
    for sign in (1.0, -1.0):
        model.rows([*model.scores(sign), DiagonalBlock(xi)], lower=sign * _target(model, y) - 0.3)


def redundant_lines(model, y, weights):
    """A repeated line, one that is never highest, and one that touches the envelope only at its kink."""
    xi = model.variables(model.n, cost=weights, lb=0)
    for slope, offset in ((1, 1), (1, 1), (0.7, -3), (0.5, 0.5), (2, 0)):
        model.rows([*model.scores(slope * y), DiagonalBlock(xi)], lower=offset)


def logistic(model, y, weights, prior=0.4):
    model.reward_positives(y, prior)
    model.term(SOFTPLUS, weights)


SLACK_FORMS = (
    double_hinge,
    hinge,
    hinge_with_bound_as_row,
    hinge_with_scaled_rows,
    hinge_with_negative_slack,
    hinge_with_fixed_slacks,
    squared_hinge,
    elastic_hinge,
    quantile_in_one_row,
    quantile_in_two_groups,
    quantile_with_one_slack,
    squared_tube,
    redundant_lines,
)


def constrain(model, rng):
    """Bounds, a fixed coefficient, ranges, and dependent equalities, all of which one point satisfies."""
    point = rng.normal(size=model.m) / 20
    model.lb[1 : model.m : 2], model.ub[1 : model.m : 3] = point[1::2] - 0.01, point[1::3] + 0.01
    model.lb[0] = model.ub[0] = point[0]
    normals = rng.normal(size=(4, model.m))
    model.side_rows(
        normals[:3], normals[:3] @ point - (0.05, np.inf, 0), normals[:3] @ point + (0.05, 0, np.inf)
    )
    model.side_rows(normals[[3, 3]], *[normals[[3, 3]] @ point] * 2)
    model.rows([DiagonalBlock(model.alpha)], upper=0.3)


def kkt_error(problem, answer):
    """The largest relative violation of feasibility, stationarity and complementarity."""
    x, y = np.asarray(answer.x), np.asarray(answer.y)
    qp, size = replace(problem, terms=()).sparse(), max(1, abs(problem.objective(x)))
    values = np.concatenate([qp.A @ x, x])
    lower, upper = np.concatenate([qp.lower, qp.lb]), np.concatenate([qp.upper, qp.ub])
    reach = 1 + np.concatenate([abs(qp.A) @ np.abs(x), np.abs(x)])
    multipliers = np.concatenate([y, problem.smooth().gradient(x) - qp.A.T @ y])
    distances = np.minimum(np.abs(values - np.where(multipliers > 0, lower, upper)), reach)
    violation = np.maximum(lower - values, values - upper) / reach
    return max(violation.max(), np.abs(multipliers) @ distances / size)


def build(form, phi, y, lam=1e-3, weights=None, **keywords):
    model = Builder(phi, lam)
    form(model, y, np.full(len(y), 1 / len(y)) if weights is None else weights, **keywords)
    return model


def traced(problem, **options):
    """The outcome, and the progress lines, each of which begins with the name of its method."""
    with redirect_stdout(io.StringIO()) as lines:
        return solve_compiled(problem, verbose=True, **options), lines.getvalue()


def solved(problem, tol=1e-6, **options):
    """The certified outcome of a method for tall data, with no help from the interior-point method."""
    outcome, lines = traced(problem, tol=tol, **options)
    if "smooth_loss" not in problem.needs and problem.n_variables > 100:  # Small QPs are steps or samples.
        assert "interior" not in lines
    assert outcome.verdict(problem, tol).certificate.ok
    assert kkt_error(problem, outcome) <= tol
    return outcome
