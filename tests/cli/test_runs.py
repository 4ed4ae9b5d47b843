import json
import subprocess
import sys

import pytest

import ringtrue
from ringtrue.cli.app import main
from tests.fakes import TASK, Biased, reviews


@pytest.fixture
def cli(monkeypatch, capsys):
    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["ringtrue", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run


def test_runs_show_and_export_read_the_log(cli, tmp_path):
    assert cli("runs", "--json")[:2] == (0, "[]\n")
    result = ringtrue.label(reviews(6), **TASK, model=Biased())
    (listed,) = json.loads(cli("runs", "--json")[1])
    assert listed.keys() >= {"run", "status", "calls", "tokens_in", "tokens_out", "cost", "seconds"}
    assert json.loads(cli("show", result.run[:5], "--json")[1]) == listed
    assert result.run in cli("runs")[1]
    assert "Labelled 6 of 6 rows" in cli("show", "last")[1]
    assert cli("export", "last", "--out", tmp_path / "out.json")[0] == 0
    assert json.loads((tmp_path / "out.json").read_text()) == result.records()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["label", "absent.csv", "--question", "Q", "--labels", "a,b"], "absent.csv"),
        (["label", "absent.csv", "--labels", "a,b"], "needs --question"),
        (["show", "r1"], "no log"),
    ],
)
def test_bad_input_exits_with_2_and_one_line(cli, arguments, message):
    status, out, error = cli(*arguments)
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert message in error


def test_help_loads_no_heavy_library():
    code = "import sys, ringtrue.cli.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "langgraph", "sqlalchemy", "scipy", "polars", "openai"} & set(loaded)
