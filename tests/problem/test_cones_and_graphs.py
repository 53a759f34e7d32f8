"""Projections onto cones, and a user's graph form."""

import numpy as np
import pyomo.environ as pyo
import pytest

import pu_models as pm
from pu_models.problem import cones


def in_exponential(a, b, c, slack):
    with np.errstate(all="ignore"):
        return (b >= -slack) & ((b <= slack) & (a <= slack) | (a - slack <= b * np.log((c + slack) / b)))


def in_power(a, b, c, slack):
    return (a + slack) ** 0.3 * (b + slack) ** 0.7 >= abs(c) - slack


def in_second_order(t, y, z, slack):
    return np.hypot(y, z) <= t + slack


def in_semidefinite(a, b, c, slack):
    return (a + c >= -slack) & ((a + slack) * (c + slack) >= b**2 / 2)


@pytest.mark.parametrize(
    ("cone", "holds", "from_dual"),
    [
        (cones.SecondOrderCone(), in_second_order, lambda *v: v),
        (cones.SemidefiniteCone(), in_semidefinite, lambda *v: v),
        (cones.ExponentialCone(), in_exponential, lambda a, b, c: (a - b, -a, c)),
        (cones.PowerCone(0.3), in_power, lambda a, b, c: (a / 0.3, b / 0.7, c)),
    ],
)
def test_a_point_splits_into_orthogonal_parts_in_a_cone_and_its_polar(cone, holds, from_dual):
    rng = np.random.default_rng(0)
    v = rng.normal(size=(3000, 3)) * rng.choice([0, 1e-6, 1e-2, 1, 1, 1e3], (3000, 3))
    primal, dual, size = cone.project(v), cone.project_dual(-v), np.abs(v).max(axis=1)
    assert (np.abs(primal - dual - v).max(axis=1) <= 1e-12 * size).all()
    assert (np.abs((primal * dual).sum(axis=1)) <= 1e-10 * size**2).all()
    assert holds(*primal.T, 1e-10 * size).all()
    assert holds(*from_dual(*dual.T), 1e-10 * size).all()


class Squared(pm.Atom):
    """z²/2, with a graph form that is given."""

    def __init__(self, form):
        self.form = form

    def value(self, z):
        return z**2 / 2

    def derivative(self, z):
        return z

    def conjugate(self, s):
        return s**2 / 2

    def graph(self, graph, z):
        return self.form(graph, z)


def through_a_row(graph, z):
    t = graph.variables(len(z))
    graph.nonnegative(2 * t - graph.sum_squares(z))
    return t


def shrunk(form):
    m = pyo.ConcreteModel()
    m.w = pm.variables(2)
    w = pm.vector(m.w)
    m.objective = pm.Objective(expr=pm.sum_squares(w - np.array([3, -6])) + Squared(form)(w).sum())
    return pm.solve(m).value(m.w)


@pytest.mark.parametrize("form", [lambda graph, z: graph.sum_squares(z) / 2, through_a_row])
def test_a_factor_on_a_graphs_squares_is_kept(form):
    assert shrunk(form) == pytest.approx([2, -4], abs=1e-3)


def test_an_exception_in_a_graph_reaches_the_user():
    with pytest.raises(ZeroDivisionError):
        shrunk(lambda graph, z: 1 / 0)
