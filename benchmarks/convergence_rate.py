"""Claim PU-8 at a larger size than its check: prints the fitted slopes and draws the plot of the docs."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from pu_models.verification.claims.pu_reference import LOSSES
from pu_models.verification.claims.rate import measure

SIZES, REPEATS = (16, 32, 64, 128, 256, 512, 1024, 2048, 4096), 100
IMAGE = Path(__file__).parents[1] / "docs" / "images" / "convergence-rate.png"


def main() -> None:
    figure, axes = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    print("| loss | slope of the error in `α` | slope of the error in `J` |\n|---|---|---|")
    for loss, marker in zip(LOSSES, "os^", strict=True):
        errors, name = measure(loss, "numpy", SIZES, REPEATS), loss.replace("_", " ")
        for axis, values in zip(axes, (errors.alpha, errors.objective), strict=True):
            axis.loglog(SIZES, values, marker=marker, markersize=4, label=name)
        print("| {} | {:.2f} | {:.2f} |".format(name, *errors.slopes()).replace("-", "−"))
    titles = (r"$\|\hat\alpha - \alpha^*\|$", r"$|\hat J(\hat\alpha) - J(\alpha^*)|$")
    for axis, title in zip(axes, titles, strict=True):
        height = 1.6 * max(line.get_ydata()[0] for line in axis.lines)
        axis.loglog(SIZES, height * np.sqrt(SIZES[0] / np.array(SIZES)), "--", color="grey", label="slope −½")
        axis.set(xlabel="rows, n = n′", ylabel=f"mean of {REPEATS} samples", title=title)
    axes[0].legend(frameon=False)
    figure.savefig(IMAGE, dpi=110)


if __name__ == "__main__":
    main()
