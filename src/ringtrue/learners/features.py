"""From a model's vectors to a few coordinates that describe how the rows differ."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from ringtrue.agents.labeller import Floats

COMPONENTS = 96
# The axes are fitted on at most this many rows, so that the cost stays linear in the rest.
_ROWS_AT_ONCE = 4096


def principal_components(vectors: Sequence[NDArray[np.floating] | None]) -> Floats:
    """Standardise, project and scale to a mean variance of 1. A missing vector sits at 0."""
    present = [row for row, vector in enumerate(vectors) if vector is not None]
    count = min(COMPONENTS, len(present) - 1, *(np.size(vectors[row]) for row in present[:1]))
    coordinates = np.zeros((len(vectors), max(count, 1)))
    if count < 1:
        return coordinates

    def stacked(rows: list[int]) -> NDArray[np.float32]:
        return np.array([vectors[row] for row in rows], dtype=np.float32)

    sample = stacked(present[:: -(-len(present) // _ROWS_AT_ONCE)])
    mean, spread = sample.mean(axis=0), sample.std(axis=0) + 1e-6
    sample = (sample - mean) / spread
    # The smaller of the two Gram matrices gives the same axes.
    wide = len(sample) < sample.shape[1]
    gram = sample @ sample.T if wide else sample.T @ sample
    _, axes = eigh(gram, subset_by_index=(len(gram) - count, len(gram) - 1))
    if wide:
        axes = sample.T @ axes
        axes /= np.linalg.norm(axes, axis=0) + 1e-12
    for first in range(0, len(present), _ROWS_AT_ONCE):
        rows = present[first : first + _ROWS_AT_ONCE]
        coordinates[rows] = (stacked(rows) - mean) / spread @ axes
    coordinates /= np.sqrt(np.mean(coordinates**2)) + 1e-12
    return coordinates
