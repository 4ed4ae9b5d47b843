"""The labels that the user offers, with their descriptions."""

from collections.abc import Iterable, Mapping, Sequence, Set

from ringtrue.core.errors import InputError
from ringtrue.storage.cells import as_reading, plain
from ringtrue.storage.table import fold, listing
from ringtrue.storage.text_files import read_bytes, split_lines, to_text

MAX_LABELS = 1_000


def read_labels(labels: str | Sequence[str] | Mapping[str, str]) -> dict[str, str]:
    """Each label and its description ("" if it has none), in the order given.

    `labels` is "a,b,c", "@FILE" (one label a line, then optionally a tab and a description),
    a list, or a mapping from label to description.
    """
    pairs = [(as_reading(plain(a)), as_reading(plain(b))) for a, b in _pairs(labels)]
    if any(description and not label for label, description in pairs):
        raise InputError("--labels has a description without a label. Put the label before it.")
    pairs = [pair for pair in pairs if pair[0]]
    if len(pairs) < 2:
        given = listing([label for label, _ in pairs]) or "none"
        raise InputError(
            f"--labels needs at least two labels, and got {given}. "
            "Separate them with commas, as in negative,positive, or in a file put one on each line."
        )
    if len(pairs) > MAX_LABELS:
        raise InputError(
            f"--labels has {len(pairs):,} labels, and the limit is {MAX_LABELS:,}. "
            "Group them, and label each group's rows in a run of its own."
        )
    seen: dict[str, str] = {}
    for label, _ in pairs:
        if fold(label) in seen:
            raise InputError(
                f"--labels has the same label twice: {listing([seen[fold(label)], label])}. "
                "Remove one; letter case does not tell labels apart."
            )
        seen[fold(label)] = label
    return dict(pairs)


def _pairs(labels: str | Sequence[str] | Mapping[str, str]) -> list[tuple[str, str]]:
    if isinstance(labels, Mapping):
        return list(labels.items())
    if isinstance(labels, str) and labels.startswith("@"):
        lines = split_lines(to_text(read_bytes(labels[1:]), labels[1:]))
        return [line.partition("\t")[::2] for line in lines]
    if isinstance(labels, Set) or not isinstance(labels, Iterable):
        raise InputError(
            f"Give the labels as a list, in a fixed order, not {type(labels).__name__}."
        )
    return [(label, "") for label in (labels.split(",") if isinstance(labels, str) else labels)]
