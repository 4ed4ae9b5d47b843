import asyncio
import operator
import sqlite3
import threading
from dataclasses import dataclass, field
from typing import Annotated, TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.errors import GraphRecursionError
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel

import ringtrue

THREAD = {"configurable": {"thread_id": "1"}}


class State(TypedDict, total=False):
    log: Annotated[list, operator.add]
    notes: list
    value: int
    problem: str


def counting():
    made = []

    def node(state):
        made.append(len(made) + 1)
        return {"value": made[-1], "log": [made[-1]]}

    return node, made


def around(node, schema=State, checkpointer=None, **options):
    graph = StateGraph(schema).add_node("work", node, **options).add_edge(START, "work")
    return graph.compile(checkpointer)


@pytest.fixture(params=["sync", "async"])
def run(request):
    if request.param == "sync":
        return lambda graph, *args: graph.invoke(*args)
    return lambda graph, *args: asyncio.run(graph.ainvoke(*args))


@pytest.mark.parametrize(
    "verifier",
    [
        lambda state: state["log"] == [0, 3],
        lambda update: update["log"] == [3],
        lambda state, update: state["log"] == [0] and update["value"] == 3,
        lambda update, state: state["log"] == [0] and update["value"] == 3,
        lambda old, new: old["log"] == [0] and new["log"] == [0, 3],
        lambda state: 1 / (state["value"] // 3) > 0,
        "grep -q 3",
    ],
)
def test_only_the_accepted_update_reaches_the_state(run, verifier):
    gated = ringtrue.gate(counting()[0], verifier, risk=0.01)
    assert run(around(gated), {"log": [0]}) == {"log": [0, 3], "value": 3}
    assert gated.certificate["level"] == "uncertified" and gated.certificate["cost"] is None
    assert gated.certificate["attempts"] == 3 and "unknown" in str(gated.certificate)


def test_rejected_attempts_are_not_streamed():
    graph = around(ringtrue.gate(counting()[0], lambda state: state["value"] == 2))
    assert list(graph.stream({})) == [{"work": {"value": 2, "log": [2]}}]


class Checked(BaseModel):
    notes: list


@dataclass
class Plain:
    notes: list = field(default_factory=list)


@pytest.mark.parametrize("schema", [State, Checked, Plain])
def test_changes_in_place_by_a_rejected_attempt_are_lost(run, schema):
    made, given = [], {"notes": [["start"]]}

    def notes(state):
        return state["notes"] if schema is State else state.notes

    def node(state):
        made.append(len(made))
        notes(state)[0].append(made[-1])
        return state

    gated = ringtrue.gate(node, lambda state: notes(state)[0].pop() == 2)
    assert run(around(gated, schema), given)["notes"] == [["start", 2]]
    assert given == {"notes": [["start"]]}


def test_async_nodes_verifiers_and_hooks():
    world = []

    async def node(state, config):
        world.append(config["configurable"]["thread_id"])
        return {"value": len(world), "notes": [state["problem"]]}

    async def verifier(state):
        return bool(state["notes"][0]), "Try again."

    async def restore():
        world.clear()

    gated = ringtrue.gate(node, verifier, restore=restore, feedback="problem")
    output = asyncio.run(around(gated).ainvoke({}, THREAD))
    assert (output["value"], output["notes"], world) == (1, ["Try again."], ["1"])


def test_a_sync_graph_stays_in_its_thread_and_may_hold_a_connection():
    connection, threads = sqlite3.connect(":memory:"), set()

    def look(state):
        threads.add(threading.get_ident())
        return state["notes"][0].execute("SELECT 1").fetchone() == (1,)

    gated = ringtrue.gate(lambda s: {"value": look(s)}, look, snapshot=look, restore=print)
    assert around(gated).invoke({"notes": [connection]})["value"]
    assert threads == {threading.get_ident()}


def test_exhausted_retries_raise_and_leave_nothing(run):
    world = {"edits": []}
    gated = ringtrue.gate(
        lambda state: world["edits"].append(1),
        lambda state: (False, "Never."),
        snapshot=lambda: world,
        restore=world.update,
    )
    with pytest.raises(ringtrue.GateExhausted, match=r"5 made.*Never"):
        run(around(gated), {})
    assert world == {"edits": []}


@pytest.mark.parametrize(("passes", "log"), [(True, [1, "next"]), (False, ["failed"])])
def test_the_failure_edge_is_taken_in_place_of_the_others(run, passes, log):
    graph = StateGraph(State).add_edge(START, "work").add_edge("work", "next")
    graph.add_node("work", ringtrue.gate(counting()[0], lambda s: passes, on_failure="failed"))
    for name in ("next", "failed"):
        graph.add_node(name, lambda state, name=name: {"log": [name]})
    assert run(graph.compile(checkpointer=InMemorySaver()), {}, THREAD)["log"] == log


def test_a_command_to_the_parent_is_verified_too(run):
    node, _ = counting()
    inner = around(lambda state: Command(update=node(state), goto=END, graph=Command.PARENT))
    gated = ringtrue.gate(inner, lambda state: state["value"] == 2)
    assert run(around(gated), {}) == {"log": [2], "value": 2}


def editing_graph(path, saver, as_subgraph):
    """Writes a bad edit, then a good one, and asks a person about each."""

    def edit(state):
        drafts = path.with_name("drafts")
        word = "good" if drafts.exists() else "bad"
        path.write_text(f"{path.read_text()} {word}")
        return {"messages": [("ai", word)]}

    def ask(state):
        interrupt("Go on?")
        path.with_name("drafts").touch()

    def both(state):
        update = edit(state)
        return ask(state) or update

    agent = StateGraph(MessagesState).add_sequence([edit, ask]).add_edge(START, "edit").compile()
    gated = ringtrue.gate(
        agent if as_subgraph else both,
        lambda state: "bad" not in path.read_text(),
        risk=0.01,
        snapshot=lambda: path.read_text(),
        restore=path.write_text,
    )
    return around(gated, MessagesState, saver)


@pytest.mark.parametrize("as_subgraph", [True, False])
def test_a_file_editing_agent_survives_interrupts_and_restarts(tmp_path, as_subgraph):
    path, given, pauses = tmp_path / "file.txt", {"messages": [("user", "Edit.")]}, -1
    path.write_text("start")
    output = {"__interrupt__": True}
    while "__interrupt__" in output:
        with SqliteSaver.from_conn_string(str(tmp_path / "checkpoints.db")) as saver:
            output = editing_graph(path, saver, as_subgraph).invoke(given, THREAD)
        given, pauses = Command(resume="yes"), pauses + 1
        assert "bad" not in [message.content for message in output["messages"]]
    assert [message.content for message in output["messages"]] == ["Edit.", "good"]
    assert (path.read_text(), pauses) == ("start good", 2)


def test_a_person_can_be_the_verifier_and_judges_what_is_kept(run):
    node, made = counting()
    # A checkpointer cannot keep this snapshot, which still serves within the process.
    saved, restored = threading.Lock(), []
    gated = ringtrue.gate(
        node, lambda s: interrupt(s["value"]), snapshot=lambda: saved, restore=restored.append
    )
    graph = around(gated, checkpointer=InMemorySaver())
    assert run(graph, {}, THREAD)["__interrupt__"][0].value == 1
    assert run(graph, Command(resume=False), THREAD)["__interrupt__"][0].value == 2
    assert run(graph, Command(resume=True), THREAD) == {"log": [2], "value": 2}
    assert (made, restored) == ([1, 2], [saved])


def test_a_crash_halfway_is_undone_and_can_be_resumed(run):
    world, made = [], []

    def node(state):
        made.append(1)
        world.append(len(made))
        if len(made) == 2:
            raise OSError("full")

    def restore(saved):
        world[:] = saved

    gated = ringtrue.gate(node, lambda s: world != [1], snapshot=world.copy, restore=restore)
    graph = around(gated, checkpointer=InMemorySaver())
    with pytest.raises(OSError, match="full"):
        run(graph, {}, THREAD)
    assert world == []
    run(graph, None, THREAD)
    assert world == [3]


def test_rates_set_the_checks_and_a_loop_shares_one_risk():
    rates = {"error_rate": 0.2, "false_accept": 0.3}
    gated = ringtrue.gate(counting()[0], lambda state: True, risk=0.01, **rates)
    assert gated({"log": []}) == {"value": 1, "log": [1]}
    assert gated.certificate["checks"] == 3 and gated.certificate["level"] == "conditional"

    checks = []
    looped = ringtrue.gate(
        counting()[0], lambda s: checks.append(s["value"]) or True, loop=True, **rates
    )
    graph = StateGraph(State).add_node("work", looped).add_edge(START, "work")
    graph.add_conditional_edges("work", lambda state: END if state["value"] == 12 else "work")
    graph.compile().invoke({})
    wrong = [0.2 * 0.3 ** checks.count(visit) for visit in range(1, 13)]
    assert sum(w / (w + 0.8) for w in wrong) <= 0.01


def test_a_judge_reads_the_update(run):
    class Picky(ringtrue.Model):
        price = ringtrue.Price(1e6, 0)

        async def generate(self, request):
            return ringtrue.Reply("yes" if "[2]" in request.prompt.text else "no", tokens_in=1)

    gated = ringtrue.gate(counting()[0], {"judge": "Is it right?", "model": Picky()})
    assert run(around(gated), {})["value"] == 2 and gated.certificate["judge_cost"] == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"risk": 5}, "probability"),
        ({"atempts": 2}, "attempts"),
        ({"snapshot": list}, "needs restore"),
        ({"on_failure": "nowhere"}, "not a node"),
        ({"error_rate": 0.5, "false_accept": 0.5, "deterministic": True}, "out of reach"),
    ],
)
def test_bad_options_are_refused_before_the_node_runs(options, message):
    node, made = counting()
    with pytest.raises(ringtrue.InputError, match=message):
        around(ringtrue.gate(node, lambda state: True, **options)).invoke({})
    assert not made


