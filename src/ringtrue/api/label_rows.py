"""From the rows of a table to the contexts that `label` answers."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ringtrue.core.errors import InputError
from ringtrue.core.policy import Context, DPolicy
from ringtrue.storage.log.run import Answer
from ringtrue.storage.table import Table, listing


@dataclass(frozen=True)
class Rows:
    """Copies of a text are one context: they are paid for once, and count once as evidence."""

    texts: list[str]
    known: list[str | None]
    context_of: list[int | None]
    """None for an empty text."""
    contexts: list[Context]

    @classmethod
    def of(cls, texts: list[str], known: list[str | None], inherited: Sequence[Context]) -> "Rows":
        """`inherited` holds an earlier run's contexts, with its answers as known ones."""
        earlier = {context.text: context.known for context in inherited}
        distinct = dict.fromkeys([*earlier, *filter(None, texts)])
        numbers = {text: number for number, text in enumerate(distinct)}
        said: dict[str, Counter[str]] = defaultdict(Counter)
        for text, label in zip(texts, known, strict=True):
            if label:
                said[text][label] += 1
        fixed = earlier | {text: votes.most_common(1)[0][0] for text, votes in said.items()}
        contexts = [Context(text, known=fixed.get(text)) for text in distinct]
        return cls(texts, known, [numbers.get(text) for text in texts], contexts)

    def first_rows(self) -> list[int]:
        """For each context, the number of its first row, counted from 1."""
        first = [0] * len(self.contexts)
        for row, context in reversed(list(enumerate(self.context_of, 1))):
            if context is not None:
                first[context] = row
        return first

    def answers(
        self, policy: DPolicy, confidence: Mapping[int, float], statuses: Sequence[str], final: bool
    ) -> list[Answer]:
        """`statuses` says, for a context that `policy` lacks, why it has no answer."""

        def answer(context: int | None, known: str | None) -> Answer:
            if known:
                return Answer(context, known, 1.0, "known")
            if context is None:
                return Answer(None, None, None, "empty")
            if context not in policy:
                return Answer(context, None, None, statuses[context])
            sure = round(confidence[context], 4)
            return Answer(context, policy[context], sure, "ok" if final else "provisional")

        return list(map(answer, self.context_of, self.known))


def as_labels(values: Iterable[str], labels: Iterable[str]) -> list[str | None]:
    """Each value as the label that it spells, apart from case and a full stop. Others stay."""
    spelled = {_fold(label): label for label in labels} | {label: label for label in labels}
    return [spelled.get(value) or spelled.get(_fold(value), value) or None for value in values]


def known_labels(table: Table, column: str | None, labels: Sequence[str]) -> list[str | None]:
    if not column:
        return [None] * len(table)
    values, allowed = as_labels(table.texts(column), labels), {None, *labels}
    for row, value in enumerate(values, 1):
        if value not in allowed:
            raise InputError(
                f"--known: row {row} of {column!r} holds {listing([value or ''])}, which is not "
                f"one of the labels {listing(labels)}. Add the label, or leave the cell empty."
            )
    return values


def _fold(text: str) -> str:
    return " ".join(text.casefold().split()).removesuffix(".")
