"""What there is to say about a labelled file."""

import heapq
from collections import Counter
from collections.abc import Sequence
from typing import Any

from ringtrue.analysis.label_advice import Advice
from ringtrue.analysis.scoring import accuracy, macro_f1
from ringtrue.storage.log.run import Answer
from ringtrue.storage.table import listing

_LEAST_SURE = 5
_EXCERPT = 200
_WEAK_SIGNAL = 0.4


def summarise(
    labels: Sequence[str],
    texts: Sequence[str],
    answers: Sequence[Answer],
    zero_shot: Sequence[str | None],
    gold: Sequence[str | None] | None,
    advice: Advice | None,
) -> dict[str, Any]:
    """All but `labels` and `advice` have an entry for each row. Rows are numbered from 1."""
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
    if own and not any(predicted[row] or answers[row].status == "pending" for row in own):
        summary["notes"].append(
            "The model gave no readable label. `ringtrue doctor --model SPEC` shows what it can do."
        )
    if advice:
        summary |= _in_rows(advice, texts, answers)
        if advice.signal is not None and advice.signal < _WEAK_SIGNAL:
            summary["notes"].append(
                "No signal: nothing shows that these labels fit these texts, so the answers may be "
                "no better than chance, and their confidence says so. Try labels that name what "
                "they mean, a description for each, a few --known rows or a larger model."
            )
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


def _in_rows(advice: Advice, texts: Sequence[str], answers: Sequence[Answer]) -> dict[str, Any]:
    first = {answer.context: row for row, answer in reversed(list(enumerate(answers)))}
    given = {answer.context: row for row, answer in enumerate(answers) if answer.status == "known"}
    return {
        "signal": advice.signal,
        "worth_labelling": [first[context] + 1 for context in advice.worth_labelling],
        "suspect_known": [
            {
                "row": given[context] + 1,
                "known": answers[given[context]].predicted,
                "looks_like": label,
                "text": texts[given[context]][:_EXCERPT],
            }
            for context, label in advice.suspect_known.items()
        ],
    }
