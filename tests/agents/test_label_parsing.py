import math
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ringtrue.agents.label_parsing import LabelParser
from ringtrue.core.calls import TokenChoice

YES_NO, MOODS, VERDICTS = ["yes", "no"], ["positive", "negative"], ["correct", "incorrect"]


def read(labels, text, cut_off=False):
    found = LabelParser(labels).find(text, cut_off)
    return found and labels[found[0]]


def chances(labels, *positions):
    """Each position is the token written and the probabilities listed there."""
    tokens = [TokenChoice(t, {k: math.log(p) for k, p in top.items()}) for t, top in positions]
    return np.exp(LabelParser(labels).logprobs(tokens)).tolist()


@pytest.mark.parametrize(
    ("labels", "text", "label"),
    [
        *((YES_NO, text, "yes") for text in [" Yes", "YES.", "**yes**", '"Yes"', "Answer: yes"]),
        (YES_NO, "No, it is not spam.", "no"),
        (YES_NO, "Yes, there is no doubt.", "yes"),
        (MOODS, "The sentiment is negative.", "negative"),
        (MOODS, "Positive. It is not negative at all.", "positive"),
        (MOODS, '{"label": "negative"}', "negative"),
        (VERDICTS, "incorrect", "incorrect"),
        (["spam", "not spam"], "It is not spam.", "not spam"),
        (["C", "C++", "C#"], "C++", "C++"),
        (["A", "B"], "A text like this is B", "B"),
        (["1", "10", "-1"], "10.", "10"),
        (["1", "10", "-1"], "-1", "-1"),
        (["正面", "负面"], "负面。", "负面"),
    ],
)
def test_a_label_is_read_however_it_is_dressed(labels, text, label):
    assert read(labels, text) == label


@pytest.mark.parametrize(
    ("labels", "text"),
    [
        *((YES_NO, text) for text in ["I don't know", "No idea.", "No, I cannot help with that."]),
        *((YES_NO, text) for text in ["", "Nothing to note", "yes or no", "Yes, no", "yes/no"]),
        (MOODS, "I can't say whether it is positive."),
        (MOODS, "positive or neutral"),
        (VERDICTS, "This is not incorrect"),
        (VERDICTS, 'The candidate says "correct", but it is incorrect'),
        (["toxic", "safe"], "non-toxic"),
        (["4", "5"], "4.5"),
    ],
)
def test_doubt_denial_and_refusal_give_no_label(labels, text):
    assert read(labels, text) is None


def test_a_reply_that_was_cut_off_counts_only_if_its_label_was_complete():
    assert read(MOODS, "Positive. The writer says that", cut_off=True) == "positive"
    assert read(MOODS, "At first it seems positive but", cut_off=True) is None
    assert read(["card", "card lost"], "card", cut_off=True) is None


def test_spellings_are_summed():
    top = {"no": 0.4, " Yes": 0.2, "yes": 0.2, "YES": 0.15}
    assert chances(YES_NO, ("no", top)) == pytest.approx([0.55, 0.4])


def test_a_missing_label_is_bounded_by_the_mass_left_and_the_last_token_listed():
    assert chances(YES_NO, ("yes", {"yes": 0.9, "The": 0.09})) == pytest.approx([0.9, 0.01])
    assert chances(YES_NO, ("yes", {"yes": 0.6, "The": 0.05})) == pytest.approx([0.6, 0.05])
    assert 0 < chances(YES_NO, ("yes", {"yes": 1.0}))[1] < 1e-6


def test_labels_that_share_a_first_token_do_not_tie():
    labels = ["card lost", "card stolen", "refund"]
    first, second = {"card": 0.8, "ref": 0.2}, {" stolen": 0.75, " lost": 0.25}
    assert chances(labels, ("card", first), (" stolen", second)) == pytest.approx([0.2, 0.6, 0.2])


def test_probabilities_are_read_where_the_label_stands():
    lead = [("Answer", {"Answer": 0.7, "no": 0.3}), (":", {":": 1.0})]
    assert chances(YES_NO, *lead, (" yes", {" yes": 0.9, " no": 0.1})) == pytest.approx([0.9, 0.1])


def test_likely_labels_behind_a_refusal_are_not_a_vote():
    tokens = [TokenChoice("Sorry", {"Sorry": -0.1, "yes": -3.0})]
    assert LabelParser(YES_NO).logprobs(tokens) is None


@given(st.lists(st.text("abC+. -é", min_size=1).map(str.strip).filter(bool), unique_by=str.lower))
@settings(derandomize=True, deadline=None)
def test_any_label_alone_is_itself(labels):
    assert [read(labels, label) for label in labels] == labels


@pytest.mark.parametrize("piece", ["no ", " ", "*", "answer", "yes,"])
def test_long_repeats_do_not_hang(piece):
    began = time.process_time()
    read(YES_NO, piece * 100_000 + " maybe yes")
    # Quadratic time would take minutes.
    assert time.process_time() - began < 5
