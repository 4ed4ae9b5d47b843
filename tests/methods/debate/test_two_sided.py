"""Two-sided debate against the exact distribution of a tiny system."""

import asyncio

import numpy as np
import pytest

import ringtrue
from ringtrue import Reply
from ringtrue.methods.debate.gibbs import exchange
from ringtrue.methods.method import State
from tests.debaters import QUESTION, Scripted, agent, panel, preferring, whole
from tests.exact import Exact


@pytest.mark.parametrize("beta", [0.5, 1, 3])
def test_the_exchange_has_the_target_as_its_one_stationary_distribution(beta):
    system = Exact(contexts=2, labels=("a", "b", "c"))

    async def row(policy):
        async def play():
            return (await exchange(State(policy), [system, system], beta, 0)).policy

        return await system.distribution(play, 2)

    matrix = np.array([asyncio.run(row(policy)) for policy in system.policies()])
    np.testing.assert_allclose(system.target(beta) @ matrix, system.target(beta), atol=1e-12)
    for reached in np.linalg.matrix_power(matrix, 4096):
        np.testing.assert_allclose(reached, system.target(beta), atol=1e-9)


def test_whole_debates_on_a_bayesian_model_end_at_the_joint_distribution():
    joint = np.array([[0.45, 0.05], [0.15, 0.35]])

    def script(request):
        prompt, rng = request.prompt, np.random.default_rng(request.draw)
        table = joint if "is true" in prompt.text else joint.T
        weights = table[:, int(prompt.history[0][1])] if prompt.history else table.sum(axis=1)
        return str(rng.choice(2, p=weights / weights.sum()))

    rows = [{"text": f"Question {n}", "claim": "it rains"} for n in range(300)]
    judge = Scripted("judge", lambda request: "X")
    options = {"protocol": "gibbs", "rounds": 2, "proposition": "claim", "judge": judge}
    result = ringtrue.debate(rows, model=Scripted("bayes", script), **options)
    with ringtrue.open_log(result.run) as log:
        policy, found = log.policy(), np.zeros((2, 2))
    for first in range(0, 3 * len(rows), 3):
        found[int(policy[first]), int(policy[first + 1])] += 1 / len(rows)
    np.testing.assert_allclose(found, joint, atol=0.07)


def test_each_side_sees_only_the_others_latest_argument_at_the_models_own_temperature():
    pro, con = agent("pro", 1), agent("con", 1)
    judge = Scripted("judge", preferring("false that it rains"))
    options = {"protocol": "gibbs", "rounds": 2, "proposition": "it rains.", "judge": judge}
    result = ringtrue.debate("Is it wet?", agent=[pro, con], **options)
    assert result.predicted == ["false"]
    heard = [[said.split()[0] for _, said in r.prompt.history] for r in pro.seen + con.seen]
    assert heard == [[], ["con1"], ["pro1"], ["pro2"]]
    assert {request.temperature for request in pro.seen} == {None}
    assert "pro2" in whole(judge.seen[-1].prompt) and "pro1" not in whole(judge.seen[-1].prompt)


@pytest.mark.parametrize(
    ("opening", "wins", "predicted", "status"),
    [
        ((7, 5, 5), "is 5", "5", "ok"),
        ((7, 5, 5), "not 5", "7", "ok"),
        ((5, 5, 5), "not 5", None, "rejected"),
    ],
)
def test_the_leading_opening_answer_is_the_proposition(opening, wins, predicted, status):
    judge = Scripted("judge", preferring(wins))
    result = ringtrue.debate(QUESTION, agent=panel(*opening), protocol="gibbs", judge=judge)
    assert (result.predicted, result.answers[0].status) == ([predicted], status)
    assert result.answers[0].detail["opening"] == "5"


def test_the_judge_can_hear_the_most_coherent_pair():
    class Scoring(Scripted):
        abilities = frozenset({"generate", "score"})

        async def score(self, request):
            return Reply(logprobs=(-1.0 if request.options[0] in ("point 3", "point 4") else -9.0,))

    model = Scoring("scoring", lambda request: f"point {len(model.seen)}")
    judge = Scripted("judge", lambda request: "X")
    options = {"protocol": "gibbs", "proposition": "it rains", "most_coherent": True}
    ringtrue.debate("Is it wet?", model=model, judge=judge, **options)
    heard = judge.seen[-1].prompt.text
    assert [n for n in range(1, 7) if f"point {n}" in heard] == [3, 4]
