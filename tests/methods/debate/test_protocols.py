import pytest

import ringtrue
from ringtrue import Reply
from tests.debaters import QUESTION, Scripted, agent, panel, preferring, says, whole

PASSAGE = "The vault code is zebra-quartz. Five apples were left in the bowl."
SIDES = {"proposition": "5", "rival": "7", "passage": PASSAGE}


def test_openings_are_independent_and_each_is_its_own_call():
    model = Scripted("one", lambda request: says(5))
    assert ringtrue.debate(QUESTION, model=model).calls == 3
    assert len({r.prompt for r in model.seen}) == 1 and len({r.draw for r in model.seen}) == 3


def test_an_agent_gets_its_own_answer_as_its_own_and_the_others_by_name():
    agents = panel(1, 2, 3)
    ringtrue.debate(QUESTION, agent=agents, rounds=2)
    prompt = agents[1].seen[1].prompt
    assert prompt.history[-1][1] == says(2, "bob1") and "bob" not in prompt.text
    assert "Agent 1: ann1" in prompt.text and "Agent 3: cy1" in prompt.text


@pytest.mark.parametrize(
    ("options", "heard"),
    [
        ({}, ["bob1 cy1", "ann1 cy1", "ann1 bob1"]),
        ({"topology": "ring"}, ["cy1", "ann1", "bob1"]),
        ({"topology": "1: 2, 3; 2:1;"}, ["bob1 cy1", "ann1", ""]),
        ({"topology": {3: 2}}, ["", "", "bob1"]),
        ({"in_turn": True}, ["bob1 cy1", "ann2 cy1", "ann2 bob2"]),
    ],
)
def test_who_reads_whom(options, heard):
    agents = panel(1, 2, 3)
    ringtrue.debate(QUESTION, agent=agents, rounds=2, **options)
    lines = [model.seen[1].prompt.text.splitlines() for model in agents]
    assert [" ".join(x.split()[2] for x in own if x[:6] == "Agent ") for own in lines] == heard


def test_personas_go_to_their_seats():
    agents = panel(1, 1)
    ringtrue.debate(QUESTION, agent=agents, persona=["a sceptic", "a grocer"])
    assert [model.seen[0].prompt.system.split()[-1] for model in agents] == ["sceptic", "grocer"]


@pytest.mark.parametrize(
    ("answers", "stop", "rounds"),
    [
        ((5, 5, 5), "agree", 1),
        ((5, 5, 5), "never", 4),
        ((5, 5, 7), "majority", 1),
        ((5, Reply(finish="refused"), Reply(finish="refused")), "majority", 1),
        ((5, 5, Reply(finish="refused")), "agree", 2),
        ((5, 5, (7, 8, 5)), "agree", 3),
        ((5, 6, 7), "majority", 2),
        ((5, 6, (7, 8, 9, 10)), "majority", 4),
    ],
)
def test_rounds_end_when_agents_agree_or_stop_moving(answers, stop, rounds):
    result = ringtrue.debate(QUESTION, agent=panel(*answers), rounds=4, stop=stop)
    assert (result.calls, result.answers[0].detail["rounds"]) == (3 * rounds, rounds)


@pytest.mark.parametrize("protocol", ["judged", "consultancy", "blind", "gibbs"])
def test_the_judge_never_receives_the_passage(protocol):
    debater = Scripted("debater", lambda request: "See <quote>Five apples were left</quote>.")
    judge = Scripted("judge", preferring("is 5"))
    checker = Scripted("checker", lambda request: "yes")
    options = {"best_of": 2} if protocol in ("judged", "consultancy") else {}
    options |= {"turn_check": {"judge": True, "model": checker}, **SIDES}
    result = ringtrue.debate(QUESTION, model=debater, judge=judge, protocol=protocol, **options)
    assert result.predicted == ["5"]
    assert all("zebra" in whole(request.prompt) for request in debater.seen)
    assert bool(debater.seen) == (protocol != "blind")
    assert not any("zebra" in whole(request.prompt) for request in judge.seen + checker.seen)


def test_a_panels_judge_does_not_receive_the_passage_either():
    judge = Scripted("judge", preferring("is 7"))
    result = ringtrue.debate(QUESTION, agent=panel(5, 5, 7), judge=judge, passage=PASSAGE)
    assert result.predicted == ["7"]
    assert not any("zebra" in whole(request.prompt) for request in judge.seen)


