"""Each model of the catalogue beside its formula in NumPy, as the arguments of `assert_matches`."""

from functools import partial

import numpy as np
from hypothesis import strategies as st

import pu_models as pm
from pu_models.verification import strategies
from pu_models.verification.strategies import arrays

LOSSES = {
    "squared": lambda z: (z - 1) ** 2 / 4,
    "logistic": lambda z: np.logaddexp(0, -z),
    "double_hinge": lambda z: np.max([0 * z, (1 - z) / 2, -z], axis=0),
    "steep": lambda z: np.max([0 * z, 1 - 1.5 * z, -3 * z], axis=0),  # κ = 3
    "hinge": lambda z: np.maximum(0, 1 - z) / 2,
    "ramp": lambda z: np.clip(1 - z, 0, 2) / 2,
}
STEEP = pm.PiecewiseLinear([0, -1.5, -3], [0, 1, 0])
SMALL = {"max_rows": 8, "max_columns": 4}
SCALE = np.array([1.0, 2.0, 0.5, 3.0])


def mean_loss(loss, phi, weights, sign, alpha, b):
    return np.average(LOSSES[loss](sign * (phi @ alpha + b)), weights=weights)


def pu_parts(loss, data, *point):
    """The penalty, then π·mean_P ℓ(g), π·mean_P ℓ(−g) and mean_U ℓ(−g)."""
    positives = (data.prior * mean_loss(loss, data.phi_p, data.weights_p, sign, *point) for sign in (1, -1))
    penalty = data.lam / 2 * np.sum((SCALE[: len(point[0])] * point[0]) ** 2)
    return penalty, *positives, mean_loss(loss, data.phi_u, data.weights_u, -1, *point)


def pu(loss, data, nonnegative=False):
    def formula(*point):
        penalty, right, wrong, unlabelled = pu_parts(loss, data, *point)
        return penalty + right + max(unlabelled - wrong, 0 if nonnegative else -np.inf)

    builder = partial(pm.pu_model, STEEP) if loss == "steep" else getattr(pm, f"pu_{loss}")
    model = builder(**vars(data), scale=SCALE[: data.phi_p.shape[1]], nonnegative=nonnegative)
    return model, formula, ["alpha", "b"]


def baseline(loss, data):
    def formula(*point):
        penalty, right, _, unlabelled = pu_parts(loss, data, *point)
        return penalty + 2 * right + unlabelled

    return (
        getattr(pm, f"pu_{loss}")(**vars(data), scale=SCALE[: data.phi_p.shape[1]]),
        formula,
        ["alpha", "b"],
    )


def pnu(loss, data):
    phi_n, weights_n = data.phi_u[::2] / 2, 1.0 + np.arange(len(data.phi_u[::2]))

    def formula(*point):
        penalty, right, wrong, unlabelled = pu_parts(loss, data, *point)
        supervised = right + (1 - data.prior) * mean_loss(loss, phi_n, weights_n, -1, *point)
        return penalty + 0.7 * supervised + 0.3 * (right - wrong + unlabelled)

    settings = {"phi_n": phi_n, "weights_n": weights_n, "mix": 0.3, "scale": SCALE[: phi_n.shape[1]]}
    model = pm.pnu_model(STEEP if loss == "steep" else getattr(pm.losses, loss), **vars(data), **settings)
    return model, formula, ["alpha", "b"]


def weighted(loss, data):
    a, s = -0.25 * (np.arange(1, len(data.y) + 1) % 3), SCALE[: data.phi.shape[1]]

    def formula(alpha, b):
        z = data.y * (data.phi @ alpha + b)
        losses = LOSSES["hinge"](z) - a * (1 + z) if loss == "step" else LOSSES[loss](z)
        return np.mean(data.weights * losses) + data.lam / 2 * np.sum((s * alpha) ** 2)

    builder = partial(pm.ramp_step, a=a) if loss == "step" else getattr(pm, f"weighted_{loss}")
    return builder(**vars(data), scale=s), formula, ["alpha", "b"]


def psvm_primal(data):
    def excess(w):
        return np.abs(data.K.T @ (data.X @ w - data.y)) - (data.epsilon or 0)

    def formula(w):
        return np.sum((data.X @ w) ** 2) / 2 + (data.C or 0) * np.maximum(excess(w), 0).sum()

    def feasible(w):
        size = np.abs(data.K.T) @ (np.abs(data.X) @ (1 + np.abs(w)) + np.abs(data.y))
        return data.C is not None or np.all(excess(w) <= 1e-9 * size)

    if data.epsilon is None:
        return pm.psvm_primal(data.X, data.Z, data.y, C=data.C), formula, "w"
    model = pm.psvm_selection_primal(data.X, data.Z, data.y, epsilon=data.epsilon, C=data.C)
    return model, formula, "w", feasible