def test_going_back_to_an_earlier_checkpoint_gates_afresh(run):
    node, _ = counting()
    graph = around(ringtrue.gate(node, lambda s: s["value"] % 2 == 0), checkpointer=InMemorySaver())
    run(graph, {}, THREAD)
    before = next(state for state in graph.get_state_history(THREAD) if state.next == ("work",))
    assert run(graph, None, before.config)["log"] == [4]
    assert run(graph, {}, THREAD)["log"] == [4, 6]


def test_gates_nest_and_run_side_by_side(run):
    def node(state):
        return {"log": [(state["value"], state["problem"])]}

    inner = ringtrue.gate(node, lambda update: bool(update["log"][0][1]), feedback="problem")
    graph = StateGraph(State).add_node("work", ringtrue.gate(inner, lambda state: True))
    graph.add_conditional_edges(START, lambda _: [Send("work", {"value": n}) for n in range(5)])
    output = run(graph.compile(checkpointer=InMemorySaver()), {}, THREAD)
    assert sorted(map(tuple, output["log"])) == [(n, "The check rejected it.") for n in range(5)]


def test_the_users_context_limit_and_error_handler_still_work(run):
    def node(state, runtime):
        return {"value": runtime.context["value"]}

    assert (
        around(ringtrue.gate(node, lambda s: True)).invoke({}, context={"value": 7})["value"] == 7
    )
    gated = ringtrue.gate(counting()[0], lambda state: False)
    assert run(around(gated, error_handler=lambda state: {"value": -1}), {})["value"] == -1
    endless = StateGraph(State).add_node("a", lambda s: {}).add_edge(START, "a").add_edge("a", "a")
    with pytest.raises(GraphRecursionError, match="of 9"):
        run(around(ringtrue.gate(endless.compile(), bool)), {}, {"recursion_limit": 9})
