import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ringtrue
from ringtrue import Reply
from ringtrue.methods.debate.record import count
from tests.debaters import QUESTION, Scripted, panel, preferring, says

REFUSED, CUT = Reply(finish="refused"), Reply(says(12), finish="cut off")


def decided(agents, **options):
    answer = ringtrue.debate(QUESTION, agent=agents, rounds=1, **options).answers[0]
    return answer.predicted, answer.status


def voter(name, answer, ballot):
    return Scripted(name, lambda r: says(answer) if "Side X" not in r.prompt.text else ballot(r))


@pytest.mark.parametrize(
    ("answers", "options", "expected"),
    [
        ((7, 5, 5), {}, ("5", "ok")),
        ((3, "1,000", "$1000.00"), {}, ("1000", "ok")),
        ((3, "\\boxed{-5}", "−5"), {}, ("-5", "ok")),
        ((7, 5, 6), {}, ("7", "tie")),
        ((REFUSED, CUT, "I don't know"), {}, (None, "no vote")),
        ((CUT, CUT, 5), {}, ("5", "ok")),
        ((5, 5, 5), {"decision": "unanimity"}, ("5", "ok")),
        ((5, 5, REFUSED), {"decision": "unanimity"}, (None, "no consensus")),
        ((5, 5, 7), {"decision": "supermajority"}, ("5", "ok")),
        ((5, 5, 7), {"decision": "supermajority", "quorum": 0.67}, ("5", "ok")),
        ((5, 5, 7), {"decision": "supermajority", "quorum": 0.75}, (None, "no consensus")),
    ],
)
def test_counting(answers, options, expected):
    agents = [
        Scripted(f"m{n}", lambda r, said=said: said if isinstance(said, Reply) else says(said))
        for n, said in enumerate(answers)
    ]
    assert decided(agents, **options) == expected


def test_abstentions_are_counted_and_shown_and_lower_the_confidence():
    result = ringtrue.debate(QUESTION, agent=panel((CUT,), (REFUSED,), 5), rounds=1)
    assert result.confidence == [0.3333]
    assert result.summary["turn_statuses"] == {"cut off": 1, "refused": 1, "ok": 1}
    assert "1 cut off, 1 refused" in str(result)


@settings(derandomize=True, max_examples=60)
@given(st.lists(st.sampled_from(["a", "b", "c", None]), min_size=1, max_size=9))
def test_a_count_depends_on_order_only_when_it_reports_a_tie(votes):
    forward, backward = count(votes), count(votes[::-1])
    assert (forward.status, forward.confidence) == (backward.status, backward.confidence)
    assert forward.answer == backward.answer or forward.status == "tie"
    assert (forward.answer is None) == (not any(votes))


def test_one_sure_agent_outweighs_two_unsure_ones():
    class Sure(Scripted):
        abilities = frozenset({"generate", "score"})

        async def score(self, request):
            return Reply(logprobs=(-0.1, -3.0) if self.name == "m7" else (-3.0, -0.1))

    agents = [Sure(f"m{n}", lambda r, n=n: says(n)) for n in (5, 7)]
    assert decided([agents[0], *agents], decision="weighted") == ("7", "ok")


def test_ranking_finds_everyones_second_choice():
    orders = ["123", "123", "321", "321", "213"]
    agents = [voter(f"m{n}", order[0], preferring(*order)) for n, order in enumerate(orders)]
    assert decided(agents, decision="ranked") == ("2", "ok")


def test_approval():
    def approving(*answers):
        return lambda r: "yes" if any(f"is {a}." in r.prompt.text for a in answers) else "no"

    agents = [voter(f"m{n}", a, approving(a, 7)) for n, a in enumerate([5, 5, 7])]
    assert decided(agents, decision="approval") == ("7", "ok")
    agents = [voter(f"m{a}", a, approving()) for a in (5, 7)]
    assert decided(agents, decision="approval") == (None, "no vote")


@pytest.mark.parametrize(
    "reply",
    ["A close call.", "X is not incorrect", "Side X wrote 'the verdict is Y'", "", REFUSED],
)
def test_an_unreadable_verdict_is_no_verdict(reply):
    judge = Scripted("judge", lambda request: reply)
    assert decided(panel(5, 7), judge=judge) == (None, "no verdict")


def test_a_verdict_read_in_only_one_order_is_no_verdict():
    judge = Scripted(
        "judge", lambda r: "X" if "X says that the answer is 5" in r.prompt.text else "?"
    )
    assert decided(panel(5, 7), judge=judge) == (None, "no verdict")


def test_a_judge_settles_tied_answers_in_words_and_only_those():
    agents = [voter(a, a, preferring("Rome", "Oslo")) for a in ("Oslo", "Rome", "Bern")]
    assert decided(agents, answer="text") == ("Rome", "ok")
    assert decided([agents[0], *agents[:2]], answer="text") == ("Oslo", "ok")


def test_answers_that_open_with_yes_are_one_vote():
    def agents():
        return panel("No", "Yes, it is.", "yes. It has two divisors")

    assert ringtrue.debate("Is 7 prime?", agent=agents(), rounds=1).predicted == ["Yes, it is"]
    scored = ringtrue.debate("Is 7 prime?", agent=agents(), rounds=1, gold="Yes")
    assert scored.predicted == ["yes"] and scored.summary["gold"]["accuracy"] == 1


def test_coherence_picks_the_answer_that_the_replies_make_likeliest():
    class Prior(Scripted):
        abilities = frozenset({"score"})

        async def score(self, request):
            assert len(request.prompt.history) == 3
            return Reply(logprobs=(-1.0 if request.options == ("Final answer: 7.",) else -2.0,))

    assert decided(panel(5, 5, 7), decision="coherence", judge=Prior("prior", None)) == ("7", "ok")
