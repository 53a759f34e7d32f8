"""A QP model as the matrices that ``quadprog`` and most commercial solvers take."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..modeling.compiler import compile_model
from ..problem import Floats, ModelError, Sparse
from ..reductions.epigraph import Lifting, graph_needs


@dataclass(frozen=True, eq=False)
class StandardForm:
    """``minimise ½γ⊤Hγ + f⊤γ + constant`` subject to ``Lγ ≤ k`` and ``l ≤ γ``."""

    H: Sparse
    f: Floats
    L: Sparse
    k: Floats
    l: Floats  # noqa: E741
    constant: float


def standard_form(model: Any) -> StandardForm:
    """The standard form of a QP model; of its negative, if the model maximises.

    Variables and rows are in their order of declaration, and a ``>=`` row is negated. After them come
    the lower sides of equalities and ranges, and then the variables' upper bounds. A piecewise-linear
    ``sum_loss`` adds its slacks and rows after the declared ones.

    Examples
    --------
    >>> import pu_models as pm
    >>> form = standard_form(pm.quadratic_program([[2]], [1], A=[[3]], lower=[6], ub=[5]))
    >>> form.L.toarray().ravel(), form.k
    (array([-3.,  1.]), array([-6.,  5.]))
    """
    problem = compile_model(model, keep_unused=True, auxiliary=False)[0]
    kinked = [term for term in problem.atoms if not term.loss.smooth and graph_needs(term) is not None]
    problem = Lifting(problem, kinked).problem
    for feature, name in problem.needs.items():
        if feature not in ("rows", "quadratic"):
            raise ModelError(
                f"The model is not a convex QP: '{name}' is an integer, or has a norm or a smooth, concave "
                "or nonlinear term. "
                "Solve it with pm.solve, which reduces it to QPs where that is possible."
            )
    qp = problem.sparse()
    rows, has_upper, has_lower = sp.csr_array(qp.A), np.isfinite(qp.upper), np.isfinite(qp.lower)
    first, second, capped = has_upper | has_lower, has_upper & has_lower, np.isfinite(qp.ub)
    signed = sp.csr_array(sp.diags_array(np.where(has_upper, 1.0, -1.0)) @ rows) if len(first) else rows
    return StandardForm(
        H=sp.csr_array(qp.P),
        f=qp.q,
        L=sp.vstack([signed[first], -rows[second], sp.eye_array(len(capped), format="csr")[capped]], "csr"),
        k=np.concatenate([np.where(has_upper, qp.upper, -qp.lower)[first], -qp.lower[second], qp.ub[capped]]),
        l=qp.lb,
        constant=qp.constant,
    )
