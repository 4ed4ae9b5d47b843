import itertools
import json

import pytest

from ringtrue.api.plan import plan
from ringtrue.core.errors import InputError
from ringtrue.law.steps import Unreachable
from ringtrue.report.plan_plot import draw

STEP = {"generate_cost": 1, "error_rate": 0.02, "check_cost": 50, "false_accept": 0.3}
SPEC = {"risk": 0.05, "steps": [STEP | {"repeat": 100}]}
SUITE = {"check_cost": 50, "false_accept": 0.3}


def test_other_gatings_are_weighed_only_with_their_own_checks():
    assert set(plan(SPEC).choices.plans) == {"ceiling", "best"}
    assert plan(SPEC | {"outcome_check": SUITE}).recommended.gating == "outcome"
    assert plan(SPEC | {"outcome_check": SUITE, "segment_check": SUITE}).recommended.length < 100
    dear = SUITE | {"check_cost": 5000}
    assert plan(SPEC | {"outcome_check": dear, "segment_check": dear}).recommended.gating == "step"


def test_a_ceiling_that_misses_is_flagged_and_the_sequential_test_recommended():
    step = {"repeat": 100, "error_rate": 0.2, "false_accept": 0.3, "false_reject": 0.3}
    found = plan({"risk": 0.05, "steps": [step]}).to_json()
    assert not found["ceiling"]["meets_risk"] and not found["bounds"]["apply"]
    assert found["recommended"] == found["sequential"] and set(found["best"]["trail"]) == {None}


def test_unchecked_steps_can_still_be_gated_at_the_end():
    spec = {"risk": 0.01, "steps": [{"error_rate": 0.1, "repeat": 5}]}
    with pytest.raises(Unreachable, match=r"below 0\.5"):
        plan(spec)
    found = plan(spec | {"outcome_check": SUITE}).to_json()
    assert found["best"] is None and "0.5" in found["missing"]["best"]
    assert found["recommended"]["gating"] == "outcome"


def test_corners_give_valid_json_or_a_refusal():
    for rho, eps, eta, cost, risk in itertools.product(*[[0, 0.3, 1]] * 3, [0, 1], [0, 1e-12]):
        check = {"false_accept": eps, "false_reject": eta, "check_cost": cost}
        steps = [check | {"error_rate": rho, "repeat": 2}]
        possible = rho == 0 or (rho < 1 and eta < 1 and (eps == 0 or (risk > 0 and eps < 1)))
        try:
            result = plan({"risk": risk, "steps": steps, "segment_check": check})
        except Unreachable:
            assert not possible
            continue
        assert json.loads(json.dumps(result.to_json(), allow_nan=False))["recommended"][
            "meets_risk"
        ]
        assert possible


def test_the_plot_shows_cost_falling_as_risk_is_allowed(tmp_path):
    result = plan(SPEC, plot=tmp_path / "a.png")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    ceiling, best, _ = (
        line.get_ydata() for line in draw(result.choices, result.tradeoff).axes[0].lines
    )
    assert list(best) == sorted(best, reverse=True) and all(best <= ceiling)
    for name, message in (("a.txt", "name it .png"), ("absent/a.svg", "Cannot write")):
        with pytest.raises(InputError, match=message):
            plan(SPEC, plot=tmp_path / name)
