import numpy as np
import pytest
from scipy.stats import binom

from ringtrue.analysis.calibration import Calibration, Trial, calibrate, least_risk, more_needed
from ringtrue.core.errors import InputError
from ringtrue.law.plans import best_plan
from ringtrue.law.steps import Step, Unreachable

RHO, RUNS = 0.3, 6
# A judge with blind spots: (share of candidates, chance that one run passes them).
WRONG, RIGHT = [(0.04, 1.0), (0.2, 0.7), (0.76, 0.1)], [(0.9, 0.97), (0.1, 0.5)]


def true_curve(mixture):
    return np.array([sum(share * p**r for share, p in mixture) for r in range(RUNS + 1)])


def judge(rng, n, wrong=WRONG):
    right = rng.random(n) > RHO
    chances = [rng.choice([p for _, p in m], n, p=[s for s, _ in m]) for m in (RIGHT, wrong)]
    outcomes = rng.random((n, RUNS)) < np.where(right, *chances)[:, None]
    return [Trial(*trial) for trial in zip(right.tolist(), outcomes.tolist(), strict=True)]


def test_certified_risk_holds_with_a_correlated_judge():
    rng, repeats, risk = np.random.default_rng(0), 300, 0.3
    missed, passed = true_curve(WRONG), true_curve(RIGHT)
    truth = RHO * missed / (RHO * missed + (1 - RHO) * passed)
    planned = held = covered = naive_held = 0
    for _ in range(repeats):
        c = calibrate(judge(rng, 600), sampled=True)
        covered += (
            c.error_rate.bound >= RHO
            and all([r.bound for r in c.miss_curve] >= missed[1:])
            and all([r.bound for r in c.pass_curve] <= passed[1:])
        )
        try:
            plan = best_plan([Step(1, c.error_rate.bound, c.check(1))] * 3, risk)
        except Unreachable:
            continue
        planned += 1
        held += truth[plan.runs].sum() <= plan.expected_faults
        naive = sum(RHO / (1 - RHO) * c.false_accept.bound**r for r in plan.runs)
        naive_held += truth[plan.runs].sum() <= naive
    assert covered >= 0.95 * repeats
    assert planned > repeats / 2 and held >= 0.95 * planned
    assert naive_held < 0.5 * planned


def test_bounds_are_exact_binomial_ones_with_the_confidence_shared():
    trials = [Trial(False, [i < 5, i < 2], 2.0) for i in range(40)] + [
        Trial(True, [1, 1], 2, 7)
    ] * 60
    c = calibrate(trials, sampled=True)
    assert (c.error_rate.estimate, c.false_accept.estimate, c.floor.estimate) == (0.4, 0.125, 0.05)
    assert binom.cdf(40, 100, c.error_rate.bound) == pytest.approx(0.05 / 3)
    assert binom.cdf(2, 40, c.floor.bound) == pytest.approx(0.05 / 6)
    assert binom.cdf(0, 60, c.false_reject.bound) == pytest.approx(0.05 / 6)
    assert (c.check_cost, c.generate_cost) == (2, 7)
    assert Calibration.model_validate_json(c.model_dump_json()) == c
    assert calibrate(trials, sampled=False).error_rate is None


def test_stopping_at_the_first_rejection_loses_nothing():
    full = judge(np.random.default_rng(1), 300)
    cut = [Trial(t.right, t.outcomes[: [*t.outcomes, False].index(False) + 1]) for t in full]
    assert calibrate(cut, sampled=True) == calibrate(full, sampled=True)


def test_missing_runs_count_against_the_check():
    c = calibrate([Trial(False, [True]), Trial(True, [True])] * 50, sampled=False, runs=3)
    assert (c.floor.estimate, c.pass_curve[-1].estimate, c.correlated) == (1, 0, False)


def test_correlation_is_reported_only_when_present():
    rng = np.random.default_rng(2)
    assert calibrate(judge(rng, 1000), sampled=True).correlated
    assert not calibrate(judge(rng, 1000, [(1, 0.4)]), sampled=True).correlated


def test_more_needed_is_the_number_that_lets_the_planner_through():
    def flawless(n):
        return calibrate([Trial(False, [False]), Trial(True, [True])] * n, sampled=False)

    def planned(c):
        return best_plan([Step(1, 0.2, c.check(1))] * 10, 0.01)

    more = more_needed(flawless(50), 0.01, 10, error_rate=0.2)
    enough = flawless(50 + more.wrong)
    assert planned(enough).expected_faults == pytest.approx(least_risk(enough, 10, 0.2))
    assert more_needed(enough, 0.01, 10, error_rate=0.2) == (0, 0)
    with pytest.raises(Unreachable):
        planned(flawless(49 + more.wrong))


def test_no_number_of_candidates_gets_below_the_floor():
    assert more_needed(calibrate(judge(np.random.default_rng(3), 500), sampled=True), 1e-3) is None


def test_refusals():
    with pytest.raises(InputError, match="1 right and 0 wrong"):
        calibrate([Trial(True, [True])], sampled=True)
    with pytest.raises(InputError, match="not 95"):
        calibrate([], sampled=True, confidence=95)
    with pytest.raises(InputError, match="error rate"):
        more_needed(calibrate([Trial(True, [1]), Trial(False, [0])], sampled=False), 0.1)
