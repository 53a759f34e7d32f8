"""A map of a matrix's eigenvalues or singular values, with its derivative (Ding, Sun, Sun and Toh, 2018)."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .arrays import Floats


class Linearised(NamedTuple):
    """A map's ``image`` of a point, and its derivative there: ``product``, and about its ``diagonal``.

    ``product`` takes an array of the point's shape, which may have further axes in front.
    """

    image: Floats
    diagonal: Floats
    product: Callable[[Floats], Floats]


def projected(points: Floats, images: Floats, order: int) -> Floats:
    """The ``images``, but each point itself where that is as near as the error of its decomposition."""
    distances, sizes = (np.abs(each).max(axis=1, keepdims=True) for each in (images - points, points))
    return np.where(distances <= 8 * order * np.finfo(np.float64).eps * sizes, points, images)


def spectral_map(
    factors: tuple[Floats, Floats, Floats],
    images: Floats,
    slopes: Floats,
    coupling: Floats | None = None,
    symmetric: bool = True,
) -> Linearised:
    """``U·diag(σ)·V⊤ → U·diag(images)·V⊤``, where the images' derivative is ``diag(slopes) − vv⊤``.

    Across two of the factors' directions, the derivative is a divided difference of the images.
    """
    left, values, right = factors

    def divided(sign: int) -> Floats:
        rises, runs = (each[:, :, None] + sign * each[:, None] for each in (images, values))
        apart = np.abs(runs) > 1e-12 * np.abs(values).max(axis=1)[:, None, None]
        return np.where(apart, rises / np.where(apart, runs, 1.0), (slopes[:, :, None] + slopes[:, None]) / 2)

    even, own = divided(-1), np.arange(values.shape[1])
    odd = even if symmetric else divided(1)
    ratios, same, opposite = odd[:, own, own], (even + odd) / 2, (even - odd) / 2

    def product(v: Floats) -> Floats:
        inner = (tilted := left.mT @ v) @ right.mT
        change = same / 2 * (inner + inner.mT) if symmetric else same * inner + opposite * inner.mT
        if coupling is not None:
            change[..., own, own] -= coupling * (coupling * inner[..., own, own]).sum(axis=-1, keepdims=True)
        if left.shape[1] > right.shape[2]:  # What the thin factors do not span is only scaled.
            return np.asarray((left @ change + (v @ right.mT - left @ inner) * ratios[:, None]) @ right)
        beyond = ratios[:, :, None] * (tilted - inner @ right) if left.shape[1] < right.shape[2] else 0.0
        return np.asarray(left @ (change @ right + beyond))

    diagonal = left**2 @ same @ right**2
    return Linearised(left * images[:, None] @ right, diagonal, product)
