"""What there is to say about a labelled file."""

import heapq
from collections import Counter
from collections.abc import Sequence
from typing import Any

from ringtrue.analysis.scoring import accuracy, macro_f1
from ringtrue.storage.log.run import Answer
from ringtrue.storage.table import listing

_LEAST_SURE = 5
_EXCERPT = 200


def summarise(
    labels: Sequence[str],
    texts: Sequence[str],
    answers: Sequence[Answer],
    zero_shot: Sequence[str | None],
    gold: Sequence[str | None] | None,
) -> dict[str, Any]:
    """Every argument but `labels` has one entry for each row. Rows are numbered from 1."""
    predicted = [answer.predicted for answer in answers]
    now, before = Counter(predicted), Counter(zero_shot)
    own = [row for row, answer in enumerate(answers) if answer.status not in ("known", "empty")]
    moves = Counter(
        (zero_shot[row], predicted[row])
        for row in own
        if zero_shot[row] and predicted[row] and zero_shot[row] != predicted[row]
    )
    # By context, so that copies of one text do not fill the list.
    rated = {answers[r].context: r for r in reversed(own) if answers[r].confidence is not None}
    least = heapq.nsmallest(_LEAST_SURE, rated.values(), lambda r: (answers[r].confidence, r))
    summary: dict[str, Any] = {
        "rows": len(answers),
        "statuses": Counter(answer.status for answer in answers),
        "labels": {label: now[label] for label in labels},
        "zero_shot_labels": {label: before[label] for label in labels},
        "changed": moves.total(),
        "commonest_changes": [[*move, count] for move, count in moves.most_common(3)],
        "least_sure": [
            {
                "row": row + 1,
                "predicted": predicted[row],
                "confidence": answers[row].confidence,
                "text": texts[row][:_EXCERPT],
            }
            for row in least
        ],
    }
    summary["notes"] = []
    if gold is not None and (strange := sorted({g for g in gold if g} - set(labels))):
        summary["notes"].append(
            f"Gold holds answers that are not labels, which count as wrong: {listing(strange, 5)}."
        )
    # Known rows are left out: they were given, not predicted.
    if gold is not None and (scored := [row for row in own if gold[row]]):
        truth = [gold[row] or "" for row in scored]
        summary["gold"] = {"rows": len(scored)}
        for name, column in (("", predicted), ("zero_shot_", zero_shot)):
            said = [column[row] for row in scored]
            summary["gold"][f"{name}accuracy"] = accuracy(said, truth)
            summary["gold"][f"{name}macro_f1"] = macro_f1(said, truth)
    return summary
