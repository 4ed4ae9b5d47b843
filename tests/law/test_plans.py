import itertools
import json
import math
import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, milp

from ringtrue.core.errors import InputError
from ringtrue.law import knapsack
from ringtrue.law.plans import (
    assess,
    best_plan,
    ceiling_plan,
    fixed_plan,
    open_ended_unit,
    outcome_plan,
    segment_plan,
)
from ringtrue.law.rule import Rule
from ringtrue.law.steps import Check, Retries, Step, Unreachable, floored_curve, join

CASES = Path(__file__).parents[3] / "shared" / "chain_cases.json"


def step(g, rho, a, eps, eta=0.0):
    return Step(g, rho, Check(a, eps, eta))


def uneven(n, seed=0):
    u = random.Random(seed).uniform
    return [step(u(1, 5), u(0.01, 0.4), 10 ** u(-1, 2), u(0.05, 0.5)) for _ in range(n)]


def plain(s, r):
    rho, eps, eta = s.error_rate, s.check.false_accept, s.check.false_reject
    alive = [(1 - rho) * (1 - eta) ** k + rho * eps**k for k in range(r + 1)]
    if not alive[r]:
        return math.inf, math.inf
    return (s.generate_cost + s.check.cost * sum(alive[:r])) / alive[r], rho * eps**r / alive[r]


def exhaustive(steps, risk, most):
    cost = faults = np.zeros(())
    for s in steps:
        c, f = np.array([plain(s, r) for r in range(most + 1)]).T
        cost, faults = np.add.outer(cost, c), np.add.outer(faults, f)
    cost[faults > risk * (1 + 1e-12)] = np.inf
    return np.argwhere(cost <= cost.min() * (1 + 1e-12))[0].tolist(), cost.min()


@pytest.mark.skipif(not CASES.exists(), reason="the reference cases are not in this checkout")
def test_reference_cases():
    for case in json.loads(CASES.read_text()):
        steps = [step(*s.values()) for s in case["spec"]["steps"]]
        for name, planner in (("ceiling", ceiling_plan), ("best", best_plan)):
            plan, expected = planner(steps, case["spec"]["risk"]), case["expected"][name]
            assert plan.runs == expected["runs"]
            assert plan.cost == pytest.approx(expected["cost"], abs=1e-6)
            assert plan.expected_faults == pytest.approx(expected["expected_faults"], abs=1e-8)


