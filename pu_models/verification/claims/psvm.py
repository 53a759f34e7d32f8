"""The claims of specs/psvm.md."""

from __future__ import annotations

import warnings
from dataclasses import replace

import numpy as np
from hypothesis import strategies as st
from scipy.optimize import lsq_linear

import pu_models as pm

from ...problem import Floats
from ..search import event
from ..strategies import PSVMData, psvm_data
from .claim import for_all
from .compare import ACCURACY, ROUNDING, assert_at_most, assert_equal, gradient_allowance, norm, radius
from .psvm_reference import Solution, parts, primal_model, solve_dual, solve_primal

DATA = psvm_data()
NORMALIZABLE = DATA.filter(lambda data: np.ptp(data.y) > 0 and np.ptp(data.K, axis=0).any())


@for_all("PS-1", "each of primal and dual solves the other", data=DATA)
def duality(solver: str, data: PSVMData) -> None:
    primal, dual = solve_primal(data, solver), solve_dual(data, solver)
    within = primal.allowance + dual.allowance
    assert_equal("the primal optimum and minus the dual's", primal.primal, -dual.dual, within)
    assert_equal("the dual objective at the multipliers and its optimum", primal.dual, dual.dual, within)
    if data.C is None:
        assert_at_most("|r| at w = Zα, and ε", np.abs(dual.r), data.epsilon or 0, dual.r_allowance)
    else:
        bound_error = gradient_allowance(data.C, primal.primal)
        assert_at_most("|dual(lower) + dual(upper)| and C", np.abs(primal.alpha), data.C, bound_error)
        within += data.C * dual.r_allowance.sum()  # an error in r becomes slack, at the price C
    assert_equal("the primal objective at w = Zα and its optimum", dual.primal, primal.primal, within)


@for_all("PS-8", "the derived duals are the declared ones", data=DATA)
def derived_dual(solver: str, data: PSVMData) -> None:
    declared, derived = solve_dual(data, solver), pm.dualize(primal_model(data))
    result = pm.solve(derived, solver)
    plus, minus = parts(result.value(derived.lower) + result.value(derived.upper))
    found = replace(declared, alpha_plus=plus, alpha_minus=minus)
    within = declared.allowance + found.allowance
    assert_equal("the derived optimum and minus the declared one", result.objective, -declared.dual, within)
    assert_equal("the declared objective at the derived α and its optimum", found.dual, declared.dual, within)


def _pair(data: PSVMData, solver: str) -> tuple[Solution, float]:
    """The primal's ``(w, ξ)`` with the dual's ``α``, and the error allowed in the gap between them."""
    primal, dual = solve_primal(data, solver), solve_dual(data, solver)
    pair = replace(primal, alpha_plus=dual.alpha_plus, alpha_minus=dual.alpha_minus)
    if not data.epsilon:  # only the difference of α⁺ and α⁻ is determined
        plus, minus = parts(pair.alpha)
        pair = replace(pair, alpha_plus=plus, alpha_minus=minus)
    return pair, primal.allowance + dual.allowance


@for_all("PS-2", "complementarity", data=DATA)
def complementarity(solver: str, data: PSVMData) -> None:
    # The gap is the sum of all these products and ½‖Xw − Kα‖², so it bounds each one.
    pair, within = _pair(data, solver)
    epsilon = data.epsilon or 0
    assert_equal("α⁺∘(r + ε + ξ⁺)", pair.alpha_plus * (pair.r + epsilon + pair.xi_plus), 0, within)
    assert_equal("α⁻∘(r − ε − ξ⁻)", pair.alpha_minus * (pair.r - epsilon - pair.xi_minus), 0, within)
    if data.C is not None:
        assert_equal("ξ⁺∘(C − α⁺)", pair.xi_plus * (data.C - pair.alpha_plus), 0, within)
        assert_equal("ξ⁻∘(C − α⁻)", pair.xi_minus * (data.C - pair.alpha_minus), 0, within)


@for_all("PS-3", "α⁺ and α⁻ are never both positive", data=DATA)
def one_sign(solver: str, data: PSVMData) -> None:
    pair, within = _pair(data, solver)
    # Taking their common part off both would lower the dual objective by this much.
    waste = 2 * (data.epsilon or 0) * np.minimum(pair.alpha_plus, pair.alpha_minus)
    assert_equal("2ε·min(α⁺, α⁻)", waste, 0, within)
    by_sign = pair.alpha_plus * pair.xi_plus + pair.alpha_minus * pair.xi_minus
    assert_equal("|α|∘ξ and α⁺∘ξ⁺ + α⁻∘ξ⁻", np.abs(pair.alpha) * pair.xi, by_sign, within)


@for_all("PS-4", "‖Xw‖² = α⊤K⊤y − |α|⊤ξ − ε‖α‖₁", data=DATA)
def complexity_identity(solver: str, data: PSVMData) -> None:
    for side, found in [("primal", solve_primal(data, solver)), ("dual", solve_dual(data, solver))]:
        right = found.fit - found.slack_term - found.selection_term
        assert_equal(f"its two sides, from the {side}", found.complexity, right, found.allowance)


