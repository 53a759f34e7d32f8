"""Models from the literature at a small size, for `tests.twins`. Each takes a language and random numbers."""

import numpy as np

MODELS = {}


def model(function):
    MODELS[function.__name__] = lambda f: function(f, np.random.default_rng(0))
    return function


def regression(rng, n=40, d=8):
    X = rng.normal(size=(n, d))
    return X, X[:, :3] @ rng.normal(size=3) + rng.normal(size=n)


def covariance(rng, d=5):
    return np.cov(rng.normal(size=(d, 4 * d)))


@model
def poisson_elastic_net(f, rng):
    (X, y), w = regression(rng), f.variable(8)
    risk = f.sum(f.exp(X @ w)) - rng.poisson(np.exp(y / 3)) @ (X @ w)
    return [risk / 40 + 0.02 * f.norm(w, 1) + 0.01 * f.sum_squares(w)]


@model
def multitask_lasso(f, rng):
    """Obozinski, Taskar and Jordan (2006)."""
    (X, y), W = regression(rng), f.variable((8, 3))
    return [f.sum_squares(X @ W - y[:, None] - rng.normal(size=(40, 3))) + 20 * f.sum(f.norm(W, axis=1))]


@model
def trend_filter(f, rng):
    """Kim, Koh, Boyd and Gorinevsky (2009)."""
    x = f.variable(100)
    return [f.sum_squares(x - rng.normal(size=100).cumsum()) + 10 * f.norm(f.diff(x, 2), 1)]


@model
def isotropic_total_variation(f, rng):
    """Rudin, Osher and Fatemi (1992)."""
    U = f.variable((8, 8))
    steps = [(later - U[:-1, :-1]).flatten(order="C") for later in (U[1:, :-1], U[:-1, 1:])]
    return [f.sum_squares(U - rng.random((8, 8))) + 0.2 * f.sum(f.norm(f.stack(steps), axis=0))]


@model
def cox(f, rng):
    """Cox (1972), with the rows from the last death to the first."""
    (X, y), w = regression(rng, 25), f.variable(8)
    scores, events = X[np.argsort(y)] @ w, np.flatnonzero(rng.random(25) < 0.7)
    return [f.sum((f.running_logsumexp(scores) - scores)[events]) + f.norm(w, 1)]


@model
def cox_as_a_chain(f, rng):
    (X, y), w, r = regression(rng, 25), f.variable(8), f.variable(25)
    scores = X[np.argsort(y)] @ w
    return f.sum(r - scores) + f.norm(w, 1), r[0] >= scores[0], r[1:] >= f.logaddexp(r[:-1], scores[1:])


@model
def slope(f, rng):
    """Bogdan and others (2015)."""
    (X, y), w = regression(rng), f.variable(8)
    return [f.sum_squares(X @ w - y) + f.dotsort(f.abs(w), np.linspace(16, 4, 8))]


@model
def square_root_lasso(f, rng):
    """Belloni, Chernozhukov and Wang (2011)."""
    (X, y), w = regression(rng, 20, 40), f.variable(40)
    return [f.norm(X @ w - y) + 2 * f.norm(w, 1)]


@model
def lasso_in_a_ball(f, rng):
    """Tibshirani (1996)."""
    (X, y), w = regression(rng, 20, 40), f.variable(40)
    return f.norm(X @ w - y) ** 2, f.norm(w, 1) <= 1


@model
def basis_pursuit_denoising(f, rng):
    """Chen, Donoho and Saunders (1998)."""
    (X, y), w = regression(rng, 20, 40), f.variable(40)
    return f.norm(w, 1), f.norm(X @ w - y) <= 2


@model
def concomitant_lasso(f, rng):
    """Owen (2007)."""
    (X, y), w, s = regression(rng), f.variable(8), f.variable(bounds=(0.01, None))
    return [f.quad_over_lin(X @ w - y, s) / 80 + s / 2 + 0.1 * f.norm(w, 1)]


@model
def regression_with_the_power_one_and_a_half(f, rng):
    (X, y), w = regression(rng), f.variable(8)
    return [f.sum(f.abs(X @ w - np.r_[0, y[1:]]) ** 1.5)]


@model
def distributionally_robust_logistic(f, rng):
    """Shafieezadeh-Abadeh, Mohajerin Esfahani and Kuhn (2015)."""
    (X, y), w, t = regression(rng), f.variable(8), f.variable()
    z = f.times(np.sign(y), X @ w)
    return t + f.sum(f.maximum(f.softplus(-z), f.softplus(z) - t)), f.norm(w) <= t


@model
def entropic_transport(f, rng):
    """Cuturi (2013)."""
    P = f.variable((6, 6), bounds=(0, None))
    cost = f.sum(f.times(rng.random((6, 6)), P)) - 0.1 * f.sum(f.entropy(P))
    return cost, f.sum(P, axis=0) == 1 / 6, f.sum(P, axis=1) == 1 / 6


@model
def markowitz(f, rng):
    w, F = f.variable(20), rng.normal(size=(3, 20))
    risk = f.sum_squares(F @ w) + rng.random(20) @ w**2
    return rng.normal(size=20) @ w, f.sum(w) == 1, f.norm(w, 1) <= 2, risk <= 0.2


@model
def largest_box(f, rng):
    A, low, high = rng.normal(size=(20, 4)), f.variable(4), f.variable(4)
    return -f.sum(f.log(high - low)), np.maximum(A, 0) @ high + np.minimum(A, 0) @ low <= 1


