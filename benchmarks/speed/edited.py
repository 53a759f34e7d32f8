"""Models that no builder makes, against the interior-point method that they would otherwise need."""

from functools import partial

import pyomo.environ as pyo

import pu_models as pm
from pu_solvers.numpy_qp.interior import InteriorPoint

from ..harness import best_of
from .data import labelled_rows, pu_basis
from .measure import Comparison, ours
from .workloads import MID, pu_model

pm.register_solver("interior", InteriorPoint)


def _monotone(model):
    alpha = pm.vector(model.alpha)
    return pm.VectorConstraint(alpha[1:] >= alpha[:-1])


def _capped_scores(model):
    return pm.VectorConstraint(model.scores(pu_basis(*MID)[1]) <= 1.5)


def _slack_budget(model):
    return pyo.Constraint(expr=pm.total(pm.vector(model.xi)) <= 0.3 * MID[0])


def _pair_of_slacks(model):
    return pyo.Constraint(expr=model.xi[0] + model.xi[1] >= 4)


def _double_hinge_with(constraint):
    model = pu_model(pm.pu_double_hinge, MID)()
    model.added = constraint(model)
    return model


def _quantile_regression(features, y):
    model = pyo.ConcreteModel()
    model.w, model.b = pm.variables(features.shape[1]), pyo.Var()
    model.above, model.below = (pm.variables(len(y), domain=pyo.NonNegativeReals) for _ in range(2))
    above, below = pm.vector(model.above), pm.vector(model.below)
    model.fit = pm.VectorConstraint(features @ pm.vector(model.w) + model.b + above - below == y)
    model.objective = pm.Objective(expr=pm.total(above, 0.9 / len(y)) + pm.total(below, 0.1 / len(y)))
    return model


def edited():
    features, _ = labelled_rows(50_000, 51)
    models = {
        "DH-mid, monotone `alpha`": partial(_double_hinge_with, _monotone),
        "DH-mid, every score capped": partial(_double_hinge_with, _capped_scores),
        "DH-mid, a row over two slacks": partial(_double_hinge_with, _pair_of_slacks),
        "DH-mid, a budget on the slacks": partial(_double_hinge_with, _slack_budget),
        "quantile regression": partial(_quantile_regression, features[:, 1:].copy(), features.sum(axis=1)),
    }
    for name, build in models.items():
        theirs = best_of(lambda build=build: pm.solve(build(), "interior").objective)
        yield Comparison(name, ours(build), "interior point alone", theirs).faster()
