import json
import random
import statistics

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from typer.testing import CliRunner

import ringtrue
from ringtrue.cli.app import app
from tests.loopback import Answer, Loopback


def run(spec, rows=None, **options):
    return ringtrue.run_chain(spec, rows, progress=False, **options)


def simulated(rho, eps, eta):
    """A value counts the wrong steps so far. A check judges only what is new to it."""

    async def step(previous, seed):
        return previous + (random.Random(seed).random() < rho)

    async def check(value, previous, seed):
        return random.Random(seed).random() < (eps if value > previous else 1 - eta)

    rates = {"error_rate": rho, "false_accept": eps, "false_reject": eta, "check_cost": 0.5}
    return {"python": step, "verify": check, "repeat": 2, **rates}


async def whole(value, seed):
    return random.Random(seed).random() < (0.3 if value else 0.9)


@pytest.mark.parametrize(
    ("eta", "schedule", "followed"),
    [(0, "recommended", "best"), (0.3, "sequential", "sequential"), (0, "outcome", "outcome")],
)
def test_simulated_chains_match_the_predicted_cost_and_faults(eta, schedule, followed):
    spec = {"risk": 0.15, "give_up": 1e-9, "steps": [simulated(0.4, 0.35, eta)]}
    spec["steps"][0]["generate_cost"] = 6
    if schedule == "outcome":
        spec["outcome_check"] = {"verify": whole, "false_accept": 0.3, "false_reject": 0.1}
    rows = 400
    result = run(spec, [{"input": 0}] * rows, schedule=schedule)
    certificate = result.summary["certificate"]
    assert (certificate["schedule"], certificate["level"]) == (followed, "conditional")
    faults = [min(int(x), 1) if schedule == "outcome" else int(x) for x in result.predicted]
    error = (certificate["bound"] / rows) ** 0.5
    assert statistics.fmean(faults) == pytest.approx(certificate["bound"], abs=3.5 * error)
    # Attempts are geometric, so a chain's cost has a spread below its mean.
    assert certificate["actual_cost"] == pytest.approx(certificate["planned_cost"], rel=3 / 20)


def test_a_run_that_refutes_its_rates_claims_nothing():
    step = simulated(0.6, 0.3, 0) | {"error_rate": 0.1}
    result = run({"steps": [step], "attempts": 50}, [{"input": 0}] * 10)
    certificate = result.summary["certificate"]
    assert (certificate["level"], certificate["bound"]) == ("uncertified", None)
    assert "refutes its rates" in str(result)


class Counter(ringtrue.Model):
    price = ringtrue.Price(0, 0)

    def __init__(self, finish="stop"):
        self.seen, self.finish = [], finish

    async def generate(self, request):
        self.seen.append(request.prompt.text)
        return ringtrue.Reply(str(len(self.seen)), self.finish)


def test_prompts_see_columns_earlier_steps_and_feedback_but_never_gold():
    model = Counter()
    steps = [
        {"name": "First", "prompt": "{input} {Topic} {{x}} {}"},
        {"prompt": "{first} {previous}", "verify": lambda text: (text == "3", "Not three.")},
    ]
    rows = [{"text": "{previous}", "topic": "t", "gold": 3}]
    result = run({"steps": steps, "feedback": True}, rows, model=model, gold="gold")
    assert model.seen[:2] == ["{previous} t {x} {}", "1 1"] and "Not three." in model.seen[2]
    assert result.summary["gold"] == {"rows": 1, "right": 1}
    assert result.summary["certificate"]["level"] == "uncertified"
    with pytest.raises(ringtrue.InputError, match="not a column"):
        run({"steps": [{"prompt": "{gold}"}]}, rows, model=model, gold="gold")


def test_a_reply_that_was_cut_off_is_never_kept():
    with pytest.raises(ringtrue.GateExhausted, match="cut off") as failed:
        run({"steps": [{"prompt": "Write.", "verify": lambda _: True}]}, model=Counter("cut off"))
    assert failed.value.result.predicted == [None] and failed.value.result.calls == 5


