"""The main job from the command line, as an installed user runs it."""

import csv
import json
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
import sysconfig
import time
import venv

import pytest

import ringtrue

pytestmark = pytest.mark.model

SMALL = "local:HuggingFaceTB/SmolLM2-135M"
TASK = [
    "--question",
    "What is this ticket about?",
    "--labels",
    "billing,delivery,software bug,login",
]


def output(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def logged_calls(db):
    try:
        with sqlite3.connect(f"file:{db}?mode=ro", uri=True) as connection:
            return connection.execute("SELECT id, key, seconds FROM call ORDER BY id").fetchall()
    except sqlite3.OperationalError:
        return []


@pytest.fixture(scope="module")
def source(project, tmp_path_factory):
    """The project's files as a git repository of their own, away from the checkout."""
    copy = tmp_path_factory.mktemp("source")
    shutil.copytree(project / "src", copy / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(project / name, copy)
    git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]):
        output(*git, *command)
    return copy


def install(requirement, folder):
    """A new environment that holds its own ringtrue and borrows only the dependencies."""
    venv.create(folder)
    python = folder / "bin/python"
    output(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", requirement)
    (site,) = folder.glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert output(python, "-c", "import ringtrue; print(ringtrue.__file__)").startswith(str(folder))
    return folder / "bin/ringtrue"


def test_the_readmes_first_command_from_a_wheel(project, source, tmp_path):
    output(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    program = install(next(tmp_path.glob("*.whl")), tmp_path / "env")
    shutil.copytree(project / "examples", tmp_path / "examples")
    readme = (project / "README.md").read_text().replace("\\\n", "")
    arguments = shlex.split(re.search(r"^\./run ringtrue (label .*)", readme, re.MULTILINE)[1])
    assert "Labelled 60 of 60 rows" in output(program, *arguments, cwd=tmp_path)
    rows = list(csv.DictReader((tmp_path / "labelled.csv").read_text().splitlines()))
    assert rows[6]["id"] == "007"
    assert sum(row["predicted"] == row["intended"] for row in rows) >= 45


def test_a_killed_run_resumes_to_the_same_file_from_a_git_install(project, source, tmp_path):
    program = install(f"git+{source.as_uri()}", tmp_path / "env")
    label = [program, "label", project / "examples/tickets.csv", *TASK, "--model", SMALL]
    unbroken, resumed, db = tmp_path / "unbroken.csv", tmp_path / "resumed.csv", tmp_path / "k.db"
    whole = json.loads(output(*label, "--out", unbroken, "--json", cwd=tmp_path))

    with subprocess.Popen([*label, "--out", resumed, "--db", db], cwd=tmp_path) as process:
        while len(logged_calls(db)) < 70 and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    before = logged_calls(db)
    assert 0 < len(before) < whole["calls"]
    assert not resumed.exists()
    assert ringtrue.runs(db=db)[0].status == "stopped"

    again = json.loads(output(program, "resume", "last", "--db", db, "--json"))
    assert resumed.read_bytes() == unbroken.read_bytes()
    assert (again["calls"], logged_calls(db)[: len(before)]) == (whole["calls"], before)


@pytest.mark.parametrize("method", ["gibbs", "block-gibbs", "bootstrap"])
def test_in_context_methods_run_on_a_chat_model(method):
    texts = ["I love it.", "I hate it.", "Wonderful!", "Terrible.", "So good.", "So bad."]
    result = ringtrue.label(
        texts,
        question="What is the sentiment?",
        labels="negative,positive",
        model=f"{SMALL}-Instruct",
        learner="in-context",
        method=method,
        rounds=1,
        max_drop=1000,
    )
    assert set(result.predicted) <= {"negative", "positive"}
    with ringtrue.open_log(result.run) as log:
        assert [verdict.passed for verdict in log.verdicts()] == [True]
        assert any(prefix["history"] for prefix in log.calls.prefixes().values())
        assert [step.name for step in log.steps()] == ["zero-shot", "round 0", "round 1"]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("local:./no/such/folder", "Cannot load the model"),
        ("local:sentence-transformers/all-MiniLM-L6-v2", "does not predict the next token"),
    ],
)
def test_a_model_that_cannot_serve_is_refused_in_one_message(model, message):
    with pytest.raises(ringtrue.InputError, match=message):
        ringtrue.label(["text"], question="Good?", labels="no,yes", model=model)
    assert ringtrue.runs() == []
