"""Total variation: take noise out of an image, and keep its edges."""

import numpy as np
import pyomo.environ as pyo
from sklearn.datasets import load_digits

import pu_models as pm


def denoising(image, lam):
    m = pyo.ConcreteModel()
    m.U = pm.variables(image.shape)
    U = pm.matrix(m.U)
    variation = abs(pm.diff(U, axis=0)).sum() + abs(pm.diff(U, axis=1)).sum()
    m.objective = pm.Objective(expr=pm.sum_squares(U - image) / 2 + lam * variation)
    return m


clean = np.hstack(load_digits().images[:4]) / 16
noisy = clean + np.random.default_rng(0).normal(scale=0.3, size=clean.shape)
model = denoising(noisy, lam=0.1)
result = pm.solve(model)
before, after = np.std(noisy - clean), np.std(result.value(model.U) - clean)
print(f"{result.status}: the error fell from {before:.2f} to {after:.2f}")