pick = st.sampled_from
small_step = st.builds(
    step,
    pick([0, 1, 2, 7.5]),
    pick([0, 0.001, 0.1, 0.25, 0.5, 0.8]),
    pick([0.1, 1, 2, 30]),
    pick([0, 0.05, 0.25, 0.4]),
    pick([0, 0, 0.1, 0.2]),
)
# Drawing from a small pool makes equal steps, and so ties, common.
small_chain = st.lists(small_step, min_size=1, max_size=4).flatmap(
    lambda pool: st.lists(pick(pool), min_size=1, max_size=4)
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(small_chain, pick([0.5, 0.3, 0.1, 0.02, 0.003]))
def test_matches_exhaustive_search_with_its_tie_rule(steps, risk):
    plan = best_plan(steps, risk)
    runs, cost = exhaustive(steps, risk, 17)
    assert (plan.runs, plan.gap) == (runs, 0)
    assert plan.cost == pytest.approx(cost)
    either = best_plan(steps, risk, sequential=True)
    assert either.meets(risk) and either.cost <= cost * (1 + 1e-9)


@pytest.mark.parametrize("seed", range(30))
def test_matches_exhaustive_search_on_uneven_chains(seed):
    steps = uneven(5, seed)
    assert best_plan(steps, 0.05).runs == exhaustive(steps, 0.05, 12)[0]


@pytest.mark.parametrize(
    ("kinds", "repeat", "seed"), [(60, 1, 0), (60, 1, 1), (6, 15, 2), (2, 40, 3)]
)
def test_matches_an_integer_programme_on_longer_chains(kinds, repeat, seed):
    steps = uneven(kinds, seed)
    cost, faults = np.array([plain(s, r) for s in steps for r in range(20)]).T
    each = np.kron(np.eye(kinds), np.ones(20))
    limits = [LinearConstraint(each, repeat, repeat), LinearConstraint(faults * 1e5, ub=5000)]
    solved = milp(cost, constraints=limits, integrality=1, options={"mip_rel_gap": 0})
    plan = best_plan(steps * repeat, 0.05)
    assert plan.gap == 0 and plan.cost == pytest.approx(solved.fun, rel=1e-8)


def test_tie_between_different_steps():
    # Checking either step costs 3 more; checking the second is the smaller list, though riskier.
    steps = [step(1, 0.5, 1, 0), step(1, 0.25, 2, 0)]
    assert best_plan(steps, 0.5).runs == [0, 1]
    assert best_plan(steps[::-1], 0.5).runs == [0, 1]


def test_a_search_cut_short_states_a_true_gap(monkeypatch):
    steps = uneven(1000)
    exact = best_plan(steps, 0.01)
    monkeypatch.setattr(knapsack, "WORK", 0)
    rough = best_plan(steps, 0.01)
    assert exact.gap == 0 < rough.gap and rough.meets(0.01)
    assert rough.cost - rough.gap <= exact.cost <= rough.cost


@pytest.mark.parametrize("kinds", [1, 5000])
def test_100_000_steps_at_one_in_a_trillion(kinds):
    steps = uneven(kinds) * (100_000 // kinds)
    plan = best_plan(steps, 1e-12)
    assert plan.expected_faults > 0.999e-12 and plan.meets(1e-12)
    assert plan.gap < 1e-5 * plan.cost
    assert plan.cost <= ceiling_plan(steps, 1e-12).cost
    assert plan.finish_probability >= 0.99


@pytest.mark.parametrize("feedback", [False, True])
def test_every_corner_is_answered_or_refused(feedback):
    ends = [0, 0.3, 1]
    for g, rho, a, eps, eta, risk in itertools.product([0, 1], ends, [0, 1], ends, ends, [0, 0.01]):
        steps = [step(g, rho, a, eps, eta), step(1, 0.2, 1, 0)]
        possible = rho == 0 or (rho < 1 and eta < 1 and (eps == 0 or (risk > 0 and eps < 1)))
        try:
            plan = best_plan(steps, risk, Retries(feedback=feedback), sequential=True)
        except Unreachable as error:
            assert not possible and error.least > risk
        else:
            assert possible and plan.meets(risk) and math.isfinite(plan.cost)
            if not feedback and eta == 0:
                assert plan.runs == exhaustive(steps, risk, 8)[0]


def test_sequential_test_when_checks_reject_good_work():
    steps = [step(1, 0.2, 1, 0.3, 0.3)] * 100
    assert ceiling_plan(steps, 0.05).expected_faults == pytest.approx(0.155, abs=1e-3)
    assert 100 * assess(steps[0], Rule(8, 1)).cost == pytest.approx(2139, abs=1)
    plan = best_plan(steps, 0.05, sequential=True)
    assert plan.meets(0.05) and plan.cost < 2139 < best_plan(steps, 0.05).cost / 3


@pytest.mark.parametrize("rule", [Rule(0), Rule(3), Rule(3, 1), Rule(2, 3)])
@pytest.mark.parametrize(("eps", "eta"), [(0.3, 0.2), (0.5, 0.5), (0.7, 0)])
def test_following_a_rule_costs_what_was_predicted(rule, eps, eta):
    rng, costs, faults, n = random.Random(0), [], 0, 3000
    for _ in range(n):
        cost, decision = 0, None
        while decision != "accept":
            wrong, outcomes = rng.random() < 0.4, []
            while (decision := rule.decide(outcomes)) == "continue":
                outcomes.append(rng.random() < (eps if wrong else 1 - eta))
            cost += 2 + len(outcomes)
        costs.append(cost)
        faults += wrong
    unit = assess(step(2, 0.4, 1, eps, eta), rule)
    assert np.mean(costs) == pytest.approx(unit.cost, abs=4 * np.std(costs) / n**0.5 + 1e-9)
    assert faults / n == pytest.approx(
        unit.expected_faults, abs=4 * (unit.expected_faults / n) ** 0.5
    )


def test_segments_beat_steps_and_outcome_when_a_check_has_a_fixed_cost():
    steps = [step(1, 0.02, 50, 0.3)] * 100
    segments = segment_plan(steps, steps[0].check, 0.05)
    assert best_plan(steps, 0.05).cost == pytest.approx(15_937, abs=1)
    assert outcome_plan(steps, steps[0].check, 0.05).cost == pytest.approx(1447, abs=1)
    halves = [join(steps[:50], steps[0].check)] * 2
    assert fixed_plan(halves, [4, 4]).cost == pytest.approx(909, abs=1)
    assert (
        segment_plan(steps, steps[0].check, 0.05, length=50).runs == exhaustive(halves, 0.05, 12)[0]
    )
    assert segments.cost < 910 and len(segments.units) == math.ceil(100 / segments.length)


def test_a_floor_sets_the_least_risk():
    steps = [Step(1, 0.2, Check(1, 0.3, miss_curve=floored_curve(0.3, 0.05)))] * 10
    least = 10 * 0.2 * 0.05 / (0.8 + 0.2 * 0.05)
    assert best_plan(steps, least * 1.01).meets(least * 1.01)
    assert not ceiling_plan(steps, least * 1.01).meets(least * 1.01)
    with pytest.raises(Unreachable) as refusal:
        best_plan(steps, least * 0.99)
    assert refusal.value.least == pytest.approx(least)


def test_a_geometric_curve_is_an_independent_check():
    curve = Check(2, 0.3, 0.1, tuple(0.3**r for r in range(1, 12)))
    measured = best_plan([Step(1, 0.2, curve), *uneven(3)], 0.01)
    known = best_plan([step(1, 0.2, 2, 0.3, 0.1), *uneven(3)], 0.01)
    assert measured.runs == known.runs and measured.cost == pytest.approx(known.cost)


def test_a_deterministic_check_runs_once():
    once = Step(1, 0.2, Check(1, 0.1, miss_curve=(0.1,)))
    assert fixed_plan([once], [5]).runs == best_plan([once], 0.03).runs == [1]
    with pytest.raises(Unreachable):
        best_plan([once], 0.01)


@pytest.mark.parametrize("attempts", [None, 4])
def test_feedback_sums_the_worst_case_over_attempts(attempts):
    plan = best_plan([step(1, 0.2, 1, 0.3)] * 5, 0.01, Retries(attempts=attempts, feedback=True))
    worst = sum(u.rule.attempts * 0.3**u.rule.lead for u in plan.units)
    assert plan.expected_faults == pytest.approx(worst) and 0.005 < worst <= 0.01


def test_retry_budget():
    unit = fixed_plan([step(1, 0.5, 1, 0)] * 10, [1] * 10).units[0]
    assert unit.rule.attempts == math.ceil(math.log2(10 / 0.01))
    assert fixed_plan([step(1, 0, 1, 0.5)], [3]).units[0].rule.attempts == 1


def test_an_open_ended_loop_stays_within_its_budgets():
    units = [open_ended_unit(step(1, 0.6, 1, 0.3, 0.1), index, 0.05) for index in range(200)]
    assert sum(u.expected_faults for u in units) <= 0.05
    assert sum((1 - u.kept) ** u.rule.attempts for u in units) <= 0.01


def test_a_nearly_useless_check_is_refused_before_filling_memory():
    with pytest.raises(InputError, match="choices of check runs"):
        best_plan([step(1, 0.2, 1, 1 - 1e-9)], 0.01)
