"""The chain law's closed forms. They take η = 0 and independent runs; logarithms are natural."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from ringtrue.core.errors import InputError
from ringtrue.law.steps import Step


class Bounds(NamedTuple):
    lower: float
    upper: float


def lemma(step: Step, runs: int) -> tuple[Bounds, Bounds]:
    """g + a·r ≤ E T ≤ (g + a·r)/(1−ρ), and ρ·ε^r ≤ π ≤ ρ·ε^r/(1−ρ)."""
    cost = step.generate_cost + step.check.cost * runs
    faults = step.error_rate * step.check.false_accept**runs
    right = 1 - step.error_rate
    if not right:
        return Bounds(cost, math.inf), Bounds(faults, 1.0)
    return Bounds(cost, cost / right), Bounds(faults, faults / right)


def _strength(false_accept: float) -> float:
    """L = ln(1/ε)."""
    if not 0 <= false_accept < 1:
        raise InputError("The law needs a check at every step, with false_accept below 1.")
    return -math.log(false_accept) if false_accept else math.inf


def _runs(log_target: float, strength: float) -> int:
    """⌈x/L⌉, where rounding error must not add a run."""
    return 1 if strength == math.inf else max(0, math.ceil(log_target / strength - 1e-12))


def _log_targets(
    costs: Sequence[float], misses: Sequence[float], risk: float
) -> list[tuple[float, float, float]]:
    """b_i = a_i/L_i, L_i and ln(B/(θ·b_i)) for each step. A check with ε = 0 takes no share."""
    strengths = [_strength(miss) for miss in misses]
    weights = [cost / strength for cost, strength in zip(costs, strengths, strict=True)]
    if risk <= 0:
        raise InputError("The law needs a risk above 0 and error rates below 1.")
    if any(miss and weight <= 0 for miss, weight in zip(misses, weights, strict=True)):
        raise InputError("The law would run a free check for ever.")
    total = math.fsum(weights)
    return [
        (b, strength, math.log(total) - math.log(b) - math.log(risk) if b else 0.0)
        for b, strength in zip(weights, strengths, strict=True)
    ]


def entropy_bounds(costs: Sequence[float], misses: Sequence[float], risk: float) -> Bounds:
    """The least Σ a_i·r_i with Σ ε_i^r_i ≤ θ lies between B(H + ln(1/θ)) and that plus A.

    H is the entropy of b_i/B. With one ε, B = A/L.
    """
    lower = math.fsum(b * target for b, _, target in _log_targets(costs, misses, risk))
    return Bounds(lower, lower + math.fsum(costs))


def entropy_runs(costs: Sequence[float], misses: Sequence[float], risk: float) -> list[int]:
    """r_i = ⌈ln(B/(θ·b_i))/L_i⌉, which stays within the upper entropy bound."""
    return [_runs(target, strength) for _, strength, target in _log_targets(costs, misses, risk)]


def _reduced(steps: Sequence[Step], risk: float) -> tuple[list[float], list[float], float]:
    """The entropy law's problem for a chain: θ' = min(1, θ(1−ρ_max)/ρ_max)."""
    worst = max(step.error_rate for step in steps)
    budget = min(1, risk * (1 - worst) / worst) if worst else 1.0
    return [s.check.cost for s in steps], [s.check.false_accept for s in steps], budget


def ceiling_runs(steps: Sequence[Step], risk: float) -> list[int]:
    """The law's own schedule: `entropy_runs` at θ'."""
    return entropy_runs(*_reduced(steps, risk))


def chain_bounds(steps: Sequence[Step], risk: float) -> Bounds:
    """G + B(H + ln(ρ_min/θ)) ≤ C* ≤ [G + B(H + ln(1/θ')) + A]/(1−ρ_max), and C* ≥ G."""
    costs, misses, budget = _reduced(steps, risk)
    rates = [step.error_rate for step in steps]
    generation = math.fsum(step.generate_cost for step in steps)
    upper = (generation + entropy_bounds(costs, misses, budget).upper) / (1 - max(rates))
    checking = entropy_bounds(costs, misses, risk / min(rates)).lower if min(rates) else 0
    return Bounds(generation + max(0, checking), upper)


def unknown_length_share(first: float, spent: float, cost: float) -> float:
    """a_n / (2(1+u_n)²·S_n), u_n = ln(S_n/a_1): shares of a budget that never sum past 1."""
    return cost / (2 * (1 + math.log(spent / first)) ** 2 * spent)


def unknown_length_runs(costs: Sequence[float], false_accept: float, risk: float) -> list[int]:
    """r_n = ⌈ln(2(1+u_n)²·S_n/(θ·a_n))/L⌉ keeps Σ ε^r_n ≤ θ however many steps follow."""
    if risk <= 0 or any(cost <= 0 for cost in costs):
        raise InputError("The unknown-length schedule needs a risk and check costs above 0.")
    strength = _strength(false_accept)
    return [
        _runs(-math.log(risk * unknown_length_share(costs[0], spent, cost)), strength)
        for cost, spent in zip(costs, accumulate(costs), strict=True)
    ]
