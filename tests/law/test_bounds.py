import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ringtrue.core.errors import InputError
from ringtrue.law import bounds, outcome
from ringtrue.law.plans import best_plan, ceiling_plan
from ringtrue.law.steps import Check, Step

quick = settings(max_examples=60, derandomize=True, deadline=None)
cost, rate = st.floats(0.01, 100), st.floats(0.01, 0.9)
risks = st.floats(-12, -0.5).map(lambda power: 10**power)


def test_entropy_law_example():
    problem = [0.4, 0.3, 0.2, 0.1], [0.5] * 4, 1 / 8
    assert bounds.entropy_runs(*problem) == [5, 5, 6, 7]
    assert bounds.entropy_bounds(*problem) == pytest.approx((4.846, 5.846), abs=1e-3)


def test_an_exact_power_takes_no_extra_run():
    assert [bounds.entropy_runs([1], [0.1], 0.1**r)[0] for r in range(1, 13)] == [*range(1, 13)]


@quick
@given(st.lists(st.builds(Step, cost, rate, st.builds(Check, cost, rate)), min_size=1), risks)
def test_the_lemma_and_the_chain_law_hold(steps, risk):
    best, ceiling = best_plan(steps, risk), ceiling_plan(steps, risk)
    lower, upper = bounds.chain_bounds(steps, risk)
    assert ceiling.meets(risk)
    assert lower * (1 - 1e-9) <= best.cost <= ceiling.cost * (1 + 1e-9) <= upper * (1 + 1e-8)
    for step, unit in zip(steps, best.units, strict=True):
        values = unit.cost, unit.expected_faults
        for (low, high), value in zip(bounds.lemma(step, unit.rule.lead), values, strict=True):
            assert low * (1 - 1e-9) <= value <= high * (1 + 1e-9)


@quick
@given(st.lists(cost, min_size=1, max_size=20), rate, risks)
def test_unknown_length_never_overspends(costs, miss, risk):
    runs = bounds.unknown_length_runs(costs * 50, miss, risk)
    assert sum(miss**r for r in runs) <= risk
    assert runs[: len(costs)] == bounds.unknown_length_runs(costs, miss, risk)


@pytest.mark.parametrize(
    ("step", "why"),
    [
        (Step(1, 0.2, Check(0, 0.3)), "free check"),
        (Step(1, 0.2, Check(1, 1)), "below 1"),
        (Step(1, 1, Check(1, 0.3)), "error rates below 1"),
    ],
)
def test_the_law_says_where_it_has_no_schedule(step, why):
    with pytest.raises(InputError, match=why):
        bounds.ceiling_runs([step], 0.01)


def test_perfect_checks_make_outcome_gating_exponentially_dearer():
    ratio = outcome.outcome_gating([0.1] * 30, 0).cost / outcome.step_gating([0.1] * 30, 0).cost
    assert ratio == pytest.approx(0.9**-29)


def test_needed_false_acceptance_rates():
    rates, needed = [0.1] * 30, outcome.needed_false_accept(30, 0.1, 0.05, 0.2)
    assert outcome.step_gating(rates, needed.step_sufficient, 0.2).precision >= 0.95
    assert outcome.step_gating(rates, needed.step_necessary, 0.2).precision <= 0.95
    assert outcome.outcome_gating(rates, needed.outcome, 0.2).precision == pytest.approx(0.95)
    assert outcome.needed_false_accept(100_000, 0.1, 1e-12) == pytest.approx(
        (9e-17, 9e-17, 0), rel=1e-6, abs=0
    )
