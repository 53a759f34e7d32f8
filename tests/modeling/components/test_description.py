import numpy as np
import pyomo.environ as pyo

import pu_models as pm


def softmax(rows):
    X, m = np.random.default_rng(0).normal(size=(rows, 4)), pyo.ConcreteModel()
    m.W, m.b, m.xi = pm.variables((4, 3)), pm.variables(3), pm.variables(rows, bounds=(0, 1))
    m.lam, m.Y = pyo.Param(mutable=True, initialize=0.1), pm.ArrayParam(np.ones((rows, 3)))
    W = pm.matrix(m.W)
    S = X @ W + pm.vector(m.b)
    m.ball = pyo.Constraint(expr=pm.norm(pm.vector(m.b)) <= pm.log(m.xi[0]))
    m.each = pyo.Constraint(range(rows), rule=lambda m, i: m.xi[i] >= sum(m.xi.values()) / 2)
    m.objective = pm.Objective(
        expr=pm.logsumexp(S, axis=1).sum() - (m.Y * S).sum() + m.lam * pm.norm(W, axis=1).sum()
    )
    return m


def test_a_model_is_described_by_shapes_whatever_its_size():
    description = pm.describe(softmax(20))
    assert description == pm.describe(softmax(99)).replace("99", "20")
    assert description.splitlines() == [
        "minimise    sum(logsumexp(A[20×4] @ W + b, in groups of 3)) - sum(Y*(A[20×4] @ W + b))"
        " + lam*sum(norm(W, in groups of 3))",
        "subject to  ball:  norm(b) - log(xi[0]) <= 0",
        "            each[20], such as:  (xi[0] + xi[1] + … (20 in all))/2 - xi[0] <= 0",
        "variables   W[4×3]",
        "            b[3]",
        "            0 <= xi[20] <= 1",
        "parameters  lam = 0.1",
        "            Y[20×3]",
    ]
