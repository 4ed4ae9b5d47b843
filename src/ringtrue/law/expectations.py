"""Expected cost and faults of rules on steps, many at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringtrue.law.steps import Check, Retries, Step

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


class Expected(NamedTuple):
    cost: Floats
    """E T, until a candidate is kept. Not finite where none ever is."""
    faults: Floats
    """π, the chance that the kept candidate is wrong; with feedback, a bound on it."""
    kept: Floats
    """s, the chance that one attempt is kept."""
    attempts: Floats


def retry_budget(kept: Floats, units: int, give_up: float) -> Floats:
    """m = ⌈ln(n/d) / ln(1/(1−s))⌉ attempts each finish n units with probability ≥ 1−d."""
    with np.errstate(all="ignore"):
        needed: Floats = np.log(units / give_up) / -np.log1p(-np.minimum(kept, 1))
    return np.maximum(1, np.ceil(needed))


def all_must_pass(p: Floats, runs: Ints) -> tuple[Floats, Floats]:
    """Chance of acceptance p^r and mean runs Σ_{k<r} p^k, when a run passes with chance p."""
    with np.errstate(all="ignore"):
        spent = np.where((p == 1) | (runs == 0), runs, -np.expm1(runs * np.log(p)) / (1 - p))
    return p**runs, spent


def sequential_test(p: Floats, lead: Ints, trail: Ints) -> tuple[Floats, Floats]:
    """The same for a walk that stops at +u or −v: (1−q^v)/(1−q^(u+v)), with q = (1−p)/p."""
    with np.errstate(all="ignore"):
        drift = np.abs(np.log(p) - np.log1p(-p))
        # Written in powers of min(q, 1/q), which cannot overflow.
        accepted = np.expm1(-drift * trail) / np.expm1(-drift * (lead + trail))
        accepted *= np.where(p < 0.5, np.exp(-drift * lead), 1)
        spent = (lead * accepted - trail * (1 - accepted)) / (2 * p - 1)
        fair = drift < 1e-9
        return np.where(fair, trail / (lead + trail), accepted), np.where(fair, lead * trail, spent)


class Kinds:
    """A chain's distinct steps, as arrays. `of[i]` is the kind of step i."""

    def __init__(self, steps: Sequence[Step]) -> None:
        index: dict[Step, int] = {}
        self.of: Ints = np.array([index.setdefault(step, len(index)) for step in steps])
        rows = [
            (
                s.generate_cost,
                s.error_rate,
                s.check.cost,
                s.check.false_accept,
                s.check.false_reject,
            )
            for s in index
        ]
        self.g, self.rho, self.a, self.eps, self.eta = np.array(rows, dtype=float).T
        self.curve_length: Ints = np.array([len(s.check.miss_curve) for s in index])
        starts: dict[Check, int] = {}
        curves, size = [np.empty((4, 0))], 0
        for check in dict.fromkeys(s.check for s in index if s.check.miss_curve):
            starts[check] = size
            curves.append(_tabulate(check))
            size += curves[-1].shape[1]
        self._curves = np.hstack(curves)
        self._curve_start = np.array([starts.get(s.check, 0) for s in index])

    def expect(self, kind: Ints, lead: Ints, trail: Ints, retries: Retries) -> Expected:
        """For each (kind, lead, trail); a trail of 0 stands for "all must pass"."""
        rho, eps, passes = self.rho[kind], self.eps[kind], 1 - self.eta[kind]
        table = np.array([*all_must_pass(eps, lead), *all_must_pass(passes, lead)])
        at = trail > 0
        table[:2, at] = sequential_test(eps[at], lead[at], trail[at])
        table[2:, at] = sequential_test(passes[at], lead[at], trail[at])
        at = self.curve_length[kind] > 0
        table[:, at] = self._curves[:, self._curve_start[kind[at]] + lead[at]]
        missed, wrong_runs, passed, right_runs = table
        kept = (1 - rho) * passed + rho * missed
        attempts = retry_budget(kept, len(self.of), retries.give_up)
        if retries.attempts:
            attempts[:] = retries.attempts
        attempts[lead == 0] = 1
        with np.errstate(all="ignore"):
            runs = (1 - rho) * right_runs + rho * wrong_runs
            cost = (self.g[kind] + self.a[kind] * runs) / kept
            faults = rho * missed / kept
            if retries.feedback:
                faults = np.where(lead == 0, rho, np.minimum(1, attempts * missed))
        return Expected(cost, faults, kept, attempts)


def _tabulate(check: Check) -> Floats:
    """Chance of acceptance and mean runs at r = 0, 1, …, for wrong and then right candidates."""
    missed = np.array([1, *check.miss_curve], dtype=float)
    passed = (1.0 - check.false_reject) ** np.arange(len(missed))
    if check.pass_curve:
        passed[1:] = check.pass_curve
    return np.array([missed, missed.cumsum() - missed, passed, passed.cumsum() - passed])
