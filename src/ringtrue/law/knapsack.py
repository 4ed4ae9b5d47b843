"""The multiple-choice knapsack: one option for each step, least cost, faults within a budget.

A price λ on faults gives a lower bound, and gives each option a regret: how much worse than its
step's best it is at that price. A choice that costs within x of the bound has regrets that sum to
at most x. So we enumerate under a growing allowance of regret until the best choice found is
within it, which proves it optimal, or until a fixed amount of work is spent, which leaves a gap.
"""

from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from ringtrue.law.expectations import Floats, Ints

TOLERANCE = 1e-12
"""Relative: costs this close are tied, and faults this close to the budget are within it."""
WORK = 2_000_000
"""Partial choices to look at. A count, not a clock, so that every machine gives the same plan."""


class Choice(NamedTuple):
    options: Ints
    """The option of each step."""
    gap: float
    """The optimum is at most this much cheaper. 0 when the choice is proved optimal."""


class _OutOfWork(Exception):
    pass


class _Moves(NamedTuple):
    """Ways for the steps of one kind to leave their base option."""

    kind: int
    options: Ints
    counts: Ints
    """For each way, how many steps take each of `options`."""
    change: Floats
    """For each way: cost, faults and regret."""


@dataclass
class Knapsack:
    """Options are sorted by `kind`, every kind has one, and step i is of kind `of[i]`.

    Among tied optima the lexicographically smallest list of options wins.
    """

    of: Ints
    kind: Ints
    cost: Floats
    faults: Floats
    budget: float

    def __post_init__(self) -> None:
        self._count = np.bincount(self.of)
        self._first = np.searchsorted(self.kind, np.arange(len(self._count)))
        self._steps = np.argsort(self.of, kind="stable")
        self._ends = self._count.cumsum()
        self._room = self.budget * (1 + TOLERANCE)
        self._work = WORK

    def solve(self, beat: float = np.inf) -> Choice:
        """The safest options must fit. The search is skipped if no choice can cost under `beat`."""
        risky, safe = self._argmin(self.cost), self._argmin(self.faults)
        if self._total(self.faults, risky) <= self._room:
            return Choice(risky[self.of], 0.0)
        price, risky, safe = self._price(risky, safe)
        slack = self._room - self._total(self.faults, safe)
        priced = self.cost + price * self.faults
        least = np.minimum.reduceat(priced, self._first)
        bound = float(self._count @ least) - price * self._room
        regret = priced - least[self.kind]
        # Steps that cost the same under any option stay safe, and take up the slack at the end.
        free = np.maximum.reduceat(self.cost, self._first) == self.cost[self._argmin(self.cost)]
        regret[free[self.kind]] = regret[safe] = np.inf

        best = self._fill(safe, risky, slack)
        cost = float(self.cost[best].sum())
        tie, proved = TOLERANCE * cost, 0.0
        allowance = max(cost - bound, 0) / max(len(self._count), 4) ** 1.5
        try:
            while bound + proved < beat:
                allowance = min(allowance, cost - bound)
                found = self._search(safe, regret, slack, allowance + 4 * tie, tie)
                if self.cost[found].sum() <= cost + tie:
                    best, cost = found, float(self.cost[found].sum())
                proved = allowance
                if cost - bound <= proved + tie:
                    break
                allowance *= 2
        except _OutOfWork:
            pass
        slack = self._room - self.faults[best].sum()
        for step in np.flatnonzero(free[self.of]):
            slack += self.faults[best[step]]
            options = self.faults[self._first[self.of[step]] : best[step]]
            best[step] -= len(options) - np.argmax(np.append(options <= slack, True))
            slack -= self.faults[best[step]]
        gap = cost - bound - proved
        return Choice(best, gap if gap > tie else 0.0)

    def _total(self, values: Floats, per_kind: Ints) -> float:
        return float((self._count * values[per_kind]).sum())

    def _argmin(self, values: Floats) -> Ints:
        at = np.flatnonzero(values == np.minimum.reduceat(values, self._first)[self.kind])
        return at[np.searchsorted(at, self._first)]

    def _price(self, risky: Ints, safe: Ints) -> tuple[float, Ints, Ints]:
        """The λ at which a choice over the budget and one within it are both cheapest."""
        while True:
            saved = self._total(self.faults, risky) - self._total(self.faults, safe)
            price = max(0, self._total(self.cost, safe) - self._total(self.cost, risky)) / saved
            priced = self.cost + price * self.faults
            between = self._argmin(priced)
            known = min(self._total(priced, safe), self._total(priced, risky))
            if self._total(priced, between) >= known * (1 - 1e-15):
                return price, risky, safe
            if self._total(self.faults, between) <= self._room:
                safe = between
            else:
                risky = between

    def _fill(self, safe: Ints, risky: Ints, slack: float) -> Ints:
        """A first answer: steps take their risky option while there is room."""
        choice = safe[self.of]
        for step in np.flatnonzero((safe != risky)[self.of]):
            extra = self.faults[risky[self.of[step]]] - self.faults[choice[step]]
            if extra <= slack:
                choice[step], slack = risky[self.of[step]], slack - extra
        return choice

    def _spend(self, work: float) -> None:
        self._work -= int(work) + 500
        if self._work < 0:
            raise _OutOfWork

    def _search(self, base: Ints, regret: Floats, slack: float, allow: float, tie: float) -> Ints:
        """The best choice whose regret is within the allowance, by meeting in the middle."""
        near = np.flatnonzero(regret <= allow)
        if not len(near):
            self._spend(len(regret) / 100)
            return base[self.of]
        groups = np.split(near, np.flatnonzero(np.diff(self.kind[near])) + 1)
        moves = [self._moves(options, base, regret, allow) for options in groups]
        # Moves of high regret seldom combine, so taking them first keeps the fronts small.
        moves.sort(key=lambda move: -regret[move.options].min())
        halves = moves[::2], moves[1::2]
        (left, left_trace), (right, right_trace) = (self._front(h, allow, tie) for h in halves)
        fits = np.searchsorted(right[:, 1], slack - left[:, 1], side="right")
        totals = left[:, 0] + np.append(np.inf, np.minimum.accumulate(right[:, 0]))[fits]
        limit = totals.min() + tie
        tied = (
            (i, j)
            for i in np.flatnonzero(totals <= limit)
            for j in np.flatnonzero(left[i, 0] + right[: fits[i], 0] <= limit)
        )
        choices = []
        for states in islice(tied, max(1, 2000 // len(self.of))):
            choice = base[self.of]
            for half, trace, state in zip(halves, (left_trace, right_trace), states, strict=True):
                for move, came_from in zip(half[::-1], trace[::-1], strict=True):
                    state, way = divmod(came_from[state], len(move.counts))
                    end = self._ends[move.kind]
                    steps = self._steps[end - self._count[move.kind] : end]
                    moved = np.repeat(move.options, move.counts[way])
                    choice[steps] = np.sort(np.append(moved, choice[steps[len(moved) :]]))
            choices.append(choice)
        return min(choices, key=lambda choice: choice.tolist())

    def _moves(self, options: Ints, base: Ints, regret: Floats, allow: float) -> _Moves:
        """Equal steps are counted, not permuted, so 100,000 of them are no harder than a list."""
        kind = int(self.kind[options[0]])
        if self._count[kind] == 1:
            self._spend(len(options) ** 2 / 50)
            counts = np.eye(len(options) + 1, len(options), -1, dtype=np.int64)
        else:
            options = options[np.argsort(-regret[options])]
            counts = np.zeros((1, 0), dtype=np.int64)
            for done, option in enumerate(options):
                spare = np.maximum(allow - counts @ regret[options[:done]], 0)
                affordable = spare / max(regret[option], allow * 1e-18, 1e-300)
                most = np.minimum(self._count[kind] - counts.sum(1), affordable).astype(np.int64)
                self._spend((most + 1).sum() * (1 + done / 8))
                counts = np.column_stack([counts.repeat(most + 1, axis=0), ragged_range(most + 1)])
        own = base[kind]
        each = self.cost[options] - self.cost[own], self.faults[options] - self.faults[own]
        return _Moves(kind, options, counts, counts @ np.column_stack([*each, regret[options]]))

    def _front(self, moves: list[_Moves], allow: float, tie: float) -> tuple[Floats, list[Ints]]:
        """The undominated sums of moves in order of faults, and where each came from."""
        front, trace = np.zeros((1, 3)), []
        for move in moves:
            self._spend(len(front) * len(move.change))
            sums = (front[:, None] + move.change).reshape(-1, 3)
            keep = np.flatnonzero(sums[:, 2] <= allow)
            keep = keep[np.argsort(sums[keep, 1], kind="stable")]
            keep = keep[sums[keep, 0] <= np.minimum.accumulate(sums[keep, 0]) + tie]
            front = sums[keep]
            trace.append(keep)
        return front, trace


def ragged_range(lengths: Ints) -> Ints:
    """range(lengths[0]), range(lengths[1]), … end to end."""
    return np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
