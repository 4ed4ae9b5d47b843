"""Plans: a rule for each gated unit of a chain, with what it costs and what it lets through."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from ringtrue.core.errors import InputError
from ringtrue.law.bounds import ceiling_runs, unknown_length_share
from ringtrue.law.expectations import Ints, Kinds
from ringtrue.law.knapsack import TOLERANCE, Knapsack, ragged_range
from ringtrue.law.rule import Rule
from ringtrue.law.steps import Check, Retries, Step, Unreachable, join, require_risk

MAX_OPTIONS = 12_000_000
"""Pairs of a distinct step and a number of runs that one search weighs."""
MAX_LEAD = 400
MAX_TRAIL = 12
SEQUENTIAL_OPTIONS = 1_500_000
"""Past this many sequential tests, fewer trails are searched."""
RETRIES = Retries()


@dataclass(frozen=True, slots=True)
class Unit:
    """What one gate guards: a step, or a segment that is redone as a whole."""

    rule: Rule
    cost: float
    expected_faults: float
    kept: float
    """The chance that one attempt is accepted."""


@dataclass(frozen=True)
class Plan:
    """Costs are for retrying until a candidate is kept. A cap on attempts can only lower them."""

    units: tuple[Unit, ...]
    gating: Literal["step", "segment", "outcome"] = "step"
    length: int = 1
    """Unit i covers steps[i * length : (i + 1) * length]."""
    gap: float = 0.0
    """The best plan of those searched is at most this much cheaper."""

    @cached_property
    def cost(self) -> float:
        return math.fsum(unit.cost for unit in self.units)

    @cached_property
    def expected_faults(self) -> float:
        """E F, the mean number of wrong units kept. It bounds the chance that there is any."""
        return math.fsum(unit.expected_faults for unit in self.units)

    @property
    def runs(self) -> list[int]:
        return [unit.rule.lead for unit in self.units]

    @property
    def finish_probability(self) -> float:
        """The chance that no unit runs out of attempts."""
        return math.prod(
            -math.expm1(u.rule.attempts * math.log1p(-u.kept)) for u in self.units if u.kept < 1
        )

    def meets(self, risk: float) -> bool:
        return self.expected_faults <= risk * (1 + 2 * TOLERANCE)


def _plan(kinds: Kinds, lead: Ints, trail: Ints, retries: Retries) -> Plan:
    expected = kinds.expect(kinds.of, lead, trail, retries)
    if not (np.isfinite(expected.cost).all() and np.isfinite(expected.attempts).all()):
        raise InputError("With that many check runs some step would never be accepted.")
    rows = list(zip(*(column.tolist() for column in (lead, trail, *expected)), strict=True))
    units = {row: Unit(Rule(row[0], row[1] or None, int(row[5])), *row[2:5]) for row in set(rows)}
    return Plan(tuple(units[row] for row in rows))


def _kinds(steps: Sequence[Step]) -> Kinds:
    if not steps:
        raise InputError("A chain needs at least one step.")
    return Kinds(steps)


def fixed_plan(steps: Sequence[Step], runs: Sequence[int], retries: Retries = RETRIES) -> Plan:
    """Step i must pass runs[i] runs, or as many as its miss curve covers."""
    kinds = _kinds(steps)
    if len(runs) != len(steps) or not 0 <= min(runs) <= max(runs) <= 10**15:
        raise InputError("Give each step one number of check runs, from 0 to 1e15.")
    most = kinds.curve_length[kinds.of]
    lead = np.where(most > 0, np.minimum(runs, most), runs)
    return _plan(kinds, lead, np.zeros_like(lead), retries)


def assess(step: Step, rule: Rule, *, feedback: bool = False) -> Unit:
    """What a rule chosen elsewhere costs and lets through at these rates."""
    retries = Retries(attempts=rule.attempts, feedback=feedback)
    if rule.trail is None:
        return fixed_plan([step], [rule.lead], retries).units[0]
    if step.check.miss_curve:
        raise InputError("A sequential test needs independent runs, but this check has a curve.")
    return _plan(Kinds([step]), np.array([rule.lead]), np.array([rule.trail]), retries).units[0]


def ceiling_plan(steps: Sequence[Step], risk: float, retries: Retries = RETRIES) -> Plan:
    """The law's own schedule. It ignores η, floors and feedback, so ask `meets(risk)`."""
    require_risk(risk)
    return fixed_plan(steps, ceiling_runs(steps, risk) if steps else [], retries)


