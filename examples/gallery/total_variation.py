r"""
Total variation
===============

Can noise be taken out of handwritten digits without blurring them? A penalty
on the differences between neighbours keeps edges:

.. math::

   \min_U\ \frac{1}{2}\|U - Y\|^2
   + \lambda\sum_{p \sim q}|U_p - U_q|

NumPy's own ``diff`` works on the matrix of variables.
"""

import matplotlib.pyplot as plt
import numpy as np
import pyomo.environ as pyo
from sklearn.datasets import load_digits

import pu_models as pm


def denoising(image, lam):
    m = pyo.ConcreteModel()
    m.U = pm.variables(image.shape)
    U = pm.array(m.U)
    jumps = abs(np.diff(U, axis=0)).sum() + abs(np.diff(U, axis=1)).sum()
    m.objective = pm.Objective(expr=pm.sum_squares(U - image) / 2 + lam * jumps)
    return m


clean = np.hstack(load_digits().images[:4]) / 16
noisy = clean + np.random.default_rng(0).normal(scale=0.3, size=clean.shape)
model = denoising(noisy, lam=0.1)
result = pm.solve(model)

images = {"clean": clean, "noisy": noisy, "denoised": result.value(model.U)}
for place, (name, image) in enumerate(images.items(), start=1):
    print(f"{name}: error {np.std(image - clean):.2f}")
    plt.subplot(3, 1, place, xticks=[], yticks=[], ylabel=name)
    plt.imshow(image, cmap="Greys", vmin=0, vmax=1)
plt.show()
