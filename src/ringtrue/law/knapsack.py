"""The multiple-choice knapsack: one option for each step, least cost, faults within a budget.

A price λ on faults gives a lower bound, and gives each option a regret: how much worse than its
step's best it is at that price. A choice that costs within x of the bound has regrets that sum to
at most x. So we enumerate under a growing allowance of regret until the best choice found is
within it, which proves it optimal, or until a fixed amount of work is spent, which leaves a gap.
"""

from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from ringtrue.law.expectations import Floats, Ints

TOLERANCE = 1e-12
"""Relative: costs this close are tied, and faults this close to the budget are within it."""
WORK = 3_000_000
"""Partial choices to look at. A count, not a clock, so that every machine gives the same plan."""
THIN_WIDTH = 300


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
    rates: Floats
    """The least regret for each unit of faults added, and for each unit removed."""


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
        self._work = self._width = WORK
        self._lambda = 0.0

    def solve(self, beat: float = np.inf) -> Choice:
        """The safest options must fit. The search is skipped if no choice can cost under `beat`."""
        risky, safe = self._argmin(self.cost), self._argmin(self.faults)
        if self._total(self.faults, risky) <= self._room:
            return Choice(risky[self.of], 0.0)
        price, risky, safe = self._price(risky, safe)
        self._lambda = price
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
                allowance *= 3
        except _OutOfWork:
            # A last pass over a thinned front proves nothing, but often finds the optimum.
            self._work, self._width = WORK // 2, THIN_WIDTH
            with suppress(_OutOfWork):
                found = self._search(safe, regret, slack, cost - bound, tie)
                if self.cost[found].sum() < cost:
                    best, cost = found, float(self.cost[found].sum())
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
        self._work -= int(work) + 800
        if self._work < 0:
            raise _OutOfWork

    def _search(self, base: Ints, regret: Floats, slack: float, allow: float, tie: float) -> Ints:
        """The best choice within the allowance of the bound; if there is none, a good one."""
        near = np.flatnonzero(regret <= allow)
        self._spend(len(regret) / 100)
        if not len(near):
            return base[self.of]
        groups = np.split(near, np.flatnonzero(np.diff(self.kind[near])) + 1)
        moves = [self._moves(options, base, regret, allow, tie) for options in groups]
        # The move with the most ways is not multiplied out: each sum looks up its best partner.
        last = moves.pop(int(np.argmax([len(move.counts) for move in moves])))
        moves.sort(key=lambda move: move.rates.min())
        front, trace = self._front(moves, slack, last.change[:, 1], allow, tie)
        order = np.argsort(last.change[:, 1], kind="stable")
        costs, faults, _ = last.change[order].T
        fits = np.searchsorted(faults, slack - front[:, 1], side="right")
        totals = front[:, 0] + np.append(np.inf, np.minimum.accumulate(costs))[fits]
        limit = totals.min() + tie
        tied = (
            (state, way)
            for state in np.flatnonzero(totals <= limit)
            for way in order[np.flatnonzero(front[state, 0] + costs[: fits[state]] <= limit)]
        )
        choices = []
        for state, way in islice(tied, max(1, 2000 // len(self.of))):
            choice = base[self.of]
            self._apply(last, way, choice)
            for move, came_from in zip(moves[::-1], trace[::-1], strict=True):
                state, way = divmod(came_from[state], len(move.counts))
                if way:
                    self._apply(move, way, choice)
            choices.append(choice)
        return min(choices, key=lambda choice: choice.tolist())

    def _apply(self, move: _Moves, way: int, choice: Ints) -> None:
        end = self._ends[move.kind]
        steps = self._steps[end - self._count[move.kind] : end]
        moved = np.repeat(move.options, move.counts[way])
        choice[steps] = np.sort(np.append(moved, choice[steps[len(moved) :]]))

    def _moves(self, options: Ints, base: Ints, regret: Floats, allow: float, tie: float) -> _Moves:
        """Equal steps are counted, not permuted, so 100,000 of them are no harder than a list."""
        kind = int(self.kind[options[0]])
        rivals = np.append(base[kind], options)
        options = rivals[_undominated(self.cost[rivals], self.faults[rivals], tie)]
        options = options[options != base[kind]]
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
        cost, faults = (values[options] - values[base[kind]] for values in (self.cost, self.faults))
        rates = [(regret[options] / (np.abs(faults) + 1e-150))[x * faults > 0] for x in (1, -1)]
        change = counts.astype(float) @ np.column_stack([cost, faults, regret[options]])
        return _Moves(
            kind, options, counts, change, np.array([r.min(initial=1e300) for r in rates])
        )

    def _front(
        self, moves: list[_Moves], slack: float, reserve: Floats, allow: float, tie: float
    ) -> tuple[Floats, list[Ints]]:
        """The undominated sums of moves that can still end within the allowance, and their origins.

        A sum that is off the budget, by more than the `reserve` of faults can make up, must pay
        for the rest at the best rate among the moves to come, or waste it at the price.
        """
        rates = np.array([move.rates for move in moves] + [[self._lambda, 1e300]])
        to_come = np.minimum.accumulate(rates[::-1])[::-1][1:]
        low, high = slack - reserve.max(), slack - reserve.min()
        front, trace = np.zeros((1, 3)), []
        for move, (up, down) in zip(moves, to_come, strict=True):
            self._spend(len(front) * len(move.change))
            sums = (front[:, None] + move.change).reshape(-1, 3)
            cost, faults, regret = sums.T
            hopeful = (
                regret + np.maximum(up * (low - faults), down * (faults - high)).clip(0) <= allow
            )
            hopeful[np.where(faults <= slack, cost, np.inf).argmin()] = True
            keep = np.flatnonzero(hopeful)
            keep = keep[_undominated(cost[keep], faults[keep], tie)]
            keep = keep[:: 1 + len(keep) // self._width]
            front = sums[keep]
            trace.append(keep)
        return front, trace


def _undominated(cost: Floats, faults: Floats, tie: float) -> Ints:
    """Those that nothing safer undercuts. Ties stay, for the tie rule to settle."""
    order = np.argsort(faults, kind="stable")
    return order[cost[order] <= np.minimum.accumulate(cost[order]) + tie]


def ragged_range(lengths: Ints) -> Ints:
    """range(lengths[0]), range(lengths[1]), … end to end."""
    starts: Ints = np.repeat(lengths.cumsum() - lengths, lengths)
    return np.arange(len(starts)) - starts