def _options(kinds: Kinds, risk: float, retries: Retries, sequential: bool) -> tuple[Ints, ...]:
    """Kind, lead and trail of every rule worth weighing, sorted by kind.

    A run multiplies the odds of a fault by ε/(1−η). Runs start where the step alone would fit the
    budget, and end where its faults are lost in the budget's rounding.
    """
    rho, eps, eta = kinds.rho, kinds.eps, kinds.eta
    with np.errstate(all="ignore"):
        excess = np.log(rho) - np.log1p(-rho) - np.log(risk)
        strength = np.log1p(-eta) - np.log(eps)
        first = np.floor((excess + np.log1p(-risk)) / strength)
        if retries.feedback:
            first = np.zeros_like(first)
            excess = np.log(retries.attempts or 1000) - np.log(risk)
            if retries.attempts:
                strength = -np.log(eps)
            else:
                excess = excess - np.log1p(-rho)
        last = np.ceil((excess - np.log(TOLERANCE)) / strength)
        walks = (excess + np.log(1e4 * len(kinds.of))) / (np.log1p(-eps) - np.log(eps))
    useful = (strength > 1e-12) & (eps > 0) & np.isfinite(last) & (kinds.curve_length == 0)
    first = np.where(useful, np.maximum(first, 0), 0)
    last = np.where(useful, np.maximum(last, 0), np.maximum(kinds.curve_length, eps == 0))
    if (last - first + 1).sum() > MAX_OPTIONS:
        raise InputError(
            f"This chain has over {MAX_OPTIONS:,} choices of check runs to weigh. Round the rates "
            "so that more steps are equal, or use checks with false_accept further from 1."
        )
    widths = (last - first + 1).astype(np.int64)
    kind = np.repeat(np.arange(len(rho)), widths)
    lead = first.astype(np.int64)[kind] + ragged_range(widths)
    columns = [(kind, lead, np.zeros_like(kind))]
    # With η = 0 a rejection is proof, and with ε ≥ ½ a wrong candidate drifts towards acceptance.
    walking = useful & (eta > 0) & (eps < 0.5)
    if not (sequential and walking.any()):
        return columns[0]
    widths = np.where(walking, np.clip(np.ceil(walks), 1, MAX_LEAD), 0).astype(np.int64)
    kind, lead = np.repeat(np.arange(len(rho)), widths), 1 + ragged_range(widths)
    trails = min(MAX_TRAIL, max(SEQUENTIAL_OPTIONS // len(kind), int(len(kind) <= MAX_OPTIONS)))
    columns += [(kind, lead, np.full_like(kind, trail + 1)) for trail in range(trails)]
    table = np.hstack(columns)
    return tuple(table[:, np.argsort(table[0], kind="stable")])


def best_plan(
    steps: Sequence[Step],
    risk: float,
    retries: Retries = RETRIES,
    *,
    sequential: bool = False,
    beat: float = math.inf,
) -> Plan:
    """Least Σ E T_i with Σ π_i ≤ θ over all-must-pass rules, and sequential tests if asked.

    Raises `Unreachable`. A plan that cannot cost less than `beat` is left rough, with its gap.
    """
    require_risk(risk)
    kinds = _kinds(steps)
    kind, lead, trail = _options(kinds, risk, retries, sequential)
    cost, faults = np.empty((2, len(kind)))
    for start in range(0, len(kind), 2**16):  # In pieces, to bound the temporary arrays.
        part = slice(start, start + 2**16)
        piece = kinds.expect(kind[part], lead[part], trail[part], retries)
        usable = (piece.cost < 1e150) & (piece.kept > 1e-150)
        cost[part], faults[part] = piece.cost, np.where(usable, piece.faults, np.inf)
    listed = np.minimum.reduceat(faults, np.searchsorted(kind, np.arange(len(kinds.rho))))
    room = risk * (1 + TOLERANCE)
    if (np.bincount(kinds.of) * listed).sum() > room:
        raise Unreachable(risk, float(np.minimum(kinds.rho, listed)[kinds.of].sum()))
    fit = np.flatnonzero(faults <= room)
    choice = Knapsack(kinds.of, kind[fit], cost[fit], faults[fit], risk).solve(beat)
    chosen = fit[choice.options]
    return replace(_plan(kinds, lead[chosen], trail[chosen], retries), gap=choice.gap)


def segment_plan(
    steps: Sequence[Step],
    check: Check,
    risk: float,
    retries: Retries = RETRIES,
    *,
    length: int | None = None,
) -> Plan:
    """The cheapest plan that runs `check` every `length` steps, sequential tests included.

    With no length it tries them all, or past 200 steps about 50 spread geometrically.
    """
    n = len(steps)
    lengths = {min(length, n)} if length else set(range(1, n + 1))
    if len(lengths) > 200:
        lengths = {math.ceil(n / round(count)) for count in np.geomspace(1, n, 50)}
    best, least = None, math.inf
    for k in sorted(lengths, reverse=True):
        segments = [join(steps[start : start + k], check) for start in range(0, n, k)]
        beat = best.cost if best else math.inf
        # A segment that alone would break the budget pays for at least one run.
        if sum(s.generate_cost + check.cost * (s.error_rate > risk) for s in segments) > beat:
            continue
        try:
            plan = best_plan(segments, risk, retries, sequential=True, beat=beat)
        except Unreachable as error:
            least = min(least, error.least)
            continue
        if plan.cost < beat:
            best = replace(plan, gating="segment", length=k)
    if best is None:
        raise Unreachable(risk, least)
    return best


def outcome_plan(
    steps: Sequence[Step], check: Check, risk: float, retries: Retries = RETRIES
) -> Plan:
    """One gate at the end; a rejection redoes the whole chain."""
    return replace(segment_plan(steps, check, risk, retries, length=len(steps)), gating="outcome")


def open_ended_unit(step: Step, index: int, risk: float, retries: Retries = RETRIES) -> Unit:
    """The cheapest rule for round `index` (from 0) of a loop whose length nobody knows.

    Round n takes the unknown-length schedule's share 1/(2n(1+ln n)²) of the risk and of the chance
    of giving up. A check with a floor raises `Unreachable` once the share falls below it.
    """
    require_risk(risk)
    share = unknown_length_share(1, index + 1, 1)
    retries = replace(retries, give_up=retries.give_up * share)
    try:
        return best_plan([step], risk * share, retries, sequential=True).units[0]
    except Unreachable as error:
        raise Unreachable(risk, error.least / share) from None
