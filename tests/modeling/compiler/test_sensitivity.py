"""The reverse sweeps over the graph, against differences of the compiled problem."""

import numpy as np
import pyomo.environ as pyo
import pytest

import pu_models as pm
from pu_models.modeling.compiler import Solution, compile_model
from pu_models.modeling.compiler.sensitivity import Multipliers, mixed_derivative

A = np.random.default_rng(0).normal(size=(5, 3))


def build():
    m = pyo.ConcreteModel()
    m.p, m.q, m.M = pyo.Param(mutable=True, initialize=0.7), pm.ArrayParam(1 + A[:, 0] ** 2), pm.ArrayParam(A)
    m.x, m.t = pm.variables(3, bounds=(-m.q[:3], 2 * m.p)), pyo.Var(bounds=(m.q[4] - 9, 5))
    x = pm.vector(m.x)
    m.rows = pm.VectorConstraint((-m.q, np.cumsum(m.M @ x) / m.p + m.t, m.q**2))
    m.row = pyo.Constraint(expr=m.q[1] * m.t + m.p * x.sum() == m.p**2)
    risk = m.q @ pm.pos(1 - m.M @ x - m.p * m.t) + pm.logsumexp(m.q * (A @ x))
    ridge = x @ (m.M[:3] + m.M[:3].T + 9 * np.eye(3)) @ x + (m.p * m.t - x[0]) ** 2
    pieces = sum(m.p * pm.norm(x - m.q[i % 5] * i) for i in range(10))
    m.objective = pm.Objective(expr=-(risk + ridge + pieces + m.q[0] * abs(m.t - m.p)), sense=pyo.maximize)
    return m


def by_differences(param, function):
    start = np.array(param.value, dtype=float)
    found = []
    for step in 1e-6 * np.eye(start.size):
        for sign in (1, -1):
            param.set_value((start + sign * step.reshape(start.shape))[()])
            found.append(function())
    param.set_value(start[()])
    return (np.array(found[::2]) - found[1::2]) / 2e-6


@pytest.mark.parametrize("name", ["p", "q", "M"])
def test_the_mixed_derivative_of_the_lagrangian(name):
    m, rng = build(), np.random.default_rng(1)
    problem, layout = compile_model(m)
    (x, dx, z, dz), (y, dy) = rng.normal(size=(4, 4)), rng.normal(size=(2, 6))
    slopes = [np.ravel(term.loss.derivative(term.arguments(x))) for term in problem.terms]
    changes = [rng.normal(size=len(own)) for own in slopes]
    base = problem.terms

    def directional():
        now = compile_model(m)[0]
        total = dx @ (now.linear + now.quadratic @ x)
        for term, old, own, change in zip(now.terms, base, slopes, changes, strict=True):
            if term.loss.smooth:
                total += dx @ term.value_and_gradient(x)[1]
            else:  # w·(f(z₀) + s⊤(z − z₀)), with s moving by its change over the base weight
                weights, moved = (
                    np.repeat(term.weights, term.width),
                    np.ravel(term.arguments(x) - old.arguments(x)),
                )
                total += weights @ (own * term.matrix.matvec(dx) + change * moved)
        bodies = np.concatenate([rows.values(x) for rows in now.rows])
        total -= y @ np.concatenate([rows.values(dx) for rows in now.rows])
        return (
            total
            - dy @ (bodies - np.where(y > 0, now.lower, now.upper))
            + dz @ np.where(z > 0, now.lb, now.ub)
        )

    weights = [term.weights for term in base]
    at = Multipliers(
        x, y, z, weights, [t.weighted(t.grouped(own)) for t, own in zip(base, slopes, strict=True)]
    )
    forces = [term.weighted(term.grouped(own)) for term, own in zip(base, changes, strict=True)]
    found = mixed_derivative(
        layout, m.component(name), at, Multipliers(dx, dy, dz, [0 * w for w in weights], forces), 1e-4
    )
    assert found == pytest.approx(by_differences(m.component(name), directional), rel=1e-5, abs=1e-5)


def test_the_gradient_of_an_expression_in_the_variables_and_in_a_param():
    m, x = build(), np.array([0.3, -0.2, 0.9, 0.4])
    loss = m.objective.expr * pyo.exp(m.t / m.p) + pm.array(m.x)[1] ** 3

    def at(point):
        return Solution(compile_model(m)[1], point, np.zeros(6), np.zeros(4))

    expected = [(at(x + step).value(loss) - at(x - step).value(loss)) / 2e-6 for step in 1e-6 * np.eye(4)]
    assert at(x).gradient(loss) == pytest.approx(expected, rel=1e-5)
    assert at(x).gradient(loss, wrt=m.M) == pytest.approx(
        by_differences(m.M, lambda: at(x).value(loss)), rel=1e-5, abs=1e-5
    )
