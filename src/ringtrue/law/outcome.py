"""Checking every step against checking only the outcome, at unit costs and one run of a check."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ringtrue.core.errors import InputError


class Gating(NamedTuple):
    cost: float
    """Steps generated until a chain is accepted."""
    precision: float
    """The chance that an accepted chain is right."""


def _gate(right: float, false_accept: float, false_reject: float) -> Gating:
    good = right * (1 - false_reject)
    kept = good + (1 - right) * false_accept
    return Gating(1 / kept, good / kept) if kept else Gating(math.inf, 0.0)


def step_gating(rates: Sequence[float], false_accept: float, false_reject: float = 0) -> Gating:
    """Cost Σ 1/s_i and precision Π 1/(1+x_i), x_i = ρ_i·δ/((1−ρ_i)(1−η))."""
    gates = [_gate(1 - rate, false_accept, false_reject) for rate in rates]
    return Gating(math.fsum(g.cost for g in gates), math.prod(g.precision for g in gates))


def outcome_gating(rates: Sequence[float], false_accept: float, false_reject: float = 0) -> Gating:
    """Cost n/s and precision c(1−η)/s, with c = Π(1−ρ_i) and s = c(1−η) + (1−c)δ."""
    gate = _gate(math.prod(1 - rate for rate in rates), false_accept, false_reject)
    return Gating(len(rates) * gate.cost, gate.precision)


class Needed(NamedTuple):
    """False-acceptance rates δ for a precision of 1−ζ. 1 means that any check will do."""

    step_sufficient: float
    """(1−ρ)(1−η)ℓ/(ρn), with ℓ = ln(1/(1−ζ))."""
    step_necessary: float
    """(1−ρ)(1−η)ℓ/(ρ(n−ℓ)), when n > ℓ."""
    outcome: float
    """ζ·c(1−η)/((1−ζ)(1−c)), both necessary and sufficient."""


def needed_false_accept(steps: int, rate: float, risk: float, false_reject: float = 0) -> Needed:
    if not (steps >= 1 and 0 <= rate < 1 and 0 <= risk < 1 and 0 <= false_reject < 1):
        raise InputError("Give at least one step, and rates and a risk from 0 to below 1.")
    if not rate:
        return Needed(1.0, 1.0, 1.0)
    ell, log_right = -math.log1p(-risk), steps * math.log1p(-rate)
    scale = (1 - rate) * (1 - false_reject) * ell / rate
    odds = math.exp(log_right) / -math.expm1(log_right)
    return Needed(
        min(1.0, scale / steps),
        min(1.0, scale / (steps - ell)) if steps > ell else 1.0,
        min(1.0, risk * odds * (1 - false_reject) / (1 - risk)),
    )
