"""Each solver of the qpsolvers package, as a backend under the name that the package gives it."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp

from pu_models import Answer, Backend, BackendError, Options, Problem
from pu_models.backend.clock import Clock
from pu_models.backend.cone_form import ConeForm, narrow_csc
from pu_models.backend.refusals import count_option
from pu_models.problem import Floats, Sparse, require_memory
from pu_models.problem.process_setting import ProcessSetting

from .adapter import CAPPED, Adapter, require_known

_PROXIMAL = 1e-6  # of the data's size: more makes each step better conditioned, and less needs fewer steps
_PROXIMAL_STEPS = 30
_STATUSES = {  # by a pattern in the solver's word
    "dual.infeasible|unbounded.*dual|^unbounded": "unbounded",
    "infeasible": "infeasible",
    "time.limit": "limit",
    "max(imum)?.(number of )?iter|iteration limit": CAPPED,
}


@dataclass(frozen=True)
class Solver:
    """What differs between the solvers. One that has only a ``module`` runs at its own defaults."""

    module: str
    tolerances: tuple[str, ...] = ()  # the options that are set well below `tol`
    time_limit: str | None = None
    max_iterations: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    ending: Callable[[Any], tuple[object, int]] | None = None  # its status and iterations, from `extras`
    names: Callable[[Any], Collection[str]] | None = None  # its options, if it passes over others in silence
    definite: bool = False  # whether it needs a positive definite Hessian


_EPS = ("eps_abs", "eps_rel")
_CVXOPT: dict[str, Any] = {
    "tolerances": ("abstol", "reltol", "feastol"),
    "max_iterations": "maxiters",
    "ending": lambda extras: (extras["status"], extras["iterations"]),
    "names": lambda _: ("abstol", "reltol", "feastol", "maxiters", "refinement", "kktreg"),
}
SOLVERS = {
    "copt": Solver("coptpy", time_limit="TimeLimit"),
    "cvxopt": Solver("cvxopt", **_CVXOPT),
    "daqp": Solver(
        "daqp",
        ("primal_tol",),
        "time_limit",
        "iter_limit",
        {"iter_limit": 100_000, "sing_tol": 1e-14, "zero_tol": 1e-14},
        lambda extras: (extras["status"], extras["iterations"]),
    ),
    "ecos": Solver(
        "ecos",
        ("abstol", "reltol", "feastol"),
        max_iterations="max_iters",
        ending=lambda extras: (extras["infostring"], extras["iter"]),
        definite=True,
    ),
    "gurobi": Solver("gurobipy", ("BarConvTol", "FeasibilityTol", "OptimalityTol"), "TimeLimit"),
    "hpipm": Solver("hpipm_python"),
    "jaxopt_osqp": Solver("jaxopt"),
    "kvxopt": Solver("kvxopt", **_CVXOPT),
    "mosek": Solver("mosek"),
    "nppro": Solver("nppro"),
    "osqp": Solver(
        "osqp",
        _EPS,
        "time_limit",
        "max_iter",
        {"max_iter": 20_000, "raise_error": False},
        lambda extras: (extras["info"].status, extras["info"].iter),
    ),
    "pdhcg": Solver("pdhcg"),
    "piqp": Solver(
        "piqp",
        (*_EPS, "eps_duality_gap_abs", "eps_duality_gap_rel"),
        max_iterations="max_iter",
        ending=lambda extras: (extras["info"].status.name, extras["info"].iter),
        names=lambda piqp: [*dir(piqp.SparseSolver().settings), "backend"],
    ),
    "proxqp": Solver(
        "proxsuite",
        ("eps_abs",),
        max_iterations="max_iter",
        ending=lambda extras: (extras["info"].status.name, extras["info"].iter_ext),
    ),
    "pyqpmad": Solver("pyqpmad", definite=True),
    "qpalm": Solver(
        "qpalm",
        (*_EPS, "eps_prim_inf", "eps_dual_inf"),
        "time_limit",
        "max_iter",
        ending=lambda extras: (extras["info"].status, extras["info"].iter),
        names=lambda qpalm: dir(qpalm.Settings()),
    ),
    "qpax": Solver("qpax"),
    "qpoases": Solver("qpoases", time_limit="time_limit"),
    "qpswift": Solver("qpSWIFT"),
    "qtqp": Solver("qtqp"),
    "quadprog": Solver("quadprog", definite=True),
    "sip": Solver("sip_qp_python"),
}
_DAQP_ENDINGS = {-1: "infeasible", -3: "unbounded", -4: "iteration limit", -7: "time limit"}
_WITHOUT_EXTRA = ("hpipm", "nppro", "pdhcg", "qpoases", "qpswift")  # qpsolvers cannot install these


def backend(name: str) -> type[Backend]:
    """The backend for one of `SOLVERS`."""
    solver = SOLVERS[name]
    advice = f'Install it with pip install "qpsolvers[{name.removesuffix("_osqp")}]".'
    if name in _WITHOUT_EXTRA:
        advice = f"Install qpsolvers with pip, and {solver.module} as the manual of qpsolvers says."
    members = {"name": name, "solver": solver, "modules": (solver.module, "qpsolvers"), "advice": advice}
    members |= {"caps": [solver.max_iterations]} if solver.max_iterations else {"option_names": ()}
    return type(name, (QpsolversBackend,), members)


class QpsolversBackend(Adapter):
    """Minimises ``½x⊤Px + q⊤x`` with ``Gx ≤ h`` and ``Ax = b``. Options go to the solver as they are."""

    solver: ClassVar[Solver]

    def solve(self, problem: Problem, options: Options) -> Answer:
        with _QUIET:
            if self.name not in import_module("qpsolvers").available_solvers:
                raise BackendError(f"qpsolvers cannot load '{self.name}'. Upgrade it and {self.modules[0]}.")
            return super().solve(problem, options)

    def run(self, problem: Problem, native: dict[str, Any], clock: Clock) -> Answer:
        from qpsolvers.exceptions import QPError

        qp, solver, options = problem.conic(), self.solver, clock.options
        form, start = ConeForm.of(qp), None if options.start is None else np.array(options.start.x)
        settings = dict.fromkeys(solver.tolerances, max(options.tol / 1000, 1e-9)) | solver.settings | native
        if (cap := solver.max_iterations or "") and "max_iterations" in options.extra:
            settings[cap] = count_option(options, self.name, "max_iterations", 1, least=1)
        if own := settings.get(solver.time_limit or ""):
            clock = Clock(replace(options, time_limit=clock.sooner(own)))
        try:
            found = self._minimise(qp.P, qp.q, form, start, settings, clock)
        except QPError as error:  # There may be no optimum, which the core can then prove.
            return Answer(status="failed", message=f"{self.name}: {error}.")

        word, iterations = self.solver.ending(found.extras) if self.solver.ending else ("", 0)
        word = str(word or ("solved" if found.found else "no solution"))
        if word == "interrupted":  # OSQP catches Ctrl-C itself.
            raise KeyboardInterrupt
        status = next((s for pattern, s in _STATUSES.items() if re.search(pattern, word.lower())), None)
        if found.found:
            status = "optimal"
        elif clock.expired:
            status = "limit"
        elif iterations >= settings.get(cap, math.inf):
            status = CAPPED
        ending: dict[str, Any] = {"iterations": iterations, "message": f"{self.name}: {word}."}
        if status in ("infeasible", "unbounded") or found.x is None or not np.isfinite(found.x).all():
            return Answer(status=status or "failed", **ending)
        prices = np.concatenate([np.zeros(0) if part is None else part for part in (found.y, found.z)])
        y = (prices @ form.picks)[: problem.n_rows]
        return Answer(status=status or "inaccurate", x=found.x, row_duals=y, **ending)

    def set_up_with(self, native: dict[str, Any]) -> None:
        if names := self.solver.names:
            for name in native:
                require_known(name, names(import_module(self.solver.module)))
        one = sp.eye_array(1, format="csr")
        self._run(one, np.ones(1), ConeForm(one, np.ones(1), one, 0, 1), None, native, Clock(Options()))

    def _minimise(self, P: Sparse, q: Floats, form: ConeForm, start: Floats | None, *others: Any) -> Any:
        """A solver that needs a definite Hessian takes proximal steps (Rockafellar, 1976)."""
        if not self.solver.definite:
            return self._run(P, q, form, start, *others)
        pull, x = _PROXIMAL * (abs(P).max() or np.abs(q).max() or 1.0), np.zeros(len(q))
        for _ in range(_PROXIMAL_STEPS):
            found = self._run(P + pull * sp.eye_array(len(q)), q - pull * x, form, start, *others)
            if not found.found or np.allclose(found.x, x, rtol=1e-8, atol=1e-8):
                return found
            x = found.x
        found.found = False
        return found

    def _run(
        self,
        P: Sparse,
        q: Floats,
        form: ConeForm,
        start: Floats | None,
        settings: dict[str, Any],
        clock: Clock,
    ) -> Any:
        import qpsolvers

        sides, equations, dense = form.sides, form.equations, self.name not in qpsolvers.sparse_solvers
        if dense:
            purpose = f"'{self.name}', which works on dense matrices,"
            require_memory(
                32 * len(q) * (len(q) + len(sides)), purpose, "Use a sparse solver, such as 'clarabel'"
            )
        matrices = (P, form.matrix[equations:], form.matrix[:equations])
        P, G, A = (matrix.toarray() if dense else narrow_csc(matrix) for matrix in matrices)
        if (limit := self.solver.time_limit) and clock.options.time_limit is not None:
            settings = settings | {limit: clock.sooner()}
        task = qpsolvers.Problem(P, q, G, sides[equations:], *((A, sides[:equations]) if equations else ()))
        if self.name == "daqp":
            return _by_daqp(qpsolvers.Solution(task), P, q, form, primal_start=start, **settings)
        return qpsolvers.solve_problem(task, self.name, start, clock.options.verbose, **settings)


def _by_daqp(found: Any, P: Floats, q: Floats, form: ConeForm, **settings: Any) -> Any:
    """qpsolvers drops DAQP's reason for stopping, without which a limit looks like a failure."""
    equal = np.arange(len(form.sides)) < form.equations
    lower, senses = np.where(equal, form.sides, -1e30), np.where(equal, 5, 0).astype(np.intc)
    x, _, flag, info = import_module("daqp").solve(
        P, q, form.matrix.toarray(), form.sides, lower, senses, **settings
    )
    found.extras = {"status": _DAQP_ENDINGS.get(flag), "iterations": info["iterations"]}
    found.found, found.x, found.z = flag > 0, x if flag > 0 else None, info["lam"]
    return found


@contextmanager
def _without_warnings() -> Iterator[None]:
    """qpsolvers warns of each ending that is no optimum, and the status says that already."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="qpsolvers|osqp|ecos")
        yield


_QUIET = ProcessSetting(_without_warnings)
