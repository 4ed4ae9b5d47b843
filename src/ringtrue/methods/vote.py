"""Self-consistency: the answer that most of a question's independent samples reach."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple


class Tally(NamedTuple):
    winner: int | None
    """The first sample with a leading answer. None if every sample abstained."""
    counts: list[tuple[str, int]]
    """Each answer with its votes, the winner's first."""

    @property
    def tied(self) -> bool:
        return len(self.counts) > 1 and self.counts[0][1] == self.counts[1][1]


def tally(answers: Sequence[str | None]) -> Tally:
    """None is an abstention, never a vote. Samples are exchangeable, so the first breaks a tie."""
    counts = Counter(answer for answer in answers if answer is not None).most_common()
    return Tally(answers.index(counts[0][0]) if counts else None, counts)
