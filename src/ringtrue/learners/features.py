"""From models' vectors to a few coordinates that describe how the rows differ."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from ringtrue.agents.labeller import Floats, Vectors
from ringtrue.core.randomness import rng_for

_COMPONENTS = 96
# The axes are fitted on at most this many rows, so that the cost stays linear in the rest.
_ROWS_AT_ONCE = 4096


def principal_components(views: Sequence[tuple[Vectors, float]]) -> Floats:
    """Standardise the views, give each its share of the variance, join and project them.

    The result has a mean variance of 1. A row that lacks a vector in any view sits at 0.
    """
    total = len(views[0][0])
    present = [row for row in range(total) if all(view[row] is not None for view, _ in views)]
    if len(present) < 2:
        return np.zeros((total, 1))

    def stacked(rows: list[int]) -> NDArray[np.float32]:
        return np.hstack([np.array([view[row] for row in rows], np.float32) for view, _ in views])

    # Not every k-th row, which in a file of alternating labels could all have one.
    sample = stacked(sorted(rng_for(0, "axes").permutation(present)[:_ROWS_AT_ONCE].tolist()))
    sizes = [np.asarray(view[present[0]]).size for view, _ in views]
    shares = np.repeat([share / size for (_, share), size in zip(views, sizes, strict=True)], sizes)
    mean, scale = (
        sample.mean(axis=0),
        np.sqrt(shares, dtype=np.float32) / (sample.std(axis=0) + 1e-6),
    )
    axes = _axes((sample - mean) * scale)
    coordinates = np.zeros((total, axes.shape[1]))
    for first in range(0, len(present), _ROWS_AT_ONCE):
        rows = present[first : first + _ROWS_AT_ONCE]
        coordinates[rows] = (stacked(rows) - mean) * scale @ axes
    coordinates /= np.sqrt(np.mean(coordinates**2)) + 1e-12
    return coordinates


def _axes(sample: NDArray[np.float32]) -> NDArray[np.float32]:
    """The leading axes, from the smaller of the sample's two Gram matrices."""
    wide = len(sample) <= sample.shape[1]
    gram = sample @ sample.T if wide else sample.T @ sample
    count = min(_COMPONENTS, len(sample) - 1, sample.shape[1])
    axes: NDArray[np.float32] = eigh(gram, subset_by_index=(len(gram) - count, len(gram) - 1))[1]
    if wide:
        axes = sample.T @ axes
        axes /= np.linalg.norm(axes, axis=0) + 1e-12
    return axes
