"""Print the Dask table: ``python -m benchmarks.cluster [memory] [speed]``. Needs the ``dask`` extra."""

import resource
import sys
from contextlib import contextmanager
from functools import partial

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

import pu_models as pm

from .harness import best_of, hardware, table, table_row, timed, verdict
from .speed.data import LAM, PRIOR

WIDTH = 200
WORKER_BYTES = 500e6


@contextmanager
def cluster(memory_limit=0):
    """Two worker processes of one thread each, on the loopback address."""
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(memory_limit=memory_limit, **settings) as workers, Client(workers) as client:
        yield client


def points(seed, rows, prior):
    """Rows from two Gaussians in ten dimensions."""
    rng = np.random.default_rng(seed)
    return rng.normal(np.where(rng.random((rows, 1)) < prior, 1.2, -1.2) / np.sqrt(10), size=(rows, 10))


def lazy_bases(rows, chunk_rows):
    """``Φ_P`` with a tenth of the rows, and ``Φ_U``, as recipes for their chunks."""
    centers, bases = points(0, WIDTH, PRIOR), []
    for first, size, prior in ((1, rows // 10, 1.0), (10**6, rows, PRIOR)):
        step = min(chunk_rows, size // 2)
        chunks = (dask.delayed(points)(first + i, step, prior) for i in range(size // step))
        X = da.concatenate([da.from_delayed(chunk, (step, 10), float) for chunk in chunks])
        bases.append(pm.gaussian_basis(X, centers, 1 / 20))
    return bases


def certified(builder, bases):
    return pm.solve(builder(*bases, prior=PRIOR, lam=LAM), "numpy").objective


def memory():
    """It must come first: the peak is that of the whole process, scheduler and libraries included."""
    bases = lazy_bases(2_000_000, 20_000)
    with cluster(WORKER_BYTES):
        run = timed(partial(certified, pm.pu_logistic, bases))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    size = bases[1].nbytes
    name = f"logistic, {size / 1e9:.1f} GB on workers with {2 * WORKER_BYTES / 1e9:g} GB in all"
    result = f"client's peak {peak / 1e6:.0f} MB, {peak / size:.0%} of `Φ_U`"
    yield name, f"{run.seconds:.3g} s", "", "", result, "< 25%", verdict(peak < size / 4)


def speed():
    builders = {"squared": pm.pu_squared, "logistic": pm.pu_logistic, "double hinge": pm.pu_double_hinge}
    bases = lazy_bases(1_000_000, 125_000)
    arrays = dask.compute(*bases)
    local = {name: best_of(partial(certified, builder, arrays)) for name, builder in builders.items()}
    del arrays
    with cluster():
        wait(bases := dask.persist(*bases))
        for name, builder in builders.items():
            here, there = local[name], best_of(partial(certified, builder, bases))
            ratio = there.seconds / here.seconds
            times = f"{there.seconds:.3g} s", f"{here.seconds:.3g} s"
            outcome = f"{ratio:.2f}× the time", "≤ 2", verdict(ratio <= 2)
            yield f"{name}, 1,000,000×{WIDTH}", *times, f"{abs(there.value - here.value):.0e}", *outcome


def main():
    print(table(("workload", "cluster", "in memory", "objectives differ by", "result", "target", "")))
    for workload in (memory, speed):
        if workload.__name__ in sys.argv[1:] or not sys.argv[1:]:
            for row in workload():
                print(table_row(row), flush=True)
    print(f"\n{hardware('dask')}")


if __name__ == "__main__":
    main()
