import json
import time
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ringtrue.agents.answers import canonical, guess_kind, options_of, parse_answer
from ringtrue.agents.solver import example, read_solution, solver_prompt
from ringtrue.core.calls import Reply

KINDS = ["number", "choice", "text"]
PLANETS = "Which is largest?\nA) Mars\nB) Jupiter\nC) I don't know\nD) 1,000"
SPELLINGS = {
    "1000": ["1,000", "1000.0", "1 000", "1{,}000", "1e3", r"1 \times 10^{3}", "one thousand"],
    "18": ["$18.00", r"\boxed{18}", "**18**", r"$\boxed{\$18}$", "18 dollars", "１８", "eighteen"],
    "0.75": ["3/4", ".75", r"\frac{3}{4}", r"\(\dfrac{6}{8}\)", "¾", "3/4 or 0.75", "7.5×10⁻¹"],
    "-5": ["−5", "-5", "-$5", "$-5$", "x = -5", "–5.0", "-5°C"],
    "1.5": ["1 1/2", "1½", r"1\frac{1}{2}", "1.50", "1.5 m²", r"1.5 \text{ cm}^2"],
    "1/3": ["2/6", r"\boxed{\frac{1}{3}}"],
    "0": ["-0", "0.00", "zero"],
    "42": ["forty-two", "42%", "6 * 7 = 42", "42 (that is, 6 * 7)", "42. It took 3 steps."],
    "2500000": ["2.5 million", "25,00,000"],
}


@pytest.mark.parametrize(
    ("written", "value"), [(w, value) for value, ways in SPELLINGS.items() for w in ways]
)
def test_spellings_of_a_number_are_equal(written, value):
    assert parse_answer(f"First 3 + 4 = 7.\nFinal answer: {written}", "number") == value
    assert canonical(written, "number") == value


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("The answer is 3. No, wait.\nFinal answer: 4", "4"),
        ("**Final Answer:**\n\n$$\n12\n$$", "12"),
        ("## Final answer\n12 apples for 3 people", "12"),
        ("Final answer: She sells 9 eggs for $18.", "18"),
        ("Final answer: 8\nCheck that the answer is below 10.", "8"),
        ("5 + 4 = 9\n#### 9", "9"),
        ("<think>The answer is 1</think>So she has 2 left.", "2"),
        ("I'm not sure at first, but 2 + 2 = 4.\nFinal answer: 4", "4"),
        ("He had 10.\nSo he has 10-3 = 7 now.", "7"),
        ('{"answer": 12}', "12"),
        ("<answer>6</answer> in 2 steps", "6"),
        ("答案是18个", "18"),
        ("The total is 18 dollars.\n\nI hope this helps!", "18"),
        ("Answer: Let's see, 2 groups.\n3 + 4 = 7\nSo 7 in all.", "7"),
        ("Final answer: negative 5", "-5"),
        ("Final answer: $5k", "5000"),
        ("Final answer: one half", None),
        ("Step 1: add.\nStep 2: think hard", None),
        ("I'm sorry, I have 0 opinions.", None),
    ],
)
def test_the_final_number_is_found(reply, value):
    assert parse_answer(reply, "number") == value


@pytest.mark.parametrize(
    "span",
    [
        *("3 or 4", "between 3 and 4", "3-4", "3, 4", "not 5", "2 + 2", "1/0", "3,5", "10:30"),
        *(r"2\sqrt{3}", "2^10", "2³", "3π", r"\boxed{18", "many", "", "9" * 5000),
    ],
    ids=lambda span: span[:20],
)
def test_what_is_not_one_number_is_an_abstention(span):
    assert parse_answer(f"We have 7.\nFinal answer: {span}", "number") is None


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "reply",
    [
        "I don't know.",
        "I’m sorry, but I can’t help with question 3 (A).",
        "There are 5 boxes.\nFinal answer: cannot be determined",
        "I cannot answer that.\nCall 112 or see option B.",
        "Final answer: unknown",
        "<think>Final answer: 3",
        "  ",
    ],
)
def test_declining_is_never_an_answer(reply, kind):
    assert parse_answer(reply, kind) is None


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        *((f"Final answer: {x}", "B") for x in ["B", "(b)", "b.", "**B**", "jupiter", "Option B"]),
        (r"$\boxed{\text{B}}$", "B"),
        ("A planet of gas is large. The answer is B) Jupiter, not A.", "B"),
        ("A giant is what I pick: B", "B"),
        ("The answer is A because it is red.", "A"),
        ("Final answer: I don't know", "C"),
        ("Final answer: 1000", "D"),
        ("Jupiter is the largest.", "B"),
        ("Jupiter is larger than Mars.", None),
        ("It is not Mars.", None),
        *((f"Final answer: {x}", None) for x in ["A or B", "(A) or (B)", "not B", "F", "a planet"]),
    ],
)
def test_choices(reply, letter):
    assert parse_answer(reply, "choice", PLANETS) == letter


