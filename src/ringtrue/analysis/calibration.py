"""A check's rates, with confidence bounds, from its runs on candidates known right or wrong."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from statistics import fmean
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field

from ringtrue.core.errors import InputError
from ringtrue.law.expectations import Floats
from ringtrue.law.steps import Check, require_risk

Probability = Annotated[float, Field(ge=0, le=1)]
MAX_CANDIDATES = 10**15


@dataclass(frozen=True)
class Trial:
    """One candidate. Candidates must be independent of each other; its runs need not be."""

    right: bool
    outcomes: Sequence[bool]
    """Its check runs in order, True being a pass. They may stop at the first rejection."""
    check_cost: float | None = None
    """The mean cost of one of those runs."""
    generate_cost: float | None = None


class Rate(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    estimate: Probability
    bound: Probability
    """One-sided, on the side that makes the risk larger."""


class Calibration(BaseModel):
    """All bounds hold at once with probability `confidence`. Save it with `model_dump_json`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    confidence: float = Field(gt=0, lt=1)
    right: int = Field(ge=1)
    wrong: int = Field(ge=1)
    error_rate: Rate | None
    """ρ. None when the candidates were not a fair sample of what the step generates."""
    miss_curve: tuple[Rate, ...] = Field(min_length=1)
    """The chances that a wrong candidate passes its first 1, 2, … runs."""
    pass_curve: tuple[Rate, ...] = Field(min_length=1)
    """The same for a right candidate."""
    correlated: bool
    """More wrong candidates passed every run than independent runs can explain."""
    check_cost: float | None = None
    generate_cost: float | None = None
    verifier: str | None = None
    """What was measured, where that is known."""

    @property
    def false_accept(self) -> Rate:
        return self.miss_curve[0]

    @property
    def false_reject(self) -> Rate:
        first = self.pass_curve[0]
        return Rate(estimate=1 - first.estimate, bound=1 - first.bound)

    @property
    def floor(self) -> Rate:
        """The miss rate at the most runs measured. The data support nothing lower."""
        return self.miss_curve[-1]

    def check(self, cost: float, *, bounds: bool = True) -> Check:
        """The check at its bounds, for certifying, or at its estimates, for predicting cost."""
        missed, passed = (
            tuple(rate.bound if bounds else rate.estimate for rate in curve)
            for curve in (self.miss_curve, self.pass_curve)
        )
        return Check(cost, missed[0], 1 - passed[0], missed, passed)


def _upper(count: ArrayLike, total: int, alpha: float) -> Floats:
    """Clopper and Pearson's exact one-sided bound."""
    from scipy.special import betainccinv

    k = np.asarray(count, dtype=float)
    return np.where(k < total, betainccinv(k + 1, np.maximum(total - k, 1e-9), alpha), 1.0)


def _bounds(
    missed: Floats, passed: Floats, wrong: int, right: int, confidence: float, sampled: bool
) -> tuple[float, Floats, Floats]:
    """For ρ and both curves. The plan picks r after seeing them, so every point pays its share."""
    alpha = (1 - confidence) / (2 + sampled)
    each = alpha / len(missed)
    return (
        float(_upper(wrong, wrong + right, alpha)),
        _upper(missed * wrong, wrong, each),
        1 - _upper((1 - passed) * right, right, each),
    )


