"""Three backends, one for each view of a problem that the release's docs describe."""

from dataclasses import replace

import numpy as np
import pyomo.environ as pyo
import scipy.sparse as sp
from scipy.optimize import linprog, minimize

import pu_models as pm
from pu_models.problem import DataBlock, DiagonalBlock
from pu_models.verification import check_backend


def solve_lp(cost, A, lower, upper, lb, ub):
    sides = np.r_[-lower, upper]
    finite = np.isfinite(sides)
    found = linprog(cost, sp.vstack([-A, A], format="csr")[finite], sides[finite], bounds=np.c_[lb, ub])
    if found.status != 0:
        return pm.Answer(status={1: "limit", 2: "infeasible", 3: "unbounded"}.get(found.status, "failed"))
    prices = np.zeros(len(sides))
    prices[finite] = found.ineqlin.marginals
    at_lower, at_upper = np.split(prices, 2)
    return pm.Answer(status="optimal", x=found.x, row_duals=at_upper - at_lower, iterations=found.nit)


class Sparse(pm.Backend):
    accepts = frozenset({"rows"})

    def solve(self, problem, options):
        lp = problem.sparse()
        assert (lp.P.count_nonzero(), np.ndim(lp.constant)) == (0, 0)
        return solve_lp(lp.q, lp.A, lp.lower, lp.upper, lp.lb, lp.ub)


class Smooth(pm.Backend):
    accepts = frozenset({"quadratic", "smooth_loss"})
    option_names = frozenset({"method"})

    def solve(self, problem, options):
        nlp = problem.smooth()
        found = minimize(
            nlp.objective,
            np.zeros(len(nlp.lb)) if options.start is None else options.start.x,
            jac=nlp.gradient,
            hess=lambda x: nlp.hessian(x, np.zeros(len(nlp.lower))).toarray(),
            method=options.extra["method"],
            tol=options.tol / 1e3,
        )
        assert nlp.hessian_pattern().shape == (len(found.x),) * 2
        assert nlp.jacobian(found.x).shape == nlp.jacobian_pattern().shape == (0, len(found.x))
        assert len(nlp.constraints(found.x)) == 0
        return pm.Answer(status="optimal", x=found.x, message=found.message)

    @classmethod
    def version(cls):
        return "1.0"

    @classmethod
    def unavailable(cls):
        return None

    @classmethod
    def priority(cls, problem):
        return None


class Structured(pm.Backend):
    """Reads the terms: Newton's method for smooth ones, and its own epigraph for a piecewise-linear one."""

    accepts = frozenset({"rows", "quadratic", "smooth_loss", "piecewise_loss"})

    def solve(self, problem, options):
        if any(isinstance(term.loss, pm.PiecewiseLinear) for term in problem.terms):
            return self.epigraph(problem)
        for rows in problem.rows:
            assert len(rows.lower) == len(rows.upper) == rows.matrix.to_sparse().shape[0]
            kinds = sorted({type(block).__name__ for block in rows.matrix.blocks})
            return pm.Answer(status="failed", message=" ".join(kinds))
        x, history = np.zeros(len(problem.linear)), []
        for _ in range(20):
            value = problem.constant + problem.linear @ x + x @ (problem.quadratic @ x) / 2
            gradient, hessian = problem.linear + problem.quadratic @ x, problem.quadratic.toarray()
            for term in problem.terms:
                assert isinstance(term.loss, pm.SmoothLoss | pm.QuadraticLoss)
                z = term.matrix.matvec(x) + term.offset
                value += term.weights @ term.loss.value(z)
                gradient = gradient + term.matrix.rmatvec(term.weights * term.loss.derivative(z))
                hessian = hessian + term.matrix.gram(term.weights * term.loss.curvature(z))
            x, history = x - np.linalg.solve(hessian, gradient), [*history, value]
        return pm.Answer(status="optimal", x=x, iterations=len(history), history=tuple(history))

    def epigraph(self, problem):
        (term,) = problem.terms
        assert all(isinstance(block, DataBlock | DiagonalBlock) for block in term.matrix.blocks)
        M, lines = term.matrix.to_sparse(), list(zip(term.loss.slopes, term.loss.offsets, strict=True))
        A = sp.vstack([sp.hstack([-slope * M, sp.eye_array(M.shape[0])]) for slope, _ in lines])
        lower = np.concatenate([slope * term.offset + offset for slope, offset in lines])
        free = np.full(M.shape[0], np.inf)
        cost, lb, ub = np.r_[problem.linear, term.weights], np.r_[problem.lb, -free], np.r_[problem.ub, free]
        answer = solve_lp(cost, A, lower, lower + np.inf, lb, ub)
        return replace(answer, x=answer.x[: M.shape[1]], row_duals=None)


def agrees(model, name, **keywords):
    result = pm.solve(model, name, **keywords)
    assert (result.status, result.solver) == ("optimal", name)
    assert np.isclose(result.objective, pm.solve(model, "numpy").objective, atol=1e-6)
    return result


if __name__ == "__main__":
    for backend in (Sparse, Smooth, Structured):
        pm.register_solver(backend.__name__.lower(), backend)
    rng = np.random.default_rng(0)
    phi_p, phi_u = rng.normal(0.5, size=(20, 3)), rng.normal(size=(60, 3))

    for build in (pm.pu_squared, pm.pu_logistic):
        model = build(phi_p, phi_u, prior=0.4, lam=0.1)
        result = agrees(model, "structured")
        agrees(model, "smooth", options={"method": "trust-exact"})
    assert np.isclose(result.history[-1], result.objective)

    m = pyo.ConcreteModel()
    m.w = pyo.Var(range(3), bounds=(0, 1))
    residuals = phi_u @ pm.vector(m.w) - (phi_u @ [3, -2, 4] + rng.normal(size=60))
    m.objective = pm.Objective(expr=pm.sum_loss(pm.PiecewiseLinear([-0.3, 0.7], [0, 0]), residuals))
    agrees(m, "sparse")
    agrees(m, "structured")
    assert pyo.check_optimal_termination(pyo.SolverFactory("pu.sparse").solve(m))

    slacks = pm.weighted_hinge(phi_u, np.sign(phi_u[:, 0]), lam=0.1)
    answer = pm.solve(slacks, "structured", strict=False)
    assert answer.status == "optimal" or "DataBlock DiagonalBlock" in answer.message

    report = check_backend("sparse")
    assert report.passed, report
    assert "unconstrained" in [check.id for check in report.skipped]
