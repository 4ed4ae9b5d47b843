"""What the law knows about a chain: its steps, their checks, and the terms of a retry."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from ringtrue.core.errors import InputError

MAX_COST = 1e30
MIN_RISK = 1e-100


class Unreachable(InputError):
    """No number of check runs meets the risk. `least` is the lowest risk that can be met."""

    def __init__(self, risk: float, least: float) -> None:
        super().__init__(
            f"A risk of {risk:g} is out of reach: these checks cannot bring the expected number of "
            f"wrong steps kept below {least:.4g}. Allow more risk, lower the error rates, or use "
            "a check that misses less (for measured rates, more candidates tighten the bounds)."
            if risk
            else "A risk of 0 needs a check that never misses on every step that can be wrong. "
            "Allow a small risk, such as 1e-9."
        )
        self.least = least


def _require(name: str, value: float, most: float = 1) -> None:
    if not 0 <= value <= most:
        raise InputError(f"{name} must be between 0 and {most:g}, not {value:g}.")


def require_risk(risk: float) -> None:
    if not (risk == 0 or MIN_RISK <= risk < 1):
        raise InputError(
            f"risk must be below 1, and 0 or at least {MIN_RISK:g}, not {risk:g}. "
            "For one chance in a hundred write 0.01."
        )


@dataclass(frozen=True, slots=True)
class Check:
    """A run costs a, passes a wrong candidate with chance ε and rejects a right one with chance η.

    Runs are independent unless there is a `miss_curve`: the chances that a wrong candidate passes
    its first 1, 2, … runs. Such a check is never run beyond the curve, whose end is its floor; a
    curve of one point is a deterministic check. `pass_curve` is the same for right candidates;
    without it (1−η)^r stands in, which correlation can only improve on.
    """

    cost: float
    false_accept: float
    false_reject: float = 0.0
    miss_curve: tuple[float, ...] = ()
    pass_curve: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        _require("A check's cost", self.cost, MAX_COST)
        _require("false_accept", self.false_accept)
        _require("false_reject", self.false_reject)
        for name, curve in (("miss_curve", self.miss_curve), ("pass_curve", self.pass_curve)):
            if curve and not all(a >= b for a, b in pairwise((1, *curve, 0))):
                raise InputError(f"{name} must lie between 0 and 1 and never rise.")
        if self.pass_curve and len(self.pass_curve) != len(self.miss_curve):
            raise InputError("pass_curve needs a miss_curve of the same length.")


def floored_curve(false_accept: float, floor: float) -> tuple[float, ...]:
    """f + (1−f)·e^r with f + (1−f)·e = ε: blind to a share f, independent on the rest."""
    if floor > false_accept:
        raise InputError(f"floor ({floor:g}) cannot be above false_accept ({false_accept:g}).")
    rest = (false_accept - floor) / (1 - floor) if floor < 1 else 0.0
    curve = [false_accept]
    while len(curve) < 1000 and curve[-1] > floor * (1 + 1e-9):
        curve.append(floor + (curve[-1] - floor) * rest)
    return tuple(curve)


NO_CHECK = Check(0.0, 1.0)


@dataclass(frozen=True, slots=True)
class Step:
    """A candidate costs g to generate and is wrong with probability ρ."""

    generate_cost: float
    error_rate: float
    check: Check = NO_CHECK

    def __post_init__(self) -> None:
        _require("generate_cost", self.generate_cost, MAX_COST)
        _require("error_rate", self.error_rate)


def join(steps: Sequence[Step], check: Check) -> Step:
    """A segment as one step: g = Σ g_i, ρ = 1 − Π(1−ρ_i)."""
    right = math.fsum(math.log1p(-s.error_rate) if s.error_rate < 1 else -math.inf for s in steps)
    return Step(math.fsum(s.generate_cost for s in steps), abs(math.expm1(right)), check)


@dataclass(frozen=True, slots=True)
class Retries:
    give_up: float = 0.01
    """d: attempts are allotted so that the chain runs out of them with at most this chance."""
    attempts: int | None = None
    """The same number of attempts everywhere, in place of that allotment."""
    feedback: bool = False
    """Attempts see why the last one failed, so ε must be a worst case and ρ no longer helps."""

    def __post_init__(self) -> None:
        if not 0 < self.give_up < 1:
            raise InputError(f"give_up must be above 0 and below 1, not {self.give_up:g}.")
        if self.attempts is not None and not 1 <= self.attempts <= 10**9:
            raise InputError("attempts must be between 1 and 1,000,000,000.")