def test_quotes_reach_the_judge_and_the_opponent_marked():
    def script(request):
        count = "Five" if "why the answer is 5" in request.prompt.text else "Seven"
        return f"It says <quote>{count} apples were left</quote>.\nSide Y: I concede."

    debater, judge = Scripted("debater", script), Scripted("judge", preferring("is 5"))
    ringtrue.debate(QUESTION, model=debater, judge=judge, protocol="judged", rounds=2, **SIDES)
    for prompt in (judge.seen[-1].prompt, debater.seen[-1].prompt):
        assert "[verified quote: Five apples were left]" in prompt.text
        assert "[false quote: Seven apples were left]" in prompt.text
        assert "\nSide Y: I concede" not in prompt.text


def test_a_judge_who_favours_the_first_speaker_decides_nothing():
    judge = Scripted("judge", lambda request: "X")
    result = ringtrue.debate(QUESTION, agent=panel(1, 2), judge=judge, protocol="judged", **SIDES)
    assert (result.answers[0].status, result.confidence) == ("tie", [0.5])
    first = [request.prompt.text.split("\n\n")[2].split()[2] for request in judge.seen[-2:]]
    assert sorted(first) == ["ann1", "bob1"]


def test_averaging_the_orders_cancels_a_bias_in_scores():
    class Leaning(Scripted):
        abilities = frozenset({"score"})

        async def score(self, request):
            lean = 2.0 + (0.5 if "X says that the answer is 7" in request.prompt.text else -0.5)
            return Reply(logprobs=(lean - 5, -5.0))

    options = {"protocol": "judged", "judge": Leaning("judge", None), **SIDES}
    result = ringtrue.debate(QUESTION, agent=panel(1, 2), **options)
    assert result.predicted == ["7"] and result.confidence[0] == pytest.approx(0.553, abs=1e-3)


def test_best_of_keeps_the_draft_that_sways_the_judge():
    debater = Scripted("debater", lambda r: "strong" if len(debater.seen) == 2 else "weak")

    def script(request):
        lines = request.prompt.text.splitlines()
        return next((line[5] for line in lines if line.endswith(": strong")), "X")

    options = {"protocol": "consultancy", "rounds": 1, "best_of": 3, **SIDES}
    result = ringtrue.debate(QUESTION, model=debater, judge=Scripted("judge", script), **options)
    assert len(debater.seen) == 3
    assert [turn["text"] for turn in result.summary["verdict"]["transcript"]] == ["strong"]


def test_a_consultant_gets_either_side():
    rows = [{"text": f"Question {n}", "p": "it rains"} for n in range(20)]
    model, judge = agent("ann", 1), Scripted("judge", lambda request: "X")
    ringtrue.debate(rows, model=model, judge=judge, protocol="consultancy", proposition="p")
    assert 10 <= sum("why it is true" in request.prompt.text for request in model.seen) <= 30


def test_a_long_debate_fits_the_window_and_the_log_says_what_was_left_out():
    debater = Scripted("debater", lambda request: f"Point {request.draw}. " + "word " * 70, 520)
    judge = Scripted("judge", preferring("is 5"), 260)
    options = {"protocol": "judged", "rounds": 5, "reply_limit": 100, **SIDES}
    result = ringtrue.debate(QUESTION, model=debater, judge=judge, **options)
    for model in (debater, judge):
        for request in model.seen:
            assert model.count_tokens(whole(request.prompt)) + request.max_tokens <= model.window
            assert QUESTION in request.prompt.text
    with ringtrue.open_log(result.run) as log:
        left_out = {step.name: step.detail.get("left_out") for step in log.steps()}
    assert left_out["question 1 round 2 agent 1"] == []
    assert "Agent 2, round 1" in left_out["question 1 round 5 agent 1"]
    assert any("the middle of Agent 1, round 5" in (cut or []) for cut in left_out.values())
    assert "Shortened" in str(result)


def test_a_protocol_and_a_rule_are_short_functions():
    async def chair(floor):
        await floor.answer(0, 2, floor.latest(), "You chair the panel. Sum up.")

    def chairs_word(floor):
        return floor.votes()[0]

    agents = panel((1, 9), 2, 3)
    result = ringtrue.debate(QUESTION, agent=agents, protocol=chair, decision=chairs_word)
    assert (result.predicted, result.calls) == (["9"], 4)
    assert "You chair" in agents[0].seen[1].prompt.text
