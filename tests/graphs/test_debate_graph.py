import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

import ringtrue
from tests.debaters import QUESTION, Scripted, panel, says

THREAD = {"configurable": {"thread_id": "1"}}


def test_turns_stream_from_the_graph():
    graph = ringtrue.debate_graph(agent=panel((5, 7), 7))
    events = list(graph.stream({"rows": QUESTION}, stream_mode=["custom", "values"]))
    turns = [(e["round"], e["agent"], e["answer"]) for mode, e in events if mode == "custom"]
    assert sorted(turns) == [
        (1, "Agent 1", "5"),
        (1, "Agent 2", "7"),
        (2, "Agent 1", "7"),
        (2, "Agent 2", "7"),
    ]
    assert events[-1][1]["predicted"] == ["7"]
    assert {"opening", "debate", "person", "finish"} <= set(graph.get_graph().nodes)


def test_a_person_debates_through_interrupts_even_across_restarts():
    model, saver = Scripted("m", lambda request: says(5)), InMemorySaver()

    def step(given):
        graph = ringtrue.debate_graph(agent=["person"], model=model, checkpointer=saver)
        return graph.invoke(given, THREAD)

    (asked,) = step({"rows": QUESTION})["__interrupt__"]
    assert asked.value["role"] == "debater" and QUESTION in asked.value["prompt"]
    (asked,) = step(Command(resume="I make it 7"))["__interrupt__"]
    assert "Agent 2: I counted" in asked.value["prompt"]
    assert ringtrue.runs()[0].status == "stopped"
    final = step(Command(resume="5"))
    assert (final["predicted"], final["confidence"]) == (["5"], [1.0])
    assert len(model.seen) == 4 and "Agent 1: I make it 7" in model.seen[-1].prompt.text
    assert ringtrue.show(final["run"]).answers[0].detail["changed_mind"] == "Agent 1"


@pytest.mark.parametrize("replies", [["Y", "X"], ["hmm", "y", "Side X"]])
def test_a_person_judges_each_question_and_is_asked_again_if_unclear(replies):
    rows = [{"text": f"Question {n}", "p": "it rains", "source": "zebra"} for n in range(2)]
    options = {"protocol": "judged", "rounds": 1, "proposition": "p", "passage": "source"}
    model = Scripted("m", lambda request: "Look outside.")
    graph = ringtrue.debate_graph(
        model=model, judge="person", checkpointer=InMemorySaver(), **options
    )
    state = graph.invoke({"rows": rows}, THREAD)
    for reply in replies:
        (asked,) = state["__interrupt__"]
        assert asked.value["role"] == "judge" and "zebra" not in str(asked.value)
        state = graph.invoke(Command(resume=reply), THREAD)
    assert state["predicted"] == ["false", "true"] and len(model.seen) == 4
