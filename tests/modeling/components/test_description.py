import re

import numpy as np
import pyomo.environ as pyo
import pytest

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
    assert description == pm.describe(softmax(99)).replace("99", "20").replace("98", "19")
    assert description.splitlines() == [
        "minimise    sum(logsumexp(A @ W + b, axis=1)) - sum(Y*(A @ W + b)) + lam*sum(norm(W, axis=1))",
        "subject to  ball:  norm(b) <= log(xi[0])",
        "            each[20], such as:  (xi[0] + xi[1] + … (20 in all) + xi[19])/2 <= xi[0]",
        "variables   W[4×3]",
        "            b[3]",
        "            0 <= xi[20] <= 1",
        "parameters  lam = 0.1",
        "            Y[20×3]",
        "data        A[20×4]",
    ]


def described(expression, format="text"):
    m = pyo.ConcreteModel()
    m.w, m.t, m.M = pm.variables(4), pyo.Var(), pm.variables((2, 2), symmetric=True)
    m.objective = pm.Objective(expr=expression(pm.array(m.w), m.t, pm.array(m.M)))
    return pm.describe(m, format, names={"X": X, "y": Y})


X, Y = np.arange(12.0).reshape(3, 4), np.array([1.0, -1, 2])
FORMULAS = {
    "sum(-w) - sum(-(w - 1))": lambda w, t, M: (-w).sum() - (-(w - 1)).sum(),
    "norm(w[:2], 1) + norm(w[::-2] - w[[0, 3]])": lambda w, t, M: (
        pm.norm(w[:2], 1) + pm.norm(w[::-2] - w[[0, 3]])
    ),
    "mean(softplus(-y*(X @ w - t)))": lambda w, t, M: pm.softplus(-Y * (X @ w - t)).mean(),
    "c @ (w @ X.T) + d @ (A @ w)": lambda w, t, M: (Y + 1) @ (w @ X.T) + (Y + 2) @ ((X + 1) @ w),
    "sum(1/(w/2)) - sum(w**0.5) - (t - 1)**2": lambda w, t, M: (
        (1 / (w / 2)).sum() - np.sqrt(w).sum() - (t - 1) ** 2
    ),
    "trace(M.T) - log_det(M) + M[0, 1]": lambda w, t, M: np.trace(M.T) - pm.log_det(M) + M[0, 1],
    "sum(minimum(log(1 + exp(w)), 2)[i])": lambda w, t, M: pm.minimum(np.log(1 + np.exp(w)), 2)[
        np.arange(4) > 1
    ].sum(),
}


@pytest.mark.parametrize("written", FORMULAS)
def test_a_formula_is_shown_as_it_was_written(written):
    assert described(FORMULAS[written]).splitlines()[0] == f"minimise    {written}"


def test_latex_has_the_usual_notation_and_a_notebook_gets_it():
    def lasso(w, t, M):
        return pm.sum_squares(X @ w - Y) / 2 + 1e-5 * pm.norm(w[1:], 1)

    latex = described(lasso, "latex")
    assert latex.splitlines()[1] == (
        r"& \text{minimise} && \frac{\sum\left({\left(X \, w - y\right)}^{2}\right)}{2}"
        r" + 1 \cdot 10^{-5} \, {\left\|{w}_{1:}\right\|_{1}} \\"
    )
    assert described(lasso)._repr_latex_() == f"$${latex}$$"


def test_names_stay_text_in_latex():
    m = softmax(3)
    m.add_component(r"50% \input{x} ^_^ é", pyo.Var(["a&b"]))
    m.odd = pyo.Constraint(expr=list(m.component_data_objects(pyo.Var))[-1] >= 0)
    latex = pm.describe(m, "latex")
    assert not re.search(r"\\input|(?<!\\)%|a&b|[^ -~\n]", latex)
    assert len(re.findall(r"(?<!\\){", latex)) == len(re.findall(r"(?<!\\)}", latex))


def test_an_array_times_a_scalar_shows_its_atom_once():
    m, y = pyo.ConcreteModel(), np.array([1.0, 0, 2])
    m.w = pm.variables(3)
    w = pm.array(m.w)
    m.objective = pm.Objective(expr=(y * (pm.norm(w) / 2) + w).sum() + (pm.norm(w, 1) - y).max())
    shown = pm.describe(m, names={"y": y}).splitlines()[0]
    assert shown == "minimise    sum(y*(norm(w)/2) + w) + max(norm(w, 1) - y)"


def test_an_array_cannot_take_the_name_of_a_variable():
    m = pyo.ConcreteModel()
    m.w = pm.variables(2)
    with pytest.raises(pm.ModelError, match="names has 'w'"):
        pm.describe(m, names={"w": [1, 2]})
