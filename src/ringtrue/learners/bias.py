"""A model's leaning towards some labels, measured without the user's file.

Centring scores on the file's own mean would assume that every label occurs in it, and would split
a file of one class. The probes are balanced by construction: the labels' names as texts, and
texts that the model writes for each label.
"""

from collections.abc import Sequence

import numpy as np

from ringtrue.agents.labeller import Floats, Readings

_EXAMPLES = 32
MANY_LABELS = 16
"""Above this, only so many labels are probed, and each row is scored on a shortlist."""


def probed_labels(labels: Sequence[str]) -> tuple[list[str], list[str]]:
    """The labels whose names are probes, and a label for each text to be written."""
    if len(labels) > MANY_LABELS:
        some = [labels[i * len(labels) // MANY_LABELS] for i in range(MANY_LABELS)]
        return some, some
    return list(labels), [label for label in labels for _ in range(-(-_EXAMPLES // len(labels)))]


def corrected(rows: Readings, names: Readings, examples: Readings) -> Floats | None:
    """The rows' scores less the bias, in units of the examples' spread, centred on each row.

    None when the model's answers to the probes show nothing to measure by.
    """
    if not names.answered.any() or examples.answered.sum() < 2:
        return None
    on_names, on_examples = (
        centred(r.by_wording[r.answered].mean(axis=1)) for r in (names, examples)
    )
    spread = (on_examples - on_examples.mean(axis=0)).std()
    if spread < 1e-3:
        return None
    bias = (on_names.mean(axis=0) + on_examples.mean(axis=0)) / 2
    return centred(floored(rows.by_wording.mean(axis=1) - bias) / spread)


def floored(scores: Floats) -> Floats:
    """A label that was not on a row's shortlist gets the score of the worst that was."""
    unlisted = np.isneginf(scores)
    return np.where(unlisted, np.where(unlisted, np.inf, scores).min(axis=1, keepdims=True), scores)


def centred(scores: Floats) -> Floats:
    means: Floats = scores.mean(axis=1, keepdims=True)
    return scores - means
