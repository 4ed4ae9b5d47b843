"""How far to trust a labelling, and where a person's time would improve it most."""

from dataclasses import dataclass

import numpy as np

from ringtrue.agents.labeller import Floats
from ringtrue.core.policy import DPolicy
from ringtrue.learners.bayes import BayesLearner
from ringtrue.learners.signal import Witness, signal

_PICKS = 100
# Picks are made among this many of the least sure rows, so that their cost has a bound.
_CANDIDATES = 2000
# A known answer looks wrong when the other rows make another label this many times likelier.
_SUSPECT_ODDS = 3
# With no signal this share of confidence above chance remains, which keeps the rows' order.
_RESIDUE = 0.1


@dataclass(frozen=True)
class Advice:
    """Keys and entries are contexts."""

    confidence: dict[int, float]
    signal: float | None
    worth_labelling: list[int]
    suspect_known: dict[int, str]
    """The label that each looks like, the most doubtful first."""


def advise(learner: BayesLearner, witness: Witness | None, policy: DPolicy) -> Advice:
    chances, free = learner.chances(policy), list(policy)
    own = np.sum(chances * learner.weights_of({**policy, **learner.known}), axis=1)
    support = signal(witness, learner, policy) if witness else None
    kept = 1 if support is None else _RESIDUE + (1 - _RESIDUE) * support
    chance = 1 / len(learner.labels)
    confidence = chance + kept * (own[free] - chance)
    odds = chances.max(axis=1) / (own + 1e-12)
    suspects = sorted(
        (c for c in learner.users_own if odds[c] > _SUSPECT_ODDS), key=lambda c: -odds[c]
    )
    return Advice(
        dict(zip(free, confidence.tolist(), strict=True)),
        support,
        _cover(learner.features, 1 - own, free, learner.users_own),
        {context: learner.labels[chances[context].argmax()] for context in suspects},
    )


def _cover(features: Floats, doubt: Floats, free: list[int], known: list[int]) -> list[int]:
    """Greedily pick the rows that stand for the most doubt that no earlier pick stands for."""
    candidates = np.array(free, dtype=int)[np.argsort(-doubt[free], kind="stable")[:_CANDIDATES]]
    unit = features[[*candidates, *known[:_CANDIDATES]]].astype(np.float32)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True) + 1e-12
    alike = np.maximum(unit @ unit[: len(candidates)].T, 0) ** 2
    alike, covered = alike[: len(candidates)], alike[len(candidates) :].max(axis=0, initial=0)
    weights, picks = doubt[candidates].astype(np.float32), list[int]()
    for _ in range(min(_PICKS, len(candidates))):
        gains = np.maximum(alike - covered, 0) @ weights
        gains[picks] = -1
        picks.append(int(gains.argmax()))
        covered = np.maximum(covered, alike[picks[-1]])
    return [int(candidates[pick]) for pick in picks]
