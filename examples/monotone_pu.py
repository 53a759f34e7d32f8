"""A PU classifier whose score may only rise with its first feature: a built-in model, and one constraint."""

import numpy as np

import pu_models as pm

rng = np.random.default_rng(0)
X = rng.uniform(-2, 2, size=(1500, 2))
positive = X[:, 0] + np.sin(2 * X[:, 1]) / 2 + rng.normal(0, 0.6, len(X)) > 0.3
labelled = positive & (rng.random(len(X)) < 0.1)


def basis(points):
    return pm.gaussian_basis(points, X[:60], gamma=0.3)


model = pm.pu_double_hinge(
    basis(X[labelled]), basis(X[~labelled]), prior=positive[~labelled].mean(), lam=1e-3
)

# Each point of a grid, and its neighbour one step along the first feature.
here = np.array([(a, b) for a in np.linspace(-2, 1.8, 20) for b in np.linspace(-2, 2, 15)])
rise = model.scores(basis(here + np.array([0.2, 0]))) - model.scores(basis(here))

free = pm.solve(model)
model.monotone = pm.VectorConstraint(rise >= 0)
monotone = pm.solve(model)

for name, result in (("free", free), ("monotone", monotone)):
    accuracy = np.mean((result.value(model.scores(basis(X[~labelled]))) > 0) == positive[~labelled])
    print(f"{name:9} steepest fall {-result.value(rise).min():7.4f}   accuracy {accuracy:.1%}")

assert free.value(rise).min() < -0.01
assert monotone.value(rise).min() > -1e-6