def test_options_are_found_on_one_line_too():
    assert options_of("Pick one: (a) red (b) dark blue") == {"A": "red", "B": "dark blue"}
    assert options_of("Take vitamin A. Then rest.") == {}


def test_texts_differ_only_in_their_words():
    ways = ["The Hague", "the  hague.", "**Hague**", '"The Hague"', r"\boxed{\text{The Hague}}"]
    assert {parse_answer(f"Final answer: {way}", "text") for way in ways} == {"hague"}
    assert canonical("The Hague", "text") == "hague"
    assert parse_answer("The answer is St. Louis. It has an arch.", "text") == "st. louis"
    assert canonical("1,000", "text") == canonical(1000.0, "text")
    assert len({canonical(name, "text") for name in ["C", "C++", "C#"]}) == 3
    assert parse_answer("It goes on and on " * 20, "text") is None


def test_gold_may_be_a_worked_solution_or_missing():
    assert canonical("She sells 16 - 7 = 9 eggs.\n#### 18", "number") == "18"
    assert [canonical(value, "number") for value in (None, "", "Paris")] == [None] * 3


@given(st.fractions(max_denominator=10**6), st.integers(1, 50))
@settings(derandomize=True, deadline=None)
def test_a_fraction_is_read_exactly(value, factor):
    written = f"{value.numerator * factor:,}/{value.denominator * factor}"
    read = parse_answer(f"The answer is {written}.", "number")
    assert Fraction(read) == value
    assert canonical(read, "number") == read


PIECES = ["Final answer:", r"\boxed{", "}", *"10/.,-e^ \n(A)²½٣İ", " or ", "six", "\ud800"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join), st.sampled_from(KINDS))
@settings(derandomize=True, deadline=None, max_examples=300)
def test_any_text_gives_an_answer_or_none(text, kind):
    assert parse_answer(text, kind, PLANETS) != ""


@pytest.mark.parametrize(
    "piece", [r"\boxed{", "answer: ", "1", "1,", " ", "\n", "*", "(A) ", "<think>", "i do ", "1 "]
)
def test_long_repeats_do_not_hang(piece):
    text, began = "x" + piece * (100_000 // len(piece)) + "x", time.process_time()
    for kind in KINDS:
        parse_answer(text, kind, text)
        parse_answer(f"Final answer: {text[1:990]}", kind)
    guess_kind([text])
    # Quadratic time would take minutes.
    assert time.process_time() - began < 5


def test_the_kind_is_that_of_most_questions():
    assert guess_kind([PLANETS]) == "choice"
    assert guess_kind(["What is 17 * 3?", "How many legs has a bee?", "Who?"]) == "number"
    assert guess_kind(["Who won the 1998 World Cup?"]) == guess_kind([]) == "text"


def shared(name):
    path = Path(__file__).parents[3] / "shared/data" / f"{name}.jsonl"
    if not path.exists():
        pytest.skip("the shared data is absent")
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_marks_agree_with_those_published_for_other_models_solutions():
    gold = {row["text"]: canonical(row["gold"], "number") for row in shared("solve/gsm8k")}
    for row in shared("verify/gsm8k_solutions"):
        right = parse_answer(row["solution"], "number") == gold[row["question"]]
        assert str(right) == str(row["correct"]), row["solution"]


@pytest.mark.parametrize("name", ["gsm8k", "svamp"])
def test_public_sets_are_read_as_numbers(name):
    rows = shared(f"solve/{name}")
    assert guess_kind(row["text"] for row in rows) == "number"
    for row in rows:
        assert Fraction(canonical(row["gold"], "number")) == Fraction(row["gold"].replace(",", ""))


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (Reply("Final answer: 12", "cut off"), "cut off"),
        (Reply("Final answer: 12", "refused"), "refused"),
        (Reply("", "too long"), "too long"),
        (Reply("I don't know."), "refused"),
        (Reply("Hmm."), "unreadable"),
    ],
)
def test_an_abstention_says_why(reply, status):
    assert read_solution(reply, "number")[:2] == (None, status)


@pytest.mark.parametrize("kind", KINDS)
def test_the_prompt_shows_a_format_that_is_read(kind):
    question, solution = example(kind)
    assert read_solution(Reply(solution), kind, question).status == "ok"
    assert solver_prompt("Why?", kind).document.endswith("Question: Why?\nSolution:")
