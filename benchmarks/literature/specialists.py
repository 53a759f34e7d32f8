"""Our models beside solvers that are written for just one, and beside themselves on standardised columns."""

import numpy as np

import pu_models as pm
from tests import twins

from .tuned import regression, survival


def _beside(declare, fit):
    """Our run, the specialist's, and our objective at the specialist's point."""

    def value(point):
        model = twins.ours(declare)
        for index, entry in model.x0.items():
            entry.set_value(float(point[index]))
        return model.objective()

    return lambda: pm.solve(twins.ours(declare)).objective, fit, value


def slope(rng):
    from skglm import GeneralizedLinearEstimator, datafits, penalties, solvers

    (X, y), weights = regression(rng, 1000, 2000), np.linspace(0.15, 0.05, 2000)

    def declare(f):
        w = f.variable(2000)
        return [f.sum_squares(X @ w - y) / 2000 + f.dotsort(f.abs(w), weights)]

    solver = solvers.FISTA(max_iter=10_000, tol=1e-7, opt_strategy="fixpoint")
    estimator = GeneralizedLinearEstimator(datafits.Quadratic(), penalties.SLOPE(weights), solver)
    return _beside(declare, lambda: estimator.fit(X, y).coef_)


def square_root_lasso(rng):
    from skglm.experimental import SqrtLasso

    X, y = regression(rng, 1000, 5000)

    def declare(f):
        w = f.variable(5000)
        return [f.norm(X @ w - y) + 3 * f.norm(w, 1)]

    return _beside(declare, lambda: SqrtLasso(3, tol=1e-7, fit_intercept=False).fit(X, y).coef_)


def cox(rng):
    from skglm import CoxEstimator

    X, events = survival(rng, 10_000, 100)
    outcomes = np.column_stack([np.arange(10_000, 0, -1), events])

    def declare(f):
        w = f.variable(100)
        return [events @ (f.running_logsumexp(X @ w) - X @ w) / 10_000 + f.norm(w, 1) / 100]

    return _beside(
        declare, lambda: CoxEstimator(0.01, 1.0, method="breslow", tol=1e-7).fit(X, outcomes).coef_
    )


def graphical_lasso(rng):
    from sklearn.covariance import graphical_lasso

    noise = rng.normal(size=(202, 600))
    covariance, penalties = np.corrcoef(noise[2:] + noise[1:-1] / 2 + noise[:-2] / 4), 0.1 - np.eye(200) / 10

    def declare(f):
        precision = f.variable((200, 200), symmetric=True)
        return [
            f.sum(f.times(covariance, precision) + f.times(penalties, f.abs(precision)))
            - f.log_det(precision)
        ]

    return _beside(declare, lambda: graphical_lasso(covariance, 0.1, tol=1e-4, enet_tol=1e-7)[1])


def _raw(X):
    """Correlated columns away from zero, in units from 1e-2 to 1e4."""
    return (X + X[:, :1] + 2) * np.logspace(-2, 4, X.shape[1])


def _beside_standardised(declare, X):
    def run(columns):
        return lambda: pm.solve(twins.ours(lambda f: declare(f, columns))).objective

    raw = _raw(X)
    return run(raw), run((raw - raw.mean(axis=0)) / raw.std(axis=0)), float


def small_ball_on_raw_columns(rng):
    X, y = regression(rng, 20_000, 30)

    def declare(f, columns):
        w, b = f.variable(30), f.variable()
        return f.sum(f.pos(1 - np.sign(y) * (columns @ w + b))) / len(y), f.norm(w) <= 0.1

    return _beside_standardised(declare, X)


def logistic_constraint_on_raw_columns(rng):
    X, y = regression(rng, 100_000, 30)

    def declare(f, columns):
        w, b = f.variable(30), f.variable()
        missed, alarms = (f.softplus(-side * (columns[side * y > 0] @ w + b)).mean() for side in (1, -1))
        return missed, alarms <= 0.2

    return _beside_standardised(declare, X)


MODELS = (
    slope,
    square_root_lasso,
    cox,
    graphical_lasso,
    small_ball_on_raw_columns,
    logistic_constraint_on_raw_columns,
)
