"""Solve the Maros-Meszaros problems: ``python -m benchmarks.maros_meszaros FOLDER``.

The folder holds the OSQP authors' ``.mat`` files, and ``optimal_values.csv`` with the columns ``name`` and
``objective``. An answer is right if it is feasible to 1e-6 and within 1e-5 of the published optimum, both
relative. That is computed here from the file's arrays, not by the certificate. The exit status is 1 if
``numpy`` misses a problem, or if any backend is reported optimal on an answer that is not right.
"""

import argparse
import csv
import sys
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.io import loadmat

import pu_models as pm

from .harness import hardware, table, timed

FEASIBLE, NEAR = 1e-6, 1e-5
HEADER = ("backend", "solved", "optimal but wrong", "median time", "total time", "not solved")


class Outcome(NamedTuple):
    """One solve, and whether the benchmark's own test finds its answer right."""

    name: str
    status: str
    right: bool
    seconds: float


def load(path):
    """The arguments of `pm.quadratic_program`. The last n rows in a file are the variables' bounds."""
    file = loadmat(path)
    q, lower, upper = (file[key].astype(float).ravel() for key in "qlu")
    lower[lower <= -1e20], upper[upper >= 1e20] = -np.inf, np.inf
    m = len(lower) - len(q)
    return {
        "P": sp.csr_array(file["P"], dtype=float),
        "q": q,
        "constant": float(file["r"].item()),
        "A": sp.csr_array(file["A"], dtype=float)[:m],
        "lower": lower[:m],
        "upper": upper[:m],
        "lb": lower[m:],
        "ub": upper[m:],
    }


def is_right(qp, x, optimum):
    """Whether ``x`` is feasible, relative to each row's terms, and has the published objective."""
    values = np.concatenate([qp["A"] @ x, x])
    sizes = 1 + np.concatenate([abs(qp["A"]) @ np.abs(x), np.abs(x)])
    below, above = np.append(qp["lower"], qp["lb"]) - values, values - np.append(qp["upper"], qp["ub"])
    objective = qp["constant"] + x @ (qp["q"] + qp["P"] @ x / 2)
    feasible = (np.maximum(below, above) <= FEASIBLE * sizes).all()
    return bool(feasible and abs(objective - optimum) <= NEAR * max(1.0, abs(optimum)))


def attempt(name, qp, optimum, solver, time_limit):
    """Build, solve and certify one problem."""

    def solve():
        model = pm.quadratic_program(**qp)
        return model, pm.solve(model, solver, time_limit=time_limit, strict=False)

    try:
        seconds, (model, result) = timed(solve)
    except pm.ModelError:
        return Outcome(name, "refused", False, 0.0)
    right = result.status == "optimal" and is_right(qp, result.value(model.x), optimum)
    print(f"{solver:8}{name:10}{result.status:12}{result.objective:16.8g}{seconds:8.2f} s", file=sys.stderr)
    return Outcome(name, result.status, right, seconds)


def directly(name, qp, optimum, time_limit):
    """Clarabel at its defaults, with no model and no certificate."""
    import clarabel

    def solve():
        rows = sp.vstack([qp["A"], sp.eye_array(len(qp["q"]))], format="csr")
        lower, upper = np.append(qp["lower"], qp["lb"]), np.append(qp["upper"], qp["ub"])
        equal = lower == upper
        below, above = np.isfinite(lower) & ~equal, np.isfinite(upper) & ~equal
        matrix = sp.csc_matrix(sp.vstack([rows[equal], -rows[below], rows[above]]))
        sides = np.concatenate([lower[equal], -lower[below], upper[above]])
        cones = [clarabel.ZeroConeT(equal.sum()), clarabel.NonnegativeConeT(below.sum() + above.sum())]
        settings = clarabel.DefaultSettings()
        settings.verbose, settings.time_limit = False, time_limit
        return clarabel.DefaultSolver(
            sp.csc_matrix(sp.triu(qp["P"])), qp["q"], matrix, sides, cones, settings
        ).solve()

    seconds, found = timed(solve)
    solved = str(found.status) == "Solved"
    return Outcome(
        name,
        "claimed" if solved else "unsolved",
        solved and is_right(qp, np.array(found.x), optimum),
        seconds,
    )


def summary(solver, outcomes):
    """A backend's row of the table."""
    seconds = [outcome.seconds for outcome in outcomes]
    missed = [f"{outcome.name} ({outcome.status})" for outcome in outcomes if not outcome.right]
    return (
        f"`{solver}`",
        f"{len(outcomes) - len(missed)} of {len(outcomes)}",
        sum(outcome.status in ("optimal", "claimed") and not outcome.right for outcome in outcomes),
        f"{median(seconds):.2g} s",
        f"{sum(seconds):.1f} s",
        ", ".join(missed),
    )


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.maros_meszaros", description=__doc__)
    parser.add_argument("folder", type=Path)
    installed = [name for name in ("numpy", "highs", "ipopt", "clarabel") if name in pm.available_solvers()]
    parser.add_argument(
        "--solvers", nargs="+", default=["auto", *installed], choices=["auto", *pm.available_solvers()]
    )
    parser.add_argument("--time-limit", type=float, default=10.0, help="seconds for each solve (default 10)")
    arguments = parser.parse_args()
    index = arguments.folder / "optimal_values.csv"
    if not index.is_file():
        parser.error(f"there is no {index}. Pass the folder that holds it and the .mat files.")
    with index.open(newline="") as file:
        optima = {row["name"]: float(row["objective"]) for row in csv.DictReader(file)}
    problems = {name: load(arguments.folder / f"{name}.mat") for name in optima}

    results = {
        solver: [
            attempt(name, qp, optima[name], solver, arguments.time_limit) for name, qp in problems.items()
        ]
        for solver in arguments.solvers
    }
    results["Clarabel alone"] = [
        directly(name, qp, optima[name], arguments.time_limit) for name, qp in problems.items()
    ]
    print(table(HEADER, (summary(*item) for item in results.items())))
    print(f"\n{hardware()}")
    misses = [(solver, outcome) for solver in results for outcome in results[solver] if not outcome.right]
    return int(any(solver == "numpy" or outcome.status == "optimal" for solver, outcome in misses))


if __name__ == "__main__":
    sys.exit(main())
