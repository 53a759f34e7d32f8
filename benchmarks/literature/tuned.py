"""The models on which the engines and the choice among them were tuned. Each is written for `tests.twins`."""

import cvxpy as cp
import numpy as np

import pu_models as pm
from tests import twins


def regression(rng, rows, width):
    """Normal columns, five of which explain ``y`` up to unit noise."""
    X = rng.normal(size=(rows, width))
    return X, X[:, :5] @ rng.normal(size=5) + rng.normal(size=rows)


def survival(rng, rows, width):
    """Rows from the last to leave to the first, so that each one's risk set is it and those before."""
    X, risk = regression(rng, rows, width)
    return X[np.argsort(risk + rng.gumbel(size=rows))], 1.0 * (rng.random(rows) < 0.7)


def poisson_elastic_net(rng):
    X, signal = regression(rng, 5000, 100)
    counts = rng.poisson(np.exp(signal / 3))

    def declare(f):
        w = f.variable(100)
        return [(f.sum(f.exp(X @ w)) - counts @ X @ w) / 5000 + f.norm(w, 1) / 50 + f.sum_squares(w) / 100]

    return declare


def multitask_lasso(rng):
    X, y = regression(rng, 300, 300)
    Y = np.outer(y, rng.normal(size=10)) / 2 + rng.normal(size=(300, 10))

    def declare(f):
        W = f.variable((300, 10))
        return [f.sum_squares(X @ W - Y) / 600 + 0.3 * f.sum(f.norm(W, axis=1))]

    return declare


def trend_filter(rng):
    y = np.interp(np.arange(100_000), np.arange(11) * 10_000, 3 * rng.normal(size=11)) + rng.normal(
        size=100_000
    )

    def declare(f):
        x = f.variable(len(y))
        return [f.sum_squares(x - y) / 2 + 5000 * f.norm(f.diff(x, 2), 1)]

    return declare


def isotropic_total_variation(rng):
    image = rng.random((4, 4)).repeat(32, 0).repeat(32, 1) + rng.normal(0, 0.1, (128, 128))

    def declare(f):
        U = f.variable(image.shape)
        steps = [(shifted - U[:-1, :-1]).flatten(order="C") for shifted in (U[1:, :-1], U[:-1, 1:])]
        return [f.sum_squares(U - image) / 2 + f.sum(f.norm(f.stack(steps), axis=0)) / 10]

    return declare


def cox_as_a_chain(rng):
    X, events = survival(rng, 2000, 20)

    def declare(f):
        w, running = f.variable(20), f.variable(2000)
        scores = X @ w
        cost = events @ (running - scores) / 2000 + f.norm(w, 1) / 50
        return cost, running[1:] >= f.logaddexp(running[:-1], scores[1:]), running[0] >= scores[0]

    return declare


def cox(rng):
    """CVXPY has no running sum of this kind, and gets the chain."""
    seed = rng.integers(2**31)
    (X, events), chain = (
        survival(np.random.default_rng(seed), 2000, 20),
        cox_as_a_chain(np.random.default_rng(seed)),
    )

    def declare(f):
        if f.exp is cp.exp:
            return chain(f)
        w = f.variable(20)
        return [events @ (f.running_logsumexp(X @ w) - X @ w) / 2000 + f.norm(w, 1) / 50]

    return declare


def slope(rng):
    X, y = regression(rng, 300, 200)

    def declare(f):
        w = f.variable(200)
        return [f.sum_squares(X @ w - y) / 600 + f.dotsort(f.abs(w), np.linspace(0.2, 0.05, 200))]

    return declare


def square_root_lasso(rng):
    X, y = regression(rng, 300, 2000)

    def declare(f):
        w = f.variable(2000)
        return [f.norm(X @ w - y) + np.sqrt(2 * np.log(2000)) * f.norm(w, 1)]

    return declare


def lasso_in_a_ball(rng):
    X, y = regression(rng, 300, 2000)

    def declare(f):
        w = f.variable(2000)
        return f.sum_squares(X @ w - y) / 300, f.norm(w, 1) <= 1

    return declare


def basis_pursuit_denoising(rng):
    X = rng.normal(size=(200, 1000))
    y = X[:, :5] @ rng.normal(size=5) + rng.normal(0, 0.1, 200)

    def declare(f):
        w = f.variable(1000)
        return f.norm(w, 1), f.norm(X @ w - y) <= np.sqrt(2)

    return declare


def concomitant_lasso(rng):
    X, y = regression(rng, 500, 300)

    def declare(f):
        w, noise = f.variable(300), f.variable(bounds=(0.01, None))
        return [f.quad_over_lin(X @ w - y, noise) / 1000 + noise / 2 + f.norm(w, 1) / 10]

    return declare


