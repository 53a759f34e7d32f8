"""A smooth program's NumPy callbacks, dressed as the CasADi functions that its Ipopt interface calls."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import casadi
import numpy as np
import scipy.sparse as sp

from pu_models import Answer
from pu_models.backend.clock import Clock
from pu_models.problem import Floats, SmoothProgram, Sparse

from ..adapter import CAPPED

# Ipopt takes a Hessian that is singular but for rounding to be regular, and then steps by 1e16. Damping
# changes the steps, and not the point that they lead to.
_DAMPING = 1e-12
# A run has stalled once a series of line searches has made this many calls for f or c, beyond some each.
# It would go on for thousands of iterations, and a run in other units does better.
_SPARE_TRIALS, _TRIALS_EACH = 500, 10
_PATIENCE = 200  # iterates in a row that an earlier one beats in objective and violation alike
_STATUSES = {
    "Maximum_CpuTime_Exceeded": "limit",
    "Maximum_WallTime_Exceeded": "limit",
    "Maximum_Iterations_Exceeded": CAPPED,
    "Solve_Succeeded": "optimal",
    "Infeasible_Problem_Detected": "infeasible",
    "Diverging_Iterates": "unbounded",
    "User_Requested_Stop": "limit",
}
_QUIET = {
    "print_time": False,
    "show_eval_warnings": False,
    "error_on_fail": False,
    "inputs_check": False,
    "calc_lam_p": False,
    "no_nlp_grad": True,
}


class Pattern:
    """The places of a sparse matrix's entries in CasADi's order, within a matrix of at least its shape."""

    def __init__(self, pattern: Sparse, shape: tuple[int, int]) -> None:
        pattern = sp.csc_array(pattern)
        pattern.resize(shape)
        pattern.sort_indices()
        self.rows = pattern.indices
        self.columns = np.repeat(np.arange(shape[1]), np.diff(pattern.indptr))
        self.sparsity = casadi.Sparsity(*shape, pattern.indptr.tolist(), pattern.indices.tolist())
        self._last: tuple[Sparse, Floats] = (None, np.zeros(0))

    def entries(self, matrix: Sparse) -> Floats:
        """What ``matrix`` has in those places. A constant matrix is read once."""
        if matrix is not self._last[0] and len(self.rows):
            matrix.sum_duplicates()  # lets SciPy search each row by bisection
            self._last = (matrix, np.asarray(matrix[self.rows, self.columns]).ravel())
        return self._last[1]


class _Callback(casadi.Callback):
    """A NumPy function of flat vectors. What it raises is kept, since CasADi would print and drop it."""

    def __init__(
        self,
        function: Callable[..., Sequence[Any]],
        inputs: Sequence[Any],
        outputs: Sequence[Any],
        errors: list[Exception],
    ) -> None:
        casadi.Callback.__init__(self)
        self._function, self._inputs, self._outputs, self._errors = function, inputs, outputs, errors
        self.construct("callback", {})

    def get_n_in(self) -> int:
        return len(self._inputs)

    def get_n_out(self) -> int:
        return len(self._outputs)

    def get_sparsity_in(self, index: int) -> Any:
        return self._inputs[index]

    def get_sparsity_out(self, index: int) -> Any:
        return self._outputs[index]

    def has_eval_buffer(self) -> bool:
        return True

    def eval_buffer(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> int:
        try:
            with np.errstate(all="ignore"):  # outside a function's domain, NaN makes Ipopt step back
                values = self._function(*(np.frombuffer(buffer or b"").copy() for buffer in inputs))
            for buffer, value in zip(outputs, values, strict=True):
                if buffer:
                    np.frombuffer(buffer)[:] = value
        except Exception as error:
            self._errors.append(error)
            for buffer in filter(None, outputs):
                np.frombuffer(buffer)[:] = np.nan
        return 0


class Ipopt:
    """Ipopt on a smooth program.

    Ipopt refuses more equations than free variables, and ignores the objective when there are as many, even
    if the equations repeat each other. Such a program gets spare variables that nothing depends on.
    """

    def __init__(self, program: SmoothProgram, clock: Clock) -> None:
        self._program, self._clock, self._size = program, clock, len(program.lb)
        freedom = int(np.sum(program.lb < program.ub) - np.sum(program.lower == program.upper))
        self._width = width = self._size + max(1 - freedom, 0)
        upper_half = sp.triu(program.hessian_pattern()) + sp.eye_array(self._size)
        self._jacobian = Pattern(program.jacobian_pattern(), (len(program.lower), width))
        self._hessian = Pattern(upper_half, (width, width))
        self._errors: list[Exception] = []

    def solve(self, start: Floats, settings: Mapping[str, Any]) -> Answer:
        """One run from ``start``. An error in a callback is raised here."""
        program, self._trials_left = self._program, _SPARE_TRIALS
        self._objective_now = self._violation_now = 0.0
        self._records, self._idle = np.zeros((0, 2)), 0
        callbacks = self._callbacks()  # CasADi holds no reference to them
        x, functions = casadi.MX.sym("x", self._width), dict(callbacks)
        nlp = {"x": x, "f": functions.pop("f")(x), "g": functions.pop("g")(x)}
        solver = casadi.nlpsol("ipopt", "ipopt", nlp, {**_QUIET, **functions, "ipopt": dict(settings)})
        found = solver(
            x0=self._padded(start, 0),
            lbx=self._padded(program.lb, -1),
            ubx=self._padded(program.ub, 1),
            lbg=program.lower,
            ubg=program.upper,
        )
        if self._errors:
            raise self._errors[0]
        stats = solver.stats()
        word = "Stalled" if self._stalled else stats["return_status"]
        return Answer(
            status=_STATUSES.get(word, "inaccurate"),
            x=found["x"].full()[: self._size, 0],
            row_duals=-found["lam_g"].full().ravel(),
            iterations=stats["iter_count"] if "iterations" in stats else 0,
            message=f"Ipopt: {word.replace('_', ' ').lower()}.",
        )

    def _callbacks(self) -> dict[str, _Callback]:
        dense = casadi.Sparsity.dense
        x, rows = dense(self._width, 1), dense(len(self._program.lower), 1)
        scalar, nothing = dense(1, 1), casadi.Sparsity(0, 0)
        signatures: dict[str, tuple[Callable[..., Sequence[Any]], list[Any], list[Any]]] = {
            "f": (self._objective, [x], [scalar]),
            "g": (self._constraints, [x], [rows]),
            "grad_f": (self._gradient, [x, dense(0, 1)], [scalar, x]),
            "jac_g": (self._jacobian_entries, [x, dense(0, 1)], [rows, self._jacobian.sparsity]),
            "hess_lag": (self._hessian_entries, [x, dense(0, 1), scalar, rows], [self._hessian.sparsity]),
            "iteration_callback": (self._stop, [nothing] * casadi.nlpsol_n_out(), [scalar]),
        }
        return {name: _Callback(*signature, self._errors) for name, signature in signatures.items()}

    def _padded(self, values: Floats, spare: float) -> Floats:
        return np.concatenate([values, np.full(self._width - self._size, spare)])

    def _objective(self, x: Floats) -> list[float]:
        self._trials_left -= 1
        self._objective_now = self._program.objective(x[: self._size])
        return [self._objective_now]

    def _constraints(self, x: Floats) -> list[Floats]:
        self._trials_left -= 1
        program = self._program
        bodies = program.constraints(x[: self._size])
        self._violation_now = np.maximum(program.lower - bodies, bodies - program.upper).max(initial=0)
        return [bodies]

    def _gradient(self, x: Floats, _: Floats) -> list[Any]:
        gradient = self._program.gradient(x[: self._size])
        return [0.0, self._padded(gradient, 0)]  # Ipopt takes values from the other callbacks

    def _jacobian_entries(self, x: Floats, _: Floats) -> list[Any]:
        return [0.0, self._jacobian.entries(self._program.jacobian(x[: self._size]))]

    def _hessian_entries(self, x: Floats, _: Floats, weight: Floats, multipliers: Floats) -> list[Floats]:
        pattern = self._hessian
        entries = pattern.entries(self._program.hessian(x[: self._size], -multipliers, weight[0])).copy()
        diagonal = pattern.rows == pattern.columns
        entries[diagonal] += _DAMPING * (1 + np.abs(entries[diagonal]))
        return [entries]

    def _stop(self, *_: Floats) -> list[bool]:
        self._trials_left = min(self._trials_left + _TRIALS_EACH, _SPARE_TRIALS)
        now = np.array([self._objective_now, self._violation_now])  # The last trial is the one accepted.
        if (self._records <= now + 1e-8 * np.abs(now)).all(axis=1).any() or not np.isfinite(now).all():
            self._idle += 1
        else:
            self._records, self._idle = np.vstack([self._records, now]), 0
        return [self._clock.expired or bool(self._errors) or self._stalled]

    @property
    def _stalled(self) -> bool:
        return self._trials_left < 0 or self._idle > _PATIENCE
