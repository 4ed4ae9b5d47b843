"""A Bayesian learning system, in which leaving an example out is a subtraction.

The model's corrected scores are the prior for each context. Each label is a Gaussian over the
contexts' features, with one covariance for all, and the labels' shares are learned. The means are
plugged in and not integrated out, so the chain rule holds only roughly.
"""

from collections.abc import Awaitable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax, softmax

from ringtrue.agents.labeller import Floats
from ringtrue.core.policy import Behavior, DPolicy
from ringtrue.learners.closed import ClosedBelief
from ringtrue.learners.features import principal_components

# The share of the covariance that is replaced by a sphere.
_SHRINKAGE = 0.5


class BayesLearner:
    def __init__(
        self,
        labels: Sequence[str],
        prior: Floats,
        vectors: Sequence[NDArray[np.floating] | None],
        known: DPolicy,
    ) -> None:
        """`prior` is contexts by labels, in nats, and NaN where the model abstained."""
        self.labels, self._known = labels, known
        self._active = ~np.isnan(prior[:, :1])
        self.prior = np.nan_to_num(prior)
        self._features = principal_components(vectors)
        self._scatter = self._features.T @ self._features
        index = {label: i for i, label in enumerate(labels)}
        self._held = list(known), np.eye(len(labels))[[index[label] for label in known.values()]]

    def given(self, examples: DPolicy) -> "BayesBelief":
        belief = BayesBelief(self.labels, self.prior, self._fixed_features)
        for context, behavior in {**self._known, **examples}.items():
            belief.learn(context, behavior)
        return belief

    def first_weights(self) -> Floats:
        """Each context's distribution over the labels, before anything is learned."""
        return self._with_known(softmax(2 * self.prior, axis=1))

    def sweep(self, weights: Floats) -> Floats:
        """Each context's distribution, given the weights of all the others."""
        features = self._whitened(weights)
        sums, own = weights.T @ features, np.sum(features**2, axis=1, keepdims=True)
        overlap = features @ sums.T
        lengths = np.sum(sums**2, axis=1) - 2 * weights * overlap + weights**2 * own
        evidence = _evidence(overlap - weights * own, lengths, weights.sum(axis=0) - weights)
        return self._with_known(softmax(self.prior + evidence, axis=1))

    @cached_property
    def _fixed_features(self) -> Floats:
        """Samplers keep one covariance, so that learning an example changes only one mean."""
        return self._whitened(self.first_weights())

    def _whitened(self, weights: Floats) -> Floats:
        """The features, in coordinates where the covariance within a label is the identity."""
        sums, (rows, size) = weights.T @ self._features, self._features.shape
        within = (self._scatter - (sums.T / (weights.sum(axis=0) + 1)) @ sums) / rows
        sphere = (np.trace(within) / size + 1e-9) * np.eye(size)
        covariance = (1 - _SHRINKAGE) * within + _SHRINKAGE * sphere
        return self._features @ np.linalg.inv(np.linalg.cholesky(covariance)).T

    def _with_known(self, weights: Floats) -> Floats:
        weights = weights * self._active
        weights[self._held[0]] = self._held[1]
        return weights


class BayesBelief(ClosedBelief):
    def __init__(self, labels: Sequence[str], prior: Floats, features: Floats) -> None:
        super().__init__(labels)
        self._prior, self._features = prior, features
        self._examples: dict[int, int] = {}
        self._counts, self._sums = np.zeros(len(labels)), np.zeros((len(labels), features.shape[1]))

    def learn(self, context: int, behavior: Behavior) -> None:
        label = self._examples[context] = self.index[behavior]
        self._counts[label] += 1
        self._sums[label] += self._features[context]

    def forget(self, context: int) -> None:
        if (label := self._examples.pop(context, None)) is not None:
            self._counts[label] -= 1
            self._sums[label] -= self._features[context]

    def logprobs(self, targets: Sequence[int]) -> Awaitable[Floats]:
        overlap = self._features[targets] @ self._sums.T
        evidence = _evidence(overlap, np.sum(self._sums**2, axis=1), self._counts)
        return _ready(log_softmax(self._prior[targets] + evidence, axis=1))


def _evidence(overlap: Floats, lengths: Floats, counts: Floats) -> Floats:
    """ln[share · N(x; mean, I)] for each label, up to a constant, in nats.

    With S the sum of a label's examples, `overlap` is x·S and `lengths` is |S|². Each label also
    holds one imagined example at the origin, so that an empty one has a mean and a share.
    """
    size = counts + 1
    return overlap / size - lengths / (2 * size**2) + np.log(size)


async def _ready(logprobs: Floats) -> Floats:
    return logprobs
