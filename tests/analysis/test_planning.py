from collections.abc import Sequence

import pytest

from ringtrue.analysis.calibration import Trial, calibrate
from ringtrue.analysis.planning import ChainSpec, StepSpec, load_spec
from ringtrue.core.errors import InputError
from ringtrue.law.steps import NO_CHECK, Check, Step

STEP = {"generate_cost": 1, "error_rate": 0.07, "check_cost": 2, "false_accept": 0.3}


def spec(top=(), **step):
    return load_spec({"risk": 0.01, "steps": [STEP | step], **dict(top)}, ChainSpec)


def test_numbers_as_people_type_them():
    assert spec({"risk": "1e-2"}, error_rate="7 %", check_cost="2") == spec()
    assert spec(repeat=3).to_chain().steps == (Step(1, 0.07, Check(2, 0.3)),) * 3


@pytest.mark.parametrize(
    ("top", "step", "message"),
    [
        ({}, {"false_acept": 1}, "step 1: unknown key 'false_acept'; did you mean false_accept"),
        ({"Risk": 1}, {}, "did you mean risk"),
        ({"risk": 5}, {}, "risk: should be a probability .* not 5"),
        ({"risk": 1}, {}, "below 1"),
        ({"risk": True}, {}, "not True"),
        ({"steps": []}, {}, "steps: should not be empty"),
        ({"steps": STEP}, {}, "steps: should be a list"),
        ({"steps": [3]}, {}, "step 1: should be a mapping"),
        ({"give_up": 0}, {}, "give_up must be above 0"),
        ({"outcome_check": {"cost": 3}}, {}, "outcome_check: false_accept is missing"),
        ({}, {"error_rate": "0,05"}, "step 1 error_rate: .* not '0,05'"),
        ({}, {"error_rate": float("nan")}, "probability"),
        ({}, {"error_rate": None}, "step 1: error_rate is missing"),
        ({}, {"false_accept": None}, "step 1: false_accept is missing"),
        ({}, {"check_cost": -1}, "check_cost: should be greater"),
        ({}, {"repeat": 10**12}, "at most 1,000,000 steps"),
        ({}, {"miss_curve": [0.3, 0.4]}, "never rise"),
        ({}, {"miss_curve": [0.2]}, "give only the curve"),
        ({}, {"floor": 0.5}, "cannot be above"),
        ({}, {"calibration": "absent.json"}, "Cannot read absent.json"),
    ],
)
def test_bad_specs_name_the_place_and_the_cause(top, step, message):
    with pytest.raises(InputError, match=message):
        spec(top, **step).to_chain()


def test_ways_to_describe_a_check():
    def curve(**step):
        return spec(**step).to_chain().steps[0].check.miss_curve

    assert curve(deterministic=True) == (0.3,)
    assert curve(false_accept=None, miss_curve=[0.3, 0.1, 0.01], floor=0.05) == (0.3, 0.1, 0.05)
    assert curve(floor=0.125)[:3] == pytest.approx((0.3, 0.16, 0.132))
    assert spec(false_accept=None, check_cost=None).to_chain().steps[0].check == NO_CHECK


def test_measured_rates_come_from_a_file_beside_the_spec(tmp_path):
    trials = [Trial(False, [i < 20] * 4, 3.0) for i in range(100)] + [
        Trial(True, [1] * 4, 3.0)
    ] * 300
    measured = calibrate(trials, sampled=True)
    (tmp_path / "judge.json").write_text(measured.model_dump_json())

    def load(step, top=""):
        (tmp_path / "a.yaml").write_text(f"risk: 0.5\n{top}\nsteps: [{{{step}}}, {{{step}}}]")
        return load_spec(tmp_path / "a.yaml", ChainSpec)

    loaded = load("calibration: judge.json")
    assert loaded.to_chain().steps[0] == Step(1, measured.error_rate.bound, measured.check(3))
    sources, confidence = loaded.basis()
    assert set(sources.values()) == {"measured"} and confidence == pytest.approx(0.95)
    sources, _ = load("calibration: judge.json, error_rate: 0.1", "feedback: true").basis()
    assert sources["error_rate"] == sources["worst_case_false_accept"] == "assumed"
    for step, message in (
        ("calibration: judge.json, independent: true", "correlated"),
        ("calibration: judge.json, false_accept: 0.01", "not both"),
        ("calibration: a.yaml", "not written by"),
    ):
        with pytest.raises(InputError, match=message):
            load(step)


def test_a_runner_can_add_keys_and_leave_rates_out():
    class Prompted(StepSpec):
        prompt: str

    class Runnable(ChainSpec):
        steps: Sequence[Prompted]

    (step,) = load_spec({"steps": [{"prompt": "Add."}]}, Runnable, risk="1%").steps
    assert step.prompt == "Add." and not step.rated
    with pytest.raises(InputError, match="did you mean prompt"):
        load_spec({"risk": 0.1, "steps": [{"promt": "Add."}]}, Runnable)
