import asyncio
import itertools
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ringtrue.core.coherence import coherence, mutual_predictability, pmi
from ringtrue.core.learner import each_left_out
from ringtrue.core.policy import changes
from tests.exact import Exact

POLICY = {0: "a", 1: "c", 2: "b", 3: "a"}
LABELS = ("a", "b", "c")


@pytest.mark.parametrize("seed", range(3))
def test_coherence_is_the_log_joint_in_every_order(seed):
    system = Exact(4, LABELS, seed)
    for order in itertools.permutations(POLICY.items()):
        chi = asyncio.run(coherence(system, dict(order)))
        assert chi == pytest.approx(math.log2(system.joint(POLICY)))


def test_mutual_predictability_and_pmi_follow_their_definitions():
    system = Exact(4, LABELS)
    joint = math.log2(system.joint(POLICY))
    others = [{c: b for c, b in POLICY.items() if c != left_out} for left_out in POLICY]
    expected = sum(joint - math.log2(system.joint(rest)) for rest in others)
    alone = sum(math.log2(system.joint({c: b})) for c, b in POLICY.items())
    assert asyncio.run(mutual_predictability(system, POLICY)) == pytest.approx(expected)
    assert asyncio.run(pmi(system, POLICY)) == pytest.approx(joint - alone)


def test_known_answers_become_the_prior():
    known, rest = {0: "a", 1: "c"}, {2: "b", 3: "a"}
    whole, first = (asyncio.run(coherence(Exact(4, LABELS), p)) for p in (POLICY, known))
    assert whole == pytest.approx(first + asyncio.run(coherence(Exact(4, LABELS, 0, known), rest)))


class Stack:
    def __init__(self):
        self.held, self.learned = {}, 0

    def learn(self, context, behavior):
        self.held[context] = behavior
        self.learned += 1

    def forget(self, context):
        self.held.pop(context, None)


@pytest.mark.parametrize("count", [0, 1, 2, 7, 64])
def test_each_context_sees_the_latest_behavior_of_all_the_others(count):
    belief, policy, visited = Stack(), dict.fromkeys(range(count), "old"), []
    for context in each_left_out(belief, range(count), policy):
        assert belief.held == {c: b for c, b in policy.items() if c != context}
        policy[context] = "new"
        visited.append(context)
    assert (visited, belief.held) == (list(range(count)), {})
    assert belief.learned <= count * math.ceil(math.log2(max(count, 1)))


POLICIES = st.dictionaries(st.integers(0, 5), st.sampled_from(LABELS))


@settings(derandomize=True, max_examples=50)
@given(POLICIES, POLICIES)
def test_changes_turn_one_policy_into_the_other(before, after):
    applied = before | changes(before, after)
    assert {c: b for c, b in applied.items() if b is not None} == after
