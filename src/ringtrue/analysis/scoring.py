"""Finished answers against gold. An abstention is wrong."""

from collections import Counter
from collections.abc import Sequence


def accuracy(predicted: Sequence[str | None], gold: Sequence[str]) -> float:
    return sum(p == g for p, g in zip(predicted, gold, strict=True)) / len(gold)


def macro_f1(predicted: Sequence[str | None], gold: Sequence[str]) -> float:
    """The mean F1 over the labels that occur in gold."""
    right = Counter(g for p, g in zip(predicted, gold, strict=True) if p == g)
    said, true = Counter(predicted), Counter(gold)
    return sum(2 * right[label] / (said[label] + true[label]) for label in true) / len(true)
