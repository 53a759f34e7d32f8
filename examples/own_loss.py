"""A loss of one's own is one object. Any convex loss with a linear ``ℓ(z) − ℓ(−z)`` has a PU model."""

import numpy as np
from sklearn.datasets import load_breast_cancer

import pu_models as pm

# A smooth hinge, (√(1 + z²) − z)/2. Its composite is −z.
hyperbola = pm.SmoothLoss(
    value=lambda z: (np.hypot(1, z) - z) / 2,
    derivative=lambda z: (z / np.hypot(1, z) - 1) / 2,
    curvature=lambda z: np.hypot(1, z) ** -3 / 2,
)

X, benign = load_breast_cancer(return_X_y=True)
X, malignant = (X - X.mean(axis=0)) / X.std(axis=0), benign == 0
labelled = malignant & (np.random.default_rng(0).random(len(X)) < 0.3)
phi = pm.gaussian_basis(X, X[::10], gamma=1 / 30)
data = {"phi_p": phi[labelled], "phi_u": phi[~labelled], "prior": malignant[~labelled].mean(), "lam": 0.01}

model = pm.pu_model(hyperbola, **data)
results = [pm.solve(model, solver) for solver in ("numpy", "highs")]  # HiGHS is given Newton steps.
for result in results:
    accuracy = np.mean((result.value(model.scores(phi[~labelled])) > 0) == malignant[~labelled])
    print(f"{result.solver}: {result.status}, objective {result.objective:.6f}, accuracy {accuracy:.1%}")
assert abs(results[0].objective - results[1].objective) < 1e-6

try:
    pm.pu_model(pm.losses.hinge, **data)
except pm.ModelError as error:
    print(f"The hinge is refused. {error}")