def calibrate(
    trials: Sequence[Trial], *, sampled: bool, confidence: float = 0.95, runs: int | None = None
) -> Calibration:
    """`sampled` says that the candidates are a fair sample of the step's, so that they measure ρ.

    The curves reach `runs`, by default the most that any candidate had. Runs that are missing
    count against the check: as passes of a wrong candidate, and rejections of a right one.
    """
    if not 0 < confidence < 1:
        raise InputError(f"confidence must be between 0 and 1, such as 0.95, not {confidence:g}.")
    if runs is None:
        runs = max((len(trial.outcomes) for trial in trials), default=0)
    right = [trial.outcomes for trial in trials if trial.right]
    wrong = [trial.outcomes for trial in trials if not trial.right]
    if not (right and wrong and runs >= 1):
        raise InputError(
            "Calibration needs checked candidates of both kinds; there are "
            f"{len(right)} right and {len(wrong)} wrong, with up to {runs} check runs each."
        )

    def curve(streaks: list[int]) -> Floats:
        ended = np.bincount(np.minimum(streaks, runs), minlength=runs + 1).cumsum()[:runs]
        return np.asarray((len(streaks) - ended) / len(streaks))

    missed = curve([runs if all(outcomes) else _streak(outcomes) for outcomes in wrong])
    passed = curve([_streak(outcomes) for outcomes in right])
    rho, miss_bounds, pass_bounds = _bounds(
        missed, passed, len(wrong), len(right), confidence, sampled
    )
    # Here missing runs count for the check: only a full row of passes shows a blind spot.
    caught = sum(_streak(outcomes) < runs for outcomes in wrong)
    least_floor = 1 - float(_upper(caught, len(wrong), (1 - confidence) / 2))
    most_once = float(_upper(missed[0] * len(wrong), len(wrong), (1 - confidence) / 2))
    check_costs = [t.check_cost for t in trials if t.check_cost is not None for _ in t.outcomes]
    generate_costs = [t.generate_cost for t in trials if t.generate_cost is not None]
    return Calibration(
        confidence=confidence,
        right=len(right),
        wrong=len(wrong),
        error_rate=Rate(estimate=len(wrong) / len(trials), bound=rho) if sampled else None,
        miss_curve=_rates(missed, miss_bounds),
        pass_curve=_rates(passed, pass_bounds),
        correlated=least_floor > most_once**runs,
        check_cost=fmean(check_costs) if check_costs else None,
        generate_cost=fmean(generate_costs) if generate_costs else None,
    )


def _streak(outcomes: Sequence[bool]) -> int:
    return next((i for i, passed in enumerate(outcomes) if not passed), len(outcomes))


def _rates(estimates: Floats, bounds: Floats) -> tuple[Rate, ...]:
    return tuple(Rate(estimate=e, bound=b) for e, b in zip(estimates, bounds, strict=True))


class More(NamedTuple):
    wrong: int
    right: int


def least_risk(
    calibration: Calibration, steps: int = 1, error_rate: float | None = None, *, scale: float = 1
) -> float:
    """The lowest E F that the bounds certify for this many such steps, without feedback.

    `error_rate` stands in for the measured one; `scale` multiplies the candidates, at equal rates.
    """
    c = calibration
    if (error_rate is None and c.error_rate is None) or not 0 <= (error_rate or 0) <= 1:
        raise InputError("Give the step's error rate, from 0 to 1: it was not measured.")
    missed, passed = (np.array([r.estimate for r in rs]) for rs in (c.miss_curve, c.pass_curve))
    wrong, right = ceil(c.wrong * scale), ceil(c.right * scale)
    rho, missed, passed = _bounds(missed, passed, wrong, right, c.confidence, bool(c.error_rate))
    rho = rho if error_rate is None else error_rate
    kept = rho * missed + (1 - rho) * passed
    return steps * float(np.min(rho * missed[kept > 0] / kept[kept > 0], initial=rho))


def more_needed(
    calibration: Calibration, risk: float, steps: int = 1, error_rate: float | None = None
) -> More | None:
    """Further candidates that would certify the risk, if they behave like those so far.

    None when no number would: the check itself misses too much.
    """
    require_risk(risk)
    c = calibration

    def enough(wrong: int) -> bool:
        return least_risk(c, steps, error_rate, scale=wrong / c.wrong) <= risk

    most = c.wrong
    while not enough(most):
        most *= 2
        if most > MAX_CANDIDATES:
            return None
    wrong = bisect_left(range(most), True, lo=c.wrong, key=enough)
    return More(wrong - c.wrong, ceil(c.right * wrong / c.wrong) - c.right)
