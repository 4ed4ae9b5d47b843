import json
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from ringtrue.cli.plan import plan

CASES = Path(__file__).parents[3] / "shared" / "chain_cases.json"
STEP = {"error_rate": 0.2, "false_accept": 0.3}


@pytest.fixture
def run(tmp_path):
    app = typer.Typer()
    app.command()(plan)

    def invoke(spec, *options):
        (tmp_path / "a.json").write_text(json.dumps(spec))
        arguments = [str(tmp_path / "a.json"), *options]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    return invoke


@pytest.mark.skipif(not CASES.exists(), reason="the reference cases are not in this checkout")
def test_json_matches_the_reference_cases(run):
    for case in json.loads(CASES.read_text()):
        found = json.loads(run(case["spec"], "--json"))
        for schedule, expected in case["expected"].items():
            for key, value in expected.items():
                assert found[schedule][key] == pytest.approx(value, rel=1e-7, abs=1e-8)


def test_people_get_the_table_the_bounds_and_a_plot(run):
    text = run({"steps": [STEP | {"name": "[red]a\x1b[2J", "repeat": 4}]}, "--risk", "5%")
    for part in ("risk 0.05", "17.2", "18.27", "least cost", "this plan", "Assumed", "[red]a"):
        assert part in text
    assert "\x1b" not in text


def test_a_long_chain_fits_on_a_screen(run):
    text = run({"risk": 0.01, "steps": [STEP | {"check_cost": i + 1} for i in range(200)]})
    assert "21-200" in text and len(text.splitlines()) < 50


def test_the_default_path_loads_nothing_heavy(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps({"risk": 0.01, "steps": [STEP]}))
    code = (
        "import sys; from ringtrue.cli.plan import plan; plan(sys.argv[1]);"
        "sys.exit(' '.join({'scipy', 'matplotlib', 'torch', 'langgraph'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "a.json"], check=True)