@for_all(
    "PS-5", "once normalised, K⊤y holds correlations", data=NORMALIZABLE, C=st.sampled_from([1, 0.1, 10])
)
def normalization(solver: str, data: PSVMData, C: float) -> None:
    normal, corr = pm.psvm_normalize(data.K, data.y), correlations(data)
    K, y, rows = normal.K, normal.y, len(data.y)
    raw = np.c_[data.K[:, np.ptp(data.K, axis=0) > 0], data.y]
    within = ROUNDING * rows * np.max(np.abs(raw) / raw.std(axis=0))  # centring cancels this much
    assert_equal("K⊤1", K.sum(axis=0), np.zeros(len(corr)), within)
    assert_equal("diag(K⊤K) and L", (K * K).sum(axis=0), rows, within)
    assert_equal("the centred y", y, data.y - data.y.mean(), ROUNDING * norm(data.y))
    assert_equal("transform(K) and the normalised K", normal.transform(data.K), K, within)
    length = np.sqrt(rows) * norm(y)
    assert_equal("K⊤y and √L·‖y‖·corr", K.T @ y, length * corr, within * norm(y))

    found = solve_dual(PSVMData(K, np.eye(len(corr)), y, C * norm(y), None), solver)
    bound = length * np.abs(found.alpha) @ np.abs(corr)
    within *= norm(y) * np.abs(found.alpha).sum()
    event("α against the sign of its correlation", bound > found.fit + 10 * found.allowance)
    assert_equal("α⊤K⊤y and √L·‖y‖·α⊤corr", found.fit, length * found.alpha @ corr, within)
    assert_at_most("α⊤K⊤y and √L·‖y‖·|α|⊤|corr|", found.fit, bound, within)


def correlations(data: PSVMData) -> Floats:
    """Pearson's correlation of ``y`` with each column of ``K`` that is not constant."""
    return np.asarray(np.corrcoef(data.y, data.K[:, np.ptp(data.K, axis=0) > 0].T)[0, 1:])


@for_all("PS-6", "the duals are bounded least squares and the Lasso", data=DATA)
def least_squares_and_lasso(solver: str, data: PSVMData) -> None:
    K, y, epsilon = data.K, data.y, data.epsilon or 0
    found = solve_dual(data, solver)
    if data.C is not None:
        assert_at_most("|α| and C", np.abs(found.alpha), data.C, ACCURACY * (1 + data.C))
    # Another method's answer is feasible even if it has not converged, so it bounds the optimum.
    peer = np.clip(_peer(data), -(data.C or np.inf), data.C or np.inf)
    peer_objective = (norm(K @ peer - y) ** 2 - norm(y) ** 2) / 2 + epsilon * np.abs(peer).sum()
    event("the peer reached the optimum", peer_objective <= found.dual + found.allowance)
    within = found.allowance + ROUNDING * norm(y) ** 2
    assert_at_most("the optimum and a peer's objective", found.dual, peer_objective, within)

    # From α = 0, moving one αⱼ pays exactly when |Kⱼ⊤y| > ε.
    slope, curvature = np.maximum(0, np.abs(K.T @ y) - epsilon), (K * K).sum(axis=0)
    if slope.any():
        step = np.minimum(slope / np.where(curvature > 0, curvature, 1), data.C or np.inf)
        best_single = np.min(curvature * step**2 / 2 - slope * step)
        assert_at_most("the optimum and that over one αⱼ", found.dual, best_single, found.allowance)
    else:
        event("ε ≥ ‖K⊤y‖∞")
        assert_equal("the optimum and that at α = 0", found.dual, 0, found.allowance)


def _peer(data: PSVMData) -> Floats:
    """``α`` from SciPy's bounded least squares or, with ``ε > 0``, from scikit-learn's Lasso."""
    from sklearn.linear_model import Lasso  # slow to import, and no other claim needs it

    with warnings.catch_warnings(action="ignore"):
        if data.epsilon:
            lasso = Lasso(data.epsilon / len(data.y), fit_intercept=False, tol=1e-10)
            return np.asarray(lasso.fit(data.K, data.y).coef_)
        if data.C is None:
            return np.asarray(np.linalg.lstsq(data.K, data.y, rcond=1e-9)[0])
        return np.asarray(lsq_linear(data.K, data.y, (-data.C, data.C), method="bvls").x)


@for_all("PS-7", "scaling y, C and ε scales Kα", data=DATA, t=st.sampled_from([2.0, 0.5, 3.0, 10.0, 0.1]))
def scaling(solver: str, data: PSVMData, t: float) -> None:
    larger = replace(data, y=t * data.y, C=data.C and t * data.C, epsilon=data.epsilon and t * data.epsilon)
    first, second = solve_dual(data, solver), solve_dual(larger, solver)
    within = t**2 * first.allowance + second.allowance
    assert_equal("t² times the optimum and the scaled one", t**2 * first.dual, second.dual, within)
    # The dual has curvature 1 in Kα.
    within = t * radius(first.allowance, 1) + radius(second.allowance, 1)
    assert_equal("‖tKα − Kα̃‖", norm(data.K @ (t * first.alpha - second.alpha)), 0, within)
