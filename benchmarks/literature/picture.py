"""The picture on the manual's front page."""

import matplotlib.pyplot as plt
import numpy as np


def draw(times, path):
    """``times`` maps each model's name to our seconds and CVXPY's."""
    names = sorted(times, key=lambda name: times[name][0] / times[name][1])
    (ours, theirs), places = np.transpose([times[name] for name in names]), np.arange(len(names))
    figure, axes = plt.subplots(figsize=(9, 3.6), layout="constrained")
    axes.vlines(places, ours, theirs, color="lightgrey", zorder=0)
    axes.scatter(places, theirs, color="grey", marker="s", s=22, label="CVXPY with Clarabel")
    axes.scatter(places, ours, label="pu-models, certified")
    axes.set_xticks(places, [name.replace("_", " ") for name in names], rotation=50, ha="right", size=8)
    axes.set(yscale="log", ylabel="seconds", xlim=(-1, len(names)))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path, dpi=130)