def test_each_run_of_a_judge_is_its_own_call_and_typed_rates_cover_only_one():
    class Agrees(Counter):
        async def generate(self, request):
            return ringtrue.Reply("yes")

    step = {"python": lambda: "x", "verify": {"judge": True, "model": Agrees()}}
    assert run({"steps": [step], "checks": 4}).calls == 4
    step |= {"error_rate": 0.3, "false_accept": 0.2}
    with pytest.raises(ringtrue.InputError, match="out of reach"):
        run({"steps": [step]})
    certificate = run({"steps": [step | {"independent": True}]}).summary["certificate"]
    assert certificate["level"] == "conditional" and "independence" in certificate["assumed"]


def test_a_ceiling_that_misses_the_risk_is_followed_but_not_certified():
    step = {"python": lambda: 1, "verify": lambda _: True, "repeat": 3}
    step |= {"error_rate": 0.2, "false_accept": 0.3, "false_reject": 0.5}
    spec = {"risk": 0.05, "steps": [step]}
    summary = run(spec, schedule="ceiling").summary
    assert summary["places"][0]["checks"] == sum(ringtrue.plan(spec).to_json()["ceiling"]["runs"])
    assert summary["certificate"]["level"] == "uncertified"


def test_a_rejected_segment_is_redone_whole_from_unspoiled_values():
    def step(previous, step, attempt):
        previous.append([step, attempt])
        return previous

    check = {"verify": lambda value: value[-1] != [4, 1], "length": 2}
    spec = {"steps": [{"python": step, "repeat": 5}], "segment_check": check}
    result = run(spec, input=[])
    assert json.loads(result.predicted[0]) == [[1, 1], [2, 1], [3, 2], [4, 2], [5, 1]]
    with ringtrue.open_log(result.run) as log:
        assert [step.accepted for step in log.steps()] == [True, False, True, True]
        assert len(log.policy()) == len(log.contexts()) == 5


def test_a_loop_checks_more_as_it_goes_and_stops_at_its_cap():
    checks = []
    step = {"python": lambda n: n + 1, "verify": lambda n: checks.append(n) or True}
    spec = {"steps": [step | {"error_rate": 0.2, "false_accept": 0.5}], "until": lambda n: n == 40}
    assert run(spec, input=0).predicted == ["40"]
    assert checks.count(40) > checks.count(1)
    wrong = [0.2 * 0.5 ** checks.count(n) for n in range(1, 41)]
    assert sum(w / (w + 0.8) for w in wrong) <= 0.01
    with pytest.raises(ringtrue.GateExhausted, match="max_steps"):
        run(spec | {"max_steps": 3}, input=0)


def test_resume_redoes_no_step_check_or_call():
    made, checked, model = [], [], Counter()
    step = {"python": lambda n: made.append(n) or len(made)}
    step["verify"] = lambda n: checked.append(n) or n > 1
    spec = {"steps": [step, {"prompt": "{previous}", "repeat": 2}], "checks": 2}
    with pytest.warns(ringtrue.StoppedWarning):
        stopped = run(spec, model=model, max_calls=1)
    assert stopped.predicted == [None]
    result = ringtrue.resume(stopped.run, spec=spec, model=model, max_calls=9, progress=False)
    assert (result.predicted, len(made), checked, model.seen) == (["2"], 2, [1, 2, 2], ["2", "1"])


def test_the_graph_streams_and_goes_on_from_a_checkpoint():
    made = []

    def step(n):
        made.append(n)
        if len(made) == 3:
            raise OSError("full")
        return n + 1

    spec = {"steps": [{"python": step, "verify": lambda n: len(made) > 1, "repeat": 2}]}
    graph = ringtrue.chain_graph(spec, checkpointer=InMemorySaver(), input=0)
    thread, nodes = {"configurable": {"thread_id": "1"}}, []
    with pytest.raises(OSError, match="full"):
        nodes.extend(name for update in graph.stream({}, thread) for name in update)
    assert nodes == ["prepare", "generate", "verify", "generate", "verify"]
    output = graph.invoke(None, thread)
    assert (output["status"], output["predicted"], made) == ("done", ["2"], [0, 0, 1, 1])


