"""Ten further models, on which the choice of a backend was tuned."""

import numpy as np
import scipy.sparse as sp

from .tuned import regression


def growth_optimal_portfolio(rng):
    gains = np.exp(rng.normal(0.002, 0.05, (3000, 100)))

    def declare(f):
        w = f.variable(100, bounds=(0, None))
        return -f.sum(f.log(gains @ w)) / 30, f.sum(w) == 1

    return declare


def fused_huber_regression(rng):
    X = rng.normal(size=(1000, 300))
    y = X @ np.repeat(rng.normal(size=6), 50) + rng.standard_t(2, 1000)

    def declare(f):
        w = f.variable(300)
        return [f.sum(f.huber(X @ w - y)) / 1000 + f.norm(f.diff(w), 1) / 10 + f.norm(w, 1) / 100]

    return declare


def d_optimal_design(rng):
    trials = rng.normal(size=(400, 15))

    def declare(f):
        shares = f.variable(400, bounds=(0, None))
        return -f.log_det(trials.T @ f.diag(shares) @ trials), f.sum(shares) == 1

    return declare


def nearest_correlation_matrix(rng):
    noisy = np.corrcoef(rng.normal(size=(50, 30))) + rng.normal(0, 0.1, (50, 50))

    def declare(f):
        C = f.variable((50, 50), symmetric=True)
        return f.sum_squares(C - noisy), f.diag(C) == 1, C >> 0

    return declare


def robust_pca(rng):
    table = rng.normal(size=(30, 2)) @ rng.normal(size=(2, 30)) + 5 * (rng.random((30, 30)) < 0.1)

    def declare(f):
        low_rank = f.variable((30, 30))
        return [f.norm(low_rank, "nuc") + f.sum(f.abs(table - low_rank)) / np.sqrt(30)]

    return declare


def fisher_market(rng):
    worth, budgets = rng.random((100, 150)), rng.uniform(1, 2, 100)

    def declare(f):
        goods = f.variable(worth.shape, bounds=(0, None))
        return -budgets @ f.log(f.sum(f.times(worth, goods), axis=1)), f.sum(goods, axis=0) <= 1

    return declare


def poisson_deconvolution(rng):
    blur = sp.diags_array(np.hanning(11)[1:-1] / 5, offsets=range(-4, 5), shape=(5000, 5000))
    counts = rng.poisson(blur @ np.repeat(rng.uniform(5, 50, 50), 100))

    def declare(f):
        x = f.variable(5000, bounds=(0, None))
        return [f.sum(blur @ x) - counts @ f.log(blur @ x + 0.1) + f.norm(f.diff(x), 1)]

    return declare


def multinomial_group_lasso(rng):
    X = rng.normal(size=(1000, 60))
    chosen = np.eye(5)[np.argmax(X[:, :5] + rng.gumbel(size=(1000, 5)), axis=1)]

    def declare(f):
        W = f.variable((60, 5))
        loss = f.sum(f.logsumexp(X @ W, axis=1)) - f.sum(f.times(X.T @ chosen, W))
        return [loss / 1000 + f.sum(f.norm(W, axis=1)) / 25]

    return declare


def dantzig_selector(rng):
    X, y = regression(rng, 200, 500)

    def declare(f):
        w = f.variable(500)
        return f.norm(w, 1), f.norm(X.T @ X @ w - X.T @ y, np.inf) <= 50

    return declare


def smallest_enclosing_ball(rng):
    points = rng.normal(size=(2000, 30))

    def declare(f):
        centre = f.variable((1, 30))
        return [f.max(f.norm(points - np.ones((2000, 1)) @ centre, axis=1))]

    return declare


MODELS = (
    growth_optimal_portfolio,
    fused_huber_regression,
    d_optimal_design,
    nearest_correlation_matrix,
    robust_pca,
    fisher_market,
    poisson_deconvolution,
    multinomial_group_lasso,
    dantzig_selector,
    smallest_enclosing_ball,
)
