"""One Gaussian for each label over the rows' features, all with the same covariance."""

import numpy as np
from numpy.typing import NDArray

from ringtrue.agents.labeller import Floats

# The share of the covariance that is replaced by a sphere.
_SHRINKAGE = 0.5


class Gaussians:
    def __init__(self, features: Floats, emphasis: Floats | None = None) -> None:
        """`emphasis` is a column: how many examples each row counts as."""
        self._features = features
        self._emphasis = np.ones((len(features), 1)) if emphasis is None else emphasis
        self._scatter = (features * self._emphasis).T @ features

    def whitened(self, weights: Floats) -> Floats:
        """The features, in coordinates where the covariance within a label is the identity."""
        weights, size = weights * self._emphasis, self._features.shape[1]
        sums = weights.T @ self._features
        between = (sums.T / (weights.sum(axis=0) + 1)) @ sums
        within = (self._scatter - between) / self._emphasis.sum()
        sphere = (np.trace(within) / size + 1e-9) * np.eye(size)
        covariance = (1 - _SHRINKAGE) * within + _SHRINKAGE * sphere
        return self._features @ np.linalg.inv(np.linalg.cholesky(covariance)).T

    def left_out(self, weights: Floats) -> tuple[Floats, Floats]:
        """Each row's `closeness` to each label, and each label's count, without that row."""
        features, weights = self.whitened(weights), weights * self._emphasis
        sums, own = weights.T @ features, np.sum(features**2, axis=1, keepdims=True)
        overlap, counts = features @ sums.T, weights.sum(axis=0) - weights
        lengths = np.sum(sums**2, axis=1) - 2 * weights * overlap + weights**2 * own
        return closeness(overlap - weights * own, lengths, counts), counts


def closeness(overlap: Floats, lengths: Floats, counts: Floats) -> Floats:
    """ln N(x; mean, I) for each label, up to a constant, in nats.

    With S the sum of a label's examples, `overlap` is x·S and `lengths` is |S|². Each label also
    holds one imagined example at the origin, so that an empty one has a mean.
    """
    size = counts + 1
    return overlap / size - lengths / (2 * size**2)


def agreement(first: NDArray[np.intp], second: NDArray[np.intp]) -> float:
    """Cohen's κ of two labellings: 0 for agreement by chance, 1 for agreement on every row."""
    size = max(first.max(), second.max()) + 1
    chance = (
        np.bincount(first, minlength=size) @ np.bincount(second, minlength=size) / len(first) ** 2
    )
    return float((np.mean(first == second) - chance) / (1 - chance)) if chance < 1 else 0.0
