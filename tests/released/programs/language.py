"""The modelling language and its results, as the user docs of commit be2e15f show them."""

import pickle

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import scipy.sparse as sp
from scipy import special

import pu_models as pm
from pu_models.verification import assert_matches, check_atom

rng = np.random.default_rng(0)


def close(left, right, tol=1e-5):
    np.testing.assert_allclose(left, right, rtol=tol, atol=tol)


def refused(function):
    try:
        function()
    except pm.ModelError:
        return True
    return False


class Deadzone(pm.Atom):
    nonnegative = True

    def value(self, z):
        return np.maximum(np.abs(z) - 1, 0)

    def derivative(self, z):
        return np.sign(z) * (np.abs(z) > 1)

    def conjugate(self, s):
        return np.abs(s)

    def graph(self, graph, z):
        t = graph.variables(len(z), lower=0)
        graph.nonnegative(t - z + 1)
        graph.nonnegative(t + z + 1)
        return t


def softmax():
    X = rng.normal(size=(200, 5))
    one_hot = np.eye(3)[np.digitize(X[:, 0] + rng.normal(size=200), [-0.5, 0.5])]
    m = pyo.ConcreteModel()
    m.W, m.b = pm.variables((5, 3)), pm.variables(3)
    m.lam, m.Y = pyo.Param(mutable=True, initialize=25), pm.ArrayParam(one_hot)
    W = pm.matrix(m.W)
    S = X @ W + pm.vector(m.b)
    m.ball = pyo.Constraint(expr=pm.norm(pm.vector(m.b)) <= 1)
    risk = pm.logsumexp(S, axis=1).sum() - (m.Y * S).sum()
    m.objective = pm.Objective(expr=risk + m.lam * pm.norm(W, axis=1).sum())
    first = pm.solve(m)
    assert (first.value(m.W)[1:] == 0).all()
    assert "W[5×3]" in pm.describe(m)
    m.Y.set_value(one_hot[:, ::-1])
    close(pm.solve(pickle.loads(pickle.dumps(m.clone()))).objective, first.objective)
    m.tube = pyo.Constraint(expr=Deadzone()(S).mean() <= 0.001)
    assert pm.solve(m).status == "optimal"
    X[0, 0] += 1
    assert refused(lambda: pm.solve(m))


def atoms():
    m, z, P = pyo.ConcreteModel(), np.array([0.5, 1.0, 3.0]), np.eye(3) + 1
    m.v = pyo.Var(range(3), initialize=dict(enumerate(z)))
    v = pm.vector(m.v)
    for ours, expected in [
        (abs(v - 1) + v**2, abs(z - 1) + z**2),
        (pm.huber(v, delta=1) + pm.pos(v - 1), special.huber(1, z) + np.maximum(z - 1, 0)),
        (pm.softplus(v) + pm.exp(v), np.logaddexp(0, z) + np.exp(z)),
        (pm.log(v) + pm.entropy(v), np.log(z) + special.entr(z)),
        (pm.maximum(v, 1) - pm.minimum(v, 2) + v.max() - v.min(), [3, 2.5, 3.5]),
        (np.hstack([pm.diff(v), v[:1]]) + sp.csr_array(P) @ v, np.r_[np.diff(z), z[0]] + P @ z),
    ]:
        close([pyo.value(entry) for entry in ours], expected)
    close([pyo.value(pm.norm(v, p)) for p in (1, 2, np.inf)], [4.5, 10.25**0.5, 3])
    close(pyo.value(pm.logsumexp(v) + pm.sum_largest(v, 1.5)), special.logsumexp(z) + 3.5)
    close(pyo.value(pm.total(v, z) + pm.sum_squares(v, 2) + pm.quad_form(P, v)), 3 * z @ z + z @ P @ z)
    report = check_atom(pm.SmoothLoss(np.cosh, np.sinh, np.sinh))
    assert [check.id for check in report.failures] == ["curvature"]


def labels():
    m = pyo.ConcreteModel()
    m.x = pyo.Var(["oat", "rye"])
    x, need = pm.vector(m.x), pd.Series({"rye": 7.0, "oat": 2.0})
    m.objective = pm.Objective(expr=pm.sum_squares(x - need))
    close(pm.solve(m).value(m.x), [2, 7])
    assert refused(lambda: x - need.rename({"rye": "corn"}))


def tutorial():
    X = rng.normal(size=(80, 6))
    y = np.sign(X[:, 0] + rng.normal(size=80))
    m = pyo.ConcreteModel()
    m.w, m.b, m.lam = pm.variables(6), pyo.Var(), pyo.Param(mutable=True, initialize=0.1)
    w = pm.vector(m.w)
    losses = pm.pos(1 - y * (X @ w + m.b))
    m.objective = pm.Objective(expr=losses.mean() + m.lam * pm.norm(w, 1))
    m.misses = pyo.Constraint(expr=losses[y == 1].mean() <= 0.1)
    result = pm.solve(m)
    assert result.dual(m.misses) < 0
    for name in ("numpy", "highs", "clarabel"):
        close(pm.solve(m, solver=name).objective, result.objective)
    close(pm.solve_path(m, m.lam, [0.3, 0.1])[1].objective, result.objective)

    def hinge(w, b):
        return np.maximum(0, 1 - y * (X @ w + b))

    assert_matches(
        m,
        lambda w, b: hinge(w, b).mean() + 0.1 * np.abs(w).sum(),
        [m.w, m.b],
        feasible=lambda w, b: hinge(w, b)[y == 1].mean() <= 0.1,
    )
    stock = pm.reformulate(m)
    stock.model.write("hinge.lp", io_options={"symbolic_solver_labels": True})
    assert pyo.check_optimal_termination(pyo.SolverFactory("pu.highs").solve(stock.model))
    stock.restore()
    close(pyo.value(m.objective), result.objective)
    m.total, m.small = pyo.Constraint(expr=w.sum() >= 2), pm.VectorConstraint(w <= 0.05)
    assert "total" in pm.solve(m, strict=False).conflict


def integers():
    m = pyo.ConcreteModel()
    m.take = pyo.Var(range(4), domain=pyo.Binary)
    m.room = pyo.Constraint(expr=np.array([5, 7, 4, 3]) @ pm.vector(m.take) <= 14)
    m.gain = pyo.Objective(expr=np.array([8, 11, 6, 4]) @ pm.vector(m.take), sense=pyo.maximize)
    result = pm.solve(m)
    assert (result.status, result.objective, round(result.objective_bound)) == ("integer_optimal", 21, 21)
    loose = pm.quadratic_program(None, [1, -1], lb=0)
    assert pm.solve(loose, strict=False).ray(loose.x).tolist() == [0, 1]


if __name__ == "__main__":
    for part in (softmax, atoms, labels, tutorial, integers):
        part()
