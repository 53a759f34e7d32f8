"""A model that is not in the catalogue: three regression quantiles that may not cross."""

import numpy as np
import pyomo.environ as pyo
from sklearn.datasets import load_diabetes

import pu_models as pm

X, y = load_diabetes(return_X_y=True)
X, levels = X / X.std(axis=0), (0.1, 0.5, 0.9)

model = pyo.ConcreteModel()
model.quantile = pyo.Block(levels)
fits, cost = [], 0
for level, block in model.quantile.items():
    block.w, block.b = pyo.Var(range(X.shape[1])), pyo.Var()
    fits.append(X @ pm.vector(block.w) + block.b)
    pinball = pm.PiecewiseLinear(slopes=[level, level - 1], offsets=[0, 0])
    cost += pm.sum_loss(pinball, y - fits[-1]) + 1e-2 * pm.sum_squares(pm.vector(block.w))
model.objective = pm.Objective(expr=cost)
model.low_below_median = pm.VectorConstraint(fits[0] <= fits[1])
model.median_below_high = pm.VectorConstraint(fits[1] <= fits[2])

result = pm.solve(model)
print(f"{result.status} on {result.solver}, gap {result.certificate.gap:.0e}")
for level, fit in zip(levels, fits, strict=True):
    below = np.mean(y < result.value(fit))
    print(f"the {level:.0%} quantile has {below:.1%} of the rows below it")
    assert abs(below - level) < 0.03
