"""SCS, a first-order method for QPs and cones, which gains from a start."""

from __future__ import annotations

from math import inf, isqrt
from typing import Any

import numpy as np
import scipy.sparse as sp

from pu_models import Answer, Options, Problem
from pu_models.backend.clock import Clock
from pu_models.backend.cone_form import ConeForm, narrow_csc
from pu_models.backend.refusals import count_option
from pu_models.problem import ConicProgram, Indices

from .adapter import CAPPED, Adapter

_KEYS = {"second_order_cone": "q", "semidefinite_cone": "s", "exponential_cone": "ep", "power_cone": "p"}
_STATUSES = {1: "optimal", -1: "unbounded", -2: "infeasible"}
_INTERRUPTED = -5


class ScsBackend(Adapter):
    """Its options are ``max_iterations`` and SCS's own settings."""

    accepts = frozenset({"rows", "quadratic", *_KEYS})
    name, modules, caps = "scs", ("scs",), ("max_iters",)
    advice = 'Install it with pip install "scs>=3.4".'

    def run(self, problem: Problem, native: dict[str, Any], clock: Clock) -> Answer:
        import scs

        program, options = problem.conic(), clock.options
        cones, order = _cones(program)
        form = ConeForm.of(program, order)
        data = {"P": narrow_csc(sp.triu(program.P)), "A": narrow_csc(form.matrix), "b": form.sides}
        settings = {
            **dict.fromkeys(("eps_abs", "eps_rel"), max(options.tol / 1000, 1e-9)),
            "max_iters": count_option(options, "scs", "max_iterations", 20_000, least=1),
            "verbose": options.verbose,
            **native,
        }
        cones |= {"z": form.equations, "l": form.inequalities}
        solver = scs.SCS(data | {"c": program.q}, cones, **settings)
        if (seconds := clock.sooner(native.get("time_limit_secs") or inf)) < inf:
            solver.update(time_limit_secs=seconds)  # now, so that the factorisation counts
        found = solver.solve(**_start(program, form, options))

        info, y = found["info"], (found["y"] @ form.picks)[: problem.n_rows]
        if info["status_val"] == _INTERRUPTED:  # SCS catches Ctrl-C itself.
            raise KeyboardInterrupt
        stopped = CAPPED if "max_iters" in info["status"] else "inaccurate"
        status = _STATUSES.get(info["status_val"], "limit" if "time_limit" in info["status"] else stopped)
        ending = {"status": status, "iterations": info["iter"], "message": f"SCS: {info['status']}."}
        if not (np.isfinite(found["x"]).all() and np.isfinite(y).all()):
            return Answer(dual_ray=y, primal_ray=found["x"], **ending)
        return Answer(x=found["x"], row_duals=y, **ending)

    def set_up_with(self, native: dict[str, Any]) -> None:
        import scs

        data = {"A": sp.csc_matrix([[1.0]]), "b": np.ones(1), "c": np.ones(1)}
        scs.SCS(data, {"z": 1}, **{"verbose": False} | native)


def _cones(program: ConicProgram) -> tuple[dict[str, Any], Indices]:
    """SCS's description of the cones, and their rows: by kind, and each triangle column after column."""
    sizes: dict[str, list[float]] = {key: [] for key in _KEYS.values()}
    order, kinds = [np.zeros(0, np.intp)], list(_KEYS)
    for kind, rows in sorted(program.cones, key=lambda cone: kinds.index(cone[0])):
        places = np.arange(size := rows.stop - rows.start)
        if kind == "semidefinite_cone":
            places = np.lexsort(np.tril_indices(size := isqrt(2 * size)))
        sizes[_KEYS[kind]].append(program.exponents.get(rows.start, size))
        order.append(rows.start + places)
    return {**sizes, "ep": len(sizes["ep"])}, np.concatenate(order)


def _start(program: ConicProgram, form: ConeForm, options: Options) -> dict[str, Any]:
    if options.start is None:
        return {}
    x, y = options.start.x, options.start.row_duals
    prices = form.picks @ np.append(y, program.P @ x + program.q - y @ program.A)
    signed = slice(form.equations, form.equations + form.inequalities)
    prices[signed] = np.maximum(prices[signed], 0)
    return {"x": np.array(x), "y": prices, "s": form.sides - form.matrix @ x}
