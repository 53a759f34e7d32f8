"""Print the tables: ``python -m benchmarks.literature``. Needs the ``bench`` extra."""

import argparse
from functools import partial

import numpy as np

import pu_models as pm
from tests import twins

from ..harness import best_of, hardware, table, table_row, verdict
from . import further, picture, specialists, tuned, unseen

EACH, MEAN, SPECIALIST, AUTO = 1.3, 0.15, 3, 2  # the targets, as ratios of times
LIMIT = 60  # seconds. A model that is not solved by then has the objective nan, and misses its target.
HEADER = ("model", "ours", "our objective", "theirs", "their objective", "ratio", "")


def _row(model, mine, theirs, target):
    ratio = mine.seconds / theirs.seconds
    met = ratio <= target and not np.isnan(mine.value)
    cells = (f"{run.seconds:.3g} s | {run.value:.9g}" for run in (mine, theirs))
    return [model.__name__.replace("_", " "), *cells, f"{ratio:.3g}", verdict(met)]


def _runs(model):
    """Ours on a solver, and CVXPY's with Clarabel: each from arrays to the objective."""
    made = model(np.random.default_rng(0))
    if isinstance(made, tuple):
        return made

    def ours(solver):
        result = pm.solve(twins.ours(made), solver, time_limit=LIMIT, strict=False)
        return result.objective if result.status == "optimal" else np.nan

    return ours, lambda: twins.theirs(made).value


def _seconds_on(solver, run):
    try:
        found = best_of(partial(run, solver), 1)
        return np.inf if np.isnan(found.value) else found.seconds
    except pm.BackendError:
        return np.inf


def beside_cvxpy(models, repeats, backends):
    print(table(HEADER + ("auto over the best backend",) * backends))
    times = {}
    for model in models:
        ours, theirs = _runs(model)
        mine, peer = best_of(partial(ours, "auto"), repeats), best_of(theirs, repeats)
        row = _row(model, mine, peer, EACH)
        if backends:
            over = mine.seconds / min(_seconds_on(solver, ours) for solver in ("numpy", "clarabel"))
            row.append(f"{over:.2f}, {verdict(over <= AUTO)}")
        times[model.__name__] = (mine.seconds, peer.seconds)
        print(table_row(row), flush=True)
    mean = np.exp(np.mean([np.log(mine / peer) for mine, peer in times.values()]))
    print(f"\nGeometric mean {mean:.3g}, for a target of {MEAN}: {verdict(mean <= MEAN)}\n")
    return times


def beside_specialists(models, repeats, _):
    print(table(HEADER))
    for model in models:
        ours, theirs, value = model(np.random.default_rng(0))
        peer = best_of(theirs, repeats + 1)  # Numba compiles in the first run.
        print(
            table_row(
                _row(model, best_of(ours, repeats), peer._replace(value=value(peer.value)), SPECIALIST)
            ),
            flush=True,
        )


SETS = {
    "tuned": (beside_cvxpy, tuned),
    "further": (beside_cvxpy, further),
    "unseen": (beside_cvxpy, unseen),
    "specialists": (beside_specialists, specialists),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.literature", description=__doc__)
    parser.add_argument("--set", choices=list(SETS), help="only this set")
    parser.add_argument("--model", default="", help="only the models with this in their name")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--backends", action="store_true", help="also time numpy and clarabel by name")
    parser.add_argument("--plot", metavar="PNG", help="draw our times beside CVXPY's")
    asked, times = parser.parse_args(), {}
    for name, (compare, module) in SETS.items():
        if asked.set in (None, name) and (models := [m for m in module.MODELS if asked.model in m.__name__]):
            times |= compare(models, asked.repeats, asked.backends) or {}
    if asked.plot:
        picture.draw(times, asked.plot)
    print(f"\n{hardware('cvxpy', 'clarabel', 'scikit-learn', 'skglm')}")


if __name__ == "__main__":
    main()