def test_side_effects_are_undone_after_a_rejection_and_after_a_stop():
    world, made = [], []

    def edit(_):
        made.append(1)
        world.append(len(made))
        if len(made) == 3:
            raise KeyboardInterrupt

    def restore(saved):
        world[:] = saved

    steps = [{"python": edit, "verify": lambda _: world != [1], "repeat": 2}]
    spec = {"steps": steps, "snapshot": lambda: world, "restore": restore}
    with pytest.warns(ringtrue.StoppedWarning):
        stopped = run(spec)
    ringtrue.resume(stopped.run, spec=spec, progress=False)
    assert world == [2, 4]


def test_the_command_line_runs_resumes_and_fails(tmp_path):
    spec, out = tmp_path / "chain.yaml", tmp_path / "out.csv"
    (tmp_path / "checks.py").write_text("def small(text):\n    return int(text) < 5\n")
    (tmp_path / "rows.csv").write_text("input\n1\n9\n")
    spec.write_text(
        "attempts: 2\nsteps:\n- command: 'echo . >> made; echo $(( $(cat) + 1 ))'\n"
        "  verify: {python: 'checks.py:small'}\n"
    )

    def call(*words):
        ended = CliRunner().invoke(app, [*map(str, words), "--json"], catch_exceptions=False)
        return ended.exit_code, json.loads(ended.stdout)

    status, printed = call("chain", "run", spec, "--input", "3")
    assert (status, printed["summary"]["output"]) == (0, "4")
    status, printed = call("chain", "run", spec, tmp_path / "rows.csv", "--out", out)
    assert (status, printed["status"]) == (1, "failed") and "row 2 step 1" in printed["message"]
    assert out.read_text().splitlines()[1:] == ["1,2,,ok,1", "9,,,failed,0"]
    assert call("resume", "last")[0] == 1
    assert (tmp_path / "made").read_text().count(".") == 4


@pytest.mark.parametrize(
    ("step", "more", "message"),
    [
        ({}, {}, "needs a prompt"),
        ({"command": "true", "prompt": "x"}, {}, "not several"),
        ({"prompt": "{inptu}"}, {}, "Did you mean 'input'"),
        ({"prompt": "{feedback}"}, {}, "feedback: true"),
        ({"command": "true", "false_accept": 0.1}, {}, "needs `verify`"),
        ({"command": "true", "verify": {"command": "true", "judge": "?"}}, {}, "exactly one"),
        ({"command": "true", "verify": {"python": "nowhere.py:f"}}, {}, "Cannot load"),
        ({"command": "true", "verify": {"comand": "true"}}, {}, "did you mean command"),
        ({"command": "true"}, {"max_steps": 3}, "needs until"),
    ],
)
def test_a_bad_spec_is_refused_before_a_run_exists(step, more, message):
    with pytest.raises(ringtrue.InputError, match=message):
        run({"steps": [step], **more})
    assert ringtrue.runs() == []


def test_a_dry_run_counts_calls_and_makes_none():
    model = Counter()
    spec = {"steps": [{"prompt": "Go.", "verify": {"judge": True}, "repeat": 3}], "checks": 2}
    assert run(spec, ["a", "b"], model=model, dry_run=True).calls == 18 and not model.seen


def test_commands_restore_a_file_exactly(tmp_path):
    (tmp_path / "file").write_bytes(b"start\r\n\n")
    step = {"command": "echo $RINGTRUE_ATTEMPT >> file", "verify": "grep -q 2 file"}
    run({"steps": [step], "snapshot": "cat file", "restore": "cat > file", "folder": tmp_path})
    assert (tmp_path / "file").read_bytes() == b"start\r\n\n2\n"


@pytest.mark.parametrize("source", ["openai", "anthropic"])
def test_a_hosted_judge_through_its_sdk(source, monkeypatch):
    monkeypatch.setenv(f"{source.upper()}_API_KEY", "a-key-for-the-loopback")

    def answer(seen):
        return Answer('{"verdict": "yes"}' if "draft 2" in seen.text else "It is not incorrect.")

    step = {"python": lambda attempt: f"draft {attempt}", "verify": {"judge": True}}
    with Loopback(source, answer=answer) as server:
        result = run({"steps": [step], "checks": 2}, model=f"{source}:any", base_url=server.url)
    assert (result.predicted, result.calls) == (["draft 2"], 3)
    assert result.summary["places"][0]["errors"] == 1