def regression_with_the_power_one_and_a_half(rng):
    X, y = regression(rng, 5000, 50)
    y[0] = 0  # where the curvature is infinite at the start
    return lambda f: [f.sum(f.abs(X @ f.variable(50) - y) ** 1.5) / 5000]


def distributionally_robust_logistic(rng):
    X, y = regression(rng, 2000, 50)
    signed = np.sign(y)[:, None] * X

    def declare(f):
        w, price = f.variable(50), f.variable()
        worst = f.maximum(f.softplus(-signed @ w), f.softplus(signed @ w) - price)
        return price / 50 + f.sum(worst) / 2000, f.norm(w) <= price

    return declare


def entropic_transport(rng):
    cost = np.square(rng.random((150, 1, 2)) - rng.random((150, 2))).sum(axis=2)

    def declare(f):
        plan = f.variable((150, 150))
        margins = (f.sum(plan, axis=axis) == 1 / 150 for axis in (0, 1))
        return f.sum(f.times(cost, plan) - f.entropy(plan) / 10), *margins

    return declare


def markowitz(rng):
    factors, own, returns = (
        rng.normal(0, 0.1, (30, 2000)),
        np.sqrt(rng.random(2000) / 10),
        rng.normal(0, 0.1, 2000),
    )

    def declare(f):
        w = f.variable(2000)
        risk = f.sum_squares(factors @ w) + f.sum_squares(f.times(own, w))
        return -returns @ w, f.sum(w) == 1, f.norm(w, 1) <= 2, risk <= 0.01

    return declare


def largest_box(rng):
    A, b = rng.normal(size=(1000, 100)), rng.uniform(1, 2, 1000)

    def declare(f):
        low, high = f.variable(100), f.variable(100)
        return -f.sum(f.log(high - low)), A.clip(min=0) @ high + A.clip(max=0) @ low <= b

    return declare


def metric_learning(rng):
    near, far = rng.normal(size=(2, 1000, 20))
    near *= np.linspace(0.3, 1.5, 20)

    def declare(f):
        M = f.variable((20, 20), symmetric=True)
        excess = f.sum(f.times(near, near @ M) - f.times(far, far @ M), axis=1)
        return f.sum(f.pos(1 + excess)) / 1000 + f.trace(M) / 10, M >> 0

    return declare


def graphical_lasso(rng):
    covariance = np.cov(rng.normal(size=(30, 90)))

    def declare(f):
        precision = f.variable((30, 30), symmetric=True)
        return [f.sum(f.times(covariance, precision) + f.abs(precision) / 10) - f.log_det(precision)]

    return declare


def matrix_completion(rng):
    table, seen = rng.normal(size=(30, 2)) @ rng.normal(size=(2, 30)), rng.random((30, 30)) < 0.5

    def declare(f):
        Z = f.variable((30, 30))
        return [f.sum_squares((Z - table)[seen]) / 2 + f.norm(Z, "nuc")]

    return declare


def predictive_control(rng):
    """Our loop and CVXPY's, over 200 states. Each gives the sum of the objectives."""
    A, B, states = (
        np.linalg.qr(rng.normal(size=(8, 8)))[0],
        rng.normal(size=(8, 3)),
        rng.normal(0, 2, (200, 8)),
    )

    def declare(f, first):
        X, U = f.variable((8, 21)), f.variable((3, 20), bounds=(-1, 1))
        return f.sum_squares(X) + f.sum_squares(U) / 10, X[:, 0] == first, X[:, 1:] == A @ X[:, :-1] + B @ U

    def ours(solver):
        model, total = twins.ours(lambda f: declare(f, f.param(states[0]))), 0.0
        for state in states:
            model.p0.set_value(state)
            total += pm.solve(model, solver).objective
        return total

    def theirs():
        first = cp.Parameter(8, value=states[0])
        problem = twins.theirs(lambda f: declare(f, first))
        total = problem.value
        for first.value in states[1:]:
            total += problem.solve(cp.CLARABEL)
        return total

    return ours, theirs


MODELS = (
    poisson_elastic_net,
    multitask_lasso,
    trend_filter,
    isotropic_total_variation,
    cox,
    cox_as_a_chain,
    slope,
    square_root_lasso,
    lasso_in_a_ball,
    basis_pursuit_denoising,
    concomitant_lasso,
    regression_with_the_power_one_and_a_half,
    distributionally_robust_logistic,
    entropic_transport,
    markowitz,
    largest_box,
    predictive_control,
    metric_learning,
    graphical_lasso,
    matrix_completion,
)