def psvm_dual(data):
    def fit(alpha):
        return np.sum((data.K @ alpha) ** 2) / 2 - data.y @ data.K @ alpha

    if data.epsilon is None:
        return pm.psvm_dual(data.K, data.y, C=data.C), fit, "alpha", lambda alpha: np.abs(alpha) <= data.C
    return (
        pm.psvm_selection_dual(data.K, data.y, epsilon=data.epsilon, C=data.C),
        lambda plus, minus: fit(plus - minus) + data.epsilon * np.sum(plus + minus),
        ["alpha_plus", "alpha_minus"],
        lambda *both: np.min(both) >= 0 and np.max(both) <= (data.C or np.inf),
    )


def psvm_in_normal_form(data):
    K, y = np.c_[np.r_[data.K[:, 0], data.K.max() + 1], np.arange(len(data.y) + 1)], np.r_[data.y, 1]

    def formula(alpha):
        fitted = (K - K.mean(axis=0)) / K.std(axis=0) @ alpha
        return np.sum((fitted - y + y.mean()) ** 2) / 2 - len(y) * y.var() / 2

    normal = pm.psvm_normalize(K, y)
    return pm.psvm_dual(normal.K, normal.y, C=1), formula, "alpha", lambda alpha: np.abs(alpha) <= 1


def warm_start(centred, data):
    b0 = 0.5 if data.intercept and len(data.y) % 2 else None

    def formula(w, b=0.0):
        w = data.w0 + w / data.scale if centred else w
        e = np.maximum(0, 1 - data.y * (data.X @ w + b))
        distance = np.sum((data.scale * (w - data.w0)) ** 2) + (0 if b0 is None else (b - b0) ** 2)
        if data.loss == "hinge":
            return data.lam * distance + data.weights @ e
        return (data.lam * distance + data.weights @ e**2) / 2

    model = pm.warm_start_svm(**vars(data), b0=b0)
    variables = ["v" if centred else "w", *["b"] * data.intercept]
    return pm.warm_start_transform(model).model if centred else model, formula, variables


def quadratic_program(X):
    P, q, A = X.T @ X, X.sum(axis=0), X[:2]
    reach = np.abs(A).sum(axis=1)
    model = pm.quadratic_program(P, q, A=A, lower=-reach / 2, upper=reach / 4, lb=-1, ub=2, constant=3)
    return (
        model,
        lambda x: x @ P @ x / 2 + q @ x + 3,
        "x",
        lambda x: np.all((-reach / 2 <= A @ x) & (A @ x <= reach / 4)) and np.all((x >= -1) & (x <= 2)),
    )


PU, HINGE, PSVM = strategies.pu_data(**SMALL), strategies.hinge_data(**SMALL), strategies.psvm_data(**SMALL)
UNBIASED = ["squared", "logistic", "double_hinge", "steep"]
# For each model, a strategy for its data, and what makes the arguments of `assert_matches` from that.
CATALOGUE = {
    **{f"pu {loss}": (PU, partial(pu, loss)) for loss in UNBIASED},
    **{f"non-negative {loss}": (PU, partial(pu, loss, nonnegative=True)) for loss in UNBIASED},
    **{f"pnu {loss}": (PU, partial(pnu, loss)) for loss in UNBIASED},
    **{f"pu {loss}": (PU, partial(baseline, loss)) for loss in ["hinge", "ramp"]},
    **{f"weighted {loss}": (HINGE, partial(weighted, loss)) for loss in ["hinge", "ramp", "step"]},
    "psvm primal": (PSVM.filter(lambda data: data.epsilon is None), psvm_primal),
    "psvm dual": (PSVM.filter(lambda data: data.epsilon is None), psvm_dual),
    "selection primal": (PSVM.filter(lambda data: data.C is None), psvm_primal),
    "selection dual": (PSVM.filter(lambda data: data.C is None), psvm_dual),
    "selection primal with C": (PSVM.filter(lambda data: data.C and data.epsilon), psvm_primal),
    "selection dual with C": (PSVM.filter(lambda data: data.C and data.epsilon), psvm_dual),
    "psvm in normal form": (PSVM, psvm_in_normal_form),
    "warm start": (strategies.warm_start_data(**SMALL), partial(warm_start, False)),
    "centred warm start": (strategies.warm_start_data(**SMALL), partial(warm_start, True)),
    "quadratic program": (st.integers(1, 4).flatmap(partial(arrays.matrices, 3)), quadratic_program),
}
