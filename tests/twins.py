"""Declare a model once, for us and for CVXPY.

A model is a function of a language ``f``. It makes its variables with ``f.variable``, and returns what to
minimise, followed by its constraints.
"""

from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pyomo.environ as pyo

import pu_models as pm

# Each function by our name, with CVXPY's spelling of it.
FUNCTIONS = {
    "abs": (abs, cp.abs),
    "block": (np.block, cp.bmat),
    "cumsum": (np.cumsum, cp.cumsum),
    "diag": (np.diag, cp.diag),
    "diff": (pm.diff, cp.diff),
    "dotsort": (pm.dotsort, cp.dotsort),
    "entropy": (pm.entropy, cp.entr),
    "exp": (pm.exp, cp.exp),
    "geo_mean": (pm.geo_mean, lambda v, weights=None: cp.geo_mean(v, weights)),
    "huber": (pm.huber, lambda v, delta=1: cp.huber(v, delta) / 2),
    "inverse": (lambda v: 1 / v, cp.inv_pos),
    "kl_div": (pm.kl_div, cp.kl_div),
    "lambda_max": (pm.lambda_max, cp.lambda_max),
    "lambda_min": (pm.lambda_min, cp.lambda_min),
    "log": (pm.log, cp.log),
    "log_det": (pm.log_det, cp.log_det),
    "logaddexp": (np.logaddexp, lambda a, b: cp.log_sum_exp(cp.vstack([a, b]), axis=0)),
    "logsumexp": (pm.logsumexp, cp.log_sum_exp),
    "max": (np.max, cp.max),
    "maximum": (pm.maximum, cp.maximum),
    "min": (np.min, cp.min),
    "minimum": (pm.minimum, cp.minimum),
    "norm": (pm.norm, lambda v, p=2, axis=None: cp.norm(v, p, axis)),
    "pos": (pm.pos, cp.pos),
    "quad_form": (lambda P, v: v @ P @ v, lambda P, v: cp.quad_form(v, cp.psd_wrap(P))),
    "quad_over_lin": (lambda v, s: pm.sum_squares(v) / s, cp.quad_over_lin),
    "rel_entr": (pm.rel_entr, cp.rel_entr),
    "running_logsumexp": (
        np.logaddexp.accumulate,
        lambda v: cp.hstack([cp.log_sum_exp(v[: i + 1]) for i in range(v.size)]),
    ),
    "running_max": (np.maximum.accumulate, cp.cummax),
    "softplus": (pm.softplus, cp.logistic),
    "sqrt": (np.sqrt, cp.sqrt),
    "stack": (np.vstack, cp.vstack),
    "sum": (np.sum, cp.sum),
    "sum_largest": (pm.sum_largest, cp.sum_largest),
    "sum_squares": (pm.sum_squares, cp.sum_squares),
    "times": (lambda a, v: a * v, cp.multiply),
    "trace": (np.trace, cp.trace),
}


def ours(declare):
    """The Pyomo model. Its components are x0, x1, …, p0, p1, …, c0, c1, … and ``objective``."""
    m = pyo.ConcreteModel()

    def added(letter, component):
        m.add_component(f"{letter}{len(m.component_map(component.ctype))}", component)
        return component

    def variable(shape=(), bounds=(None, None), symmetric=False):
        made = (
            pyo.Var(bounds=bounds) if shape == () else pm.variables(shape, bounds=bounds, symmetric=symmetric)
        )
        return pm.array(added("x", made))

    def param(values):
        return added(
            "p", pm.ArrayParam(values) if np.ndim(values) else pyo.Param(mutable=True, initialize=values)
        )

    def at_zero(v):
        for x in m.component_data_objects(pyo.Var):
            x.set_value(0, skip_validation=True)
        return np.array([pyo.value(np.sum(v[[i]])) for i in range(len(v))]) if np.ndim(v) else pyo.value(v)

    own = {name: pair[0] for name, pair in FUNCTIONS.items()}
    cost, *rows = declare(SimpleNamespace(variable=variable, param=param, at_zero=at_zero, **own))
    for row in rows:
        added("c", pyo.Constraint(expr=row) if hasattr(row, "args") else pm.VectorConstraint(row))
    m.objective = pm.Objective(expr=cost)
    return m


def theirs(declare):
    """The CVXPY problem, with numbers for the Params, after Clarabel has solved it."""
    limits = []

    def variable(shape=(), bounds=(None, None), symmetric=False):
        x, (lower, upper) = cp.Variable(shape, symmetric=symmetric), bounds
        limits.extend(([] if lower is None else [x >= lower]) + ([] if upper is None else [x <= upper]))
        return x

    def at_zero(v):
        for x in v.variables():
            x.value = np.zeros(x.shape)
        return v.value

    own = {name: pair[1] for name, pair in FUNCTIONS.items()}
    cost, *rows = declare(SimpleNamespace(variable=variable, param=np.asarray, at_zero=at_zero, **own))
    problem = cp.Problem(cp.Minimize(cost), rows + limits)
    problem.solve(cp.CLARABEL)
    return problem