@model
def predictive_control(f, rng):
    A, B = np.linalg.qr(rng.normal(size=(4, 4)))[0], rng.normal(size=(4, 2))
    X, U = f.variable((4, 11)), f.variable((2, 10), bounds=(-1, 1))
    start = X[:, 0] == f.param(3 * rng.normal(size=4))
    return f.sum_squares(X) + f.sum_squares(U), start, X[:, 1:] == A @ X[:, :-1] + B @ U


@model
def metric_learning(f, rng):
    """Weinberger and Saul (2009)."""
    M, (near, far) = f.variable((4, 4), symmetric=True), rng.normal(size=(2, 30, 4))
    margins = f.sum(f.times(far, far @ M) - f.times(near, near @ M), axis=1)
    return f.sum(f.pos(1 - margins)) + f.trace(M), M >> 0


@model
def graphical_lasso(f, rng):
    """Friedman, Hastie and Tibshirani (2008)."""
    T = f.variable((5, 5), symmetric=True)
    return [f.trace(covariance(rng) @ T) - f.log_det(T) + 0.1 * f.sum(f.abs(T))]


@model
def matrix_completion(f, rng):
    """Mazumder, Hastie and Tibshirani (2010)."""
    Z, table = f.variable((5, 6)), rng.normal(size=(5, 2)) @ rng.normal(size=(2, 6))
    return [f.sum_squares((Z - table)[rng.random((5, 6)) < 0.6]) + f.norm(Z, "nuc")]


@model
def d_optimal_design(f, rng):
    """Vandenberghe, Boyd and Wu (1998)."""
    V, share = rng.normal(size=(12, 4)), f.variable(12, bounds=(0, None))
    return -f.log_det(V.T @ f.diag(share) @ V), f.sum(share) == 1


@model
def e_optimal_design(f, rng):
    V, share = rng.normal(size=(12, 4)), f.variable(12, bounds=(0, None))
    return -f.lambda_min(V.T @ f.diag(share) @ V), f.sum(share) == 1


@model
def nearest_correlation_matrix(f, rng):
    """Higham (2002)."""
    C, A = f.variable((6, 6), symmetric=True), rng.uniform(-1, 1, (6, 6))
    return f.norm(C - A - A.T, "fro"), C >> 0, f.diag(C) == 1


@model
def kernel_learning(f, rng):
    """Lanckriet, Cristianini, Bartlett, El Ghaoui and Jordan (2004), with a hard margin."""
    X, y = regression(rng, 8, 3)
    y, distances = np.sign(y), ((X[:, None] - X) ** 2).sum(axis=2)
    kernels = [X @ X.T, np.exp(-distances), np.exp(-distances / 8)]
    mix, t, shift, slack = f.variable(3), f.variable((1, 1)), f.variable(), f.variable(8, bounds=(0, None))
    K = sum(mix[k] * kernel for k, kernel in enumerate(kernels))
    side = (1 + slack + shift * y)[:, None]
    return f.sum(t), f.block([[f.times(np.outer(y, y), K), side], [side.T, t]]) >> 0, f.trace(K) == 8


@model
def max_cut_relaxation(f, rng):
    """Goemans and Williamson (1995)."""
    Y, W = f.variable((7, 7), symmetric=True), rng.random((7, 7))
    return f.sum(f.times(W, Y)), Y >> 0, f.diag(Y) == 1


@model
def fastest_mixing_chain(f, rng):
    """Boyd, Diaconis and Xiao (2004), on a path."""
    P, far = f.variable((5, 5), (0, None), symmetric=True), np.abs(np.subtract.outer(range(5), range(5))) > 1
    return f.norm(P - 1 / 5, 2), f.sum(P, axis=1) == 1, P[far] == 0


@model
def robust_pca(f, rng):
    """Candès, Li, Ma and Wright (2011)."""
    L, table = f.variable((5, 6)), np.outer(rng.normal(size=5), rng.normal(size=6)) + 5 * np.eye(5, 6)
    return [f.norm(L, "nuc") + 0.4 * f.sum(f.abs(table - L))]


@model
def smallest_ellipsoid(f, rng):
    """Löwner and John's."""
    A, b, points = f.variable((3, 3), symmetric=True), f.variable((1, 3)), rng.normal(size=(15, 3))
    return -f.log_det(A), f.norm(points @ A + np.ones((15, 1)) @ b, axis=1) <= 1


@model
def fisher_market(f, rng):
    """Eisenberg and Gale (1959)."""
    X = f.variable((3, 5), bounds=(0, None))
    return -f.geo_mean(f.sum(f.times(rng.random((3, 5)), X), axis=1), [1, 2, 3]), f.sum(X, axis=0) <= 1


@model
def poisson_deconvolution(f, rng):
    """Shepp and Vardi (1982)."""
    blur, x = rng.random((15, 8)), f.variable(8, bounds=(0, None))
    return [f.sum(f.kl_div(1.0 + rng.poisson(5, 15), blur @ x)) + 0.1 * f.norm(f.diff(x), 1)]


@model
def portfolio_with_market_impact(f, rng):
    """Boyd and others (2017), with costs to the power 3/2."""
    w = f.variable(5)
    cost = f.quad_form(covariance(rng), w) + f.sum(f.abs(w - 0.2) ** 1.5) - rng.random(5) @ w
    return cost, f.sum(w) == 1


@model
def distance_weighted_discrimination(f, rng):
    """Marron, Todd and Ahn (2007)."""
    (X, y), w, slack = regression(rng), f.variable(8), f.variable(40, bounds=(0, None))
    return f.sum(f.inverse(f.times(np.sign(y), X @ w) + slack)) + 5 * f.sum(slack), f.norm(w) <= 1
