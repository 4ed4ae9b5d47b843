import csv
import json
import random

import pytest
from typer.testing import CliRunner

import ringtrue
from ringtrue.cli.app import app


def calibrate(rows, **options):
    return ringtrue.calibrate(rows, progress=False, **options).summary


def test_a_blind_spot_shows_as_a_floor_that_no_plan_goes_below(tmp_path):
    async def judge(candidate, seed, row):
        assert "correct" not in row
        return candidate != "plain" or random.Random(seed).random() < 0.2

    kinds = ["right"] * 100 + ["subtle"] * 30 + ["plain"] * 70
    rows = [{"candidate": kind, "correct": kind == "right"} for kind in kinds]
    summary = calibrate(rows, verify=judge, runs=6, save=tmp_path / "judge.json")
    assert summary["floor"]["estimate"] == 0.3 < summary["floor"]["bound"]
    assert summary["calibration"]["correlated"] and summary["more_needed"] is None

    step = {"python": lambda: "right", "verify": judge, "calibration": tmp_path / "judge.json"}
    with pytest.raises(ringtrue.InputError, match="out of reach"):
        ringtrue.run_chain({"risk": 0.2, "steps": [step]})
    for verify, level in ((judge, "certified"), (lambda _: True, "conditional")):
        result = ringtrue.run_chain({"risk": 0.45, "steps": [step | {"verify": verify}]})
        assert result.summary["certificate"]["level"] == level


def test_recorded_outcomes_are_read_as_people_write_them():
    rows = [
        {"Correct": " Yes", "outcomes": [True, True]},
        {"Correct": "WRONG", "outcomes": "Pass, fail"},
        {"Correct": "0", "outcomes": "0"},
    ]
    summary = calibrate(rows)
    assert [rate["estimate"] for rate in summary["calibration"]["miss_curve"]] == [0.5, 0]
    assert summary["error_rate"]["estimate"] == pytest.approx(2 / 3)
    assert calibrate([*rows, {"Correct": "", "outcomes": "pass"}])["error_rate"] is None
    with pytest.raises(ringtrue.InputError, match="Row 4 has 'maybe'"):
        calibrate([*rows, {"Correct": "maybe", "outcomes": "pass"}])
    with pytest.raises(ringtrue.InputError, match="both kinds"):
        calibrate(rows[1:])


def test_a_check_that_never_works_measures_nothing():
    rows = [{"text": "a", "correct": True}, {"text": "b", "correct": False}]
    with pytest.raises(ringtrue.RingtrueError, match="every candidate"):
        calibrate(rows, verify="no-such-command-here")


def test_a_run_is_exported_marked_and_calibrated(tmp_path):
    def call(*words):
        words = ["chain", "calibrate", *map(str, words), "--json"]
        return json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)

    step = {"python": lambda seed: seed % 4, "verify": lambda n: n != 3}
    ringtrue.run_chain({"steps": [step], "attempts": 20}, [{"input": 0}] * 60)
    path = tmp_path / "marks.csv"
    count = call("--from-run", "last", "--out", path)["candidates"]
    with path.open(encoding="utf-8-sig") as file:
        rows = [row | {"correct": row["candidate"] != "3"} for row in csv.DictReader(file)]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    summary = call(path, "--risk", "1%", "--save", tmp_path / "check.json")["summary"]
    assert (summary["calibration"]["right"], summary["calibration"]["wrong"]) == (60, count - 60)
    assert summary["false_accept"]["estimate"] == 0 and summary["more_needed"]["wrong"] > 0
    assert summary["calibration"]["generate_cost"] > 0

    spec = {"risk": 0.2, "steps": [step | {"calibration": tmp_path / "check.json"}]}
    assert ringtrue.run_chain(spec).summary["certificate"]["level"] == "certified"


def test_a_resumed_chain_keeps_the_calibration_that_it_began_with(tmp_path):
    rows = [{"correct": n % 4 > 0, "outcomes": [n % 4 > 0]} for n in range(400)]
    calibrate(rows, save=tmp_path / "check.json")
    step = {"command": "echo 1", "verify": "true", "calibration": tmp_path / "check.json"}
    first = ringtrue.run_chain({"steps": [step]}, risk="5%")
    (tmp_path / "check.json").unlink()
    assert ringtrue.resume(first.run).summary == first.summary
