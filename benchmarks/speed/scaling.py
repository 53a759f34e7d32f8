"""How the double hinge's time and memory grow with the number of rows."""

from functools import partial
from pathlib import Path

import pu_models as pm

from ..harness import peak_memory
from .measure import Comparison, certified, memory_row, ours
from .workloads import LARGE, MID, pu_model

PLOT = Path(__file__).parents[2] / "docs" / "images" / "scaling.png"
ROWS = (2_000, 5_000, 10_000, MID[0], 50_000, 100_000, LARGE[0])


def scaling():
    times, peaks = {}, {}
    for rows in ROWS:
        build = pu_model(pm.pu_double_hinge, (rows, MID[1]))
        times[rows], peaks[rows] = ours(build), peak_memory(partial(certified, build))
    _plot([run.seconds for run in times.values()], [peak / 1e6 for peak in peaks.values()])
    few, many = MID[0], LARGE[0]
    yield Comparison("ten times the rows", times[many], "DH-mid", times[few]).within(12)
    yield memory_row("ten times the rows", peaks[many], "DH-mid", peaks[few], 12)


def _plot(seconds, megabytes):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.2), layout="constrained")
    figure.suptitle(f"Double hinge on {MID[1]} basis functions, from arrays to a certified answer")
    time, memory = figure.subplots(1, 2)
    time.loglog(ROWS, seconds, "o-", label="measured")
    time.loglog(
        ROWS, [seconds[-1] * rows / ROWS[-1] for rows in ROWS], ":", label="in proportion to the rows"
    )
    memory.loglog(ROWS, megabytes, "o-", label="peak beyond the data")
    memory.loglog(ROWS, [8e-6 * rows * MID[1] for rows in ROWS], ":", label=r"the data, $\Phi_U$")
    for axes, unit in ((time, "seconds"), (memory, "MB")):
        axes.set(xlabel="unlabelled rows", ylabel=unit)
        axes.legend(frameon=False)
    PLOT.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(PLOT, dpi=110)
