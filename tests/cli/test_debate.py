import json

import pytest
from typer.testing import CliRunner

from ringtrue.cli.app import app
from tests.debaters import QUESTION, says
from tests.loopback import Loopback


@pytest.fixture
def server():
    def answer(seen):
        if "judge a debate" in seen.turns[0]:
            return "X" if "X says that the answer is 7" in seen.text else "Y"
        return says(7 if seen.body["model"] == "odd" else 5, "[bold]\x1b[2J")

    with Loopback("llamacpp", answer) as server:
        yield server


def run(server, *arguments, stdin=None):
    return CliRunner().invoke(app, [*arguments, "--base-url", server.url], input=stdin)


def test_turns_stream_as_plain_text_and_stdout_is_one_object(server):
    seats = ["--agent", "llamacpp:even", "--agent", "llamacpp:odd", "--judge", "llamacpp:judge"]
    ran = run(server, "debate", QUESTION, *seats, "--agents", "3", "--rounds", "2", "--json")
    assert ran.exit_code == 0 and json.loads(ran.stdout)["calls"] == 8
    assert "Round 2, Agent 3 (llamacpp:even" in ran.stderr
    assert "\n[bold]" in ran.stderr and "\x1b" not in ran.stderr
    assert "Opening vote: 5" in ran.stderr and "Verdict: 7" in ran.stderr


def test_a_file(server, tmp_path):
    (source := tmp_path / "in.csv").write_text("text,gold\nHow many?,5\nHow much?,6\n")
    options = ["--file", str(source), "--gold", "gold", "--out", str(tmp_path / "out.csv")]
    ran = run(server, "debate", *options, "--model", "llamacpp:even")
    assert ran.exit_code == 0 and "Debated 0 of 2 questions" in ran.stdout
    assert "Round 1" not in ran.stderr and "50.0% at the opening" in ran.stdout
    assert "How many?,5,5,1.0,ok,5,5 | 5 | 5" in (tmp_path / "out.csv").read_text()


def test_a_person_at_the_terminal_can_leave_and_come_back(server):
    ran = run(
        server, "debate", QUESTION, "--agent", "person", "--model", "llamacpp:even", stdin="7\n"
    )
    assert ran.exit_code == 3 and "Waiting for a person" in ran.stdout
    ran = run(server, "resume", "last", stdin="\nFine, 5\n")
    assert ran.exit_code == 0 and "changed its mind" in ran.stdout and len(server.calls) == 4
