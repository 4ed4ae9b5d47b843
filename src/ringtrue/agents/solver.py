"""A model asked an open question: the prompt, and what its reply amounts to."""

from typing import Literal, NamedTuple

from ringtrue.agents.answers import AnswerKind, declines, final_span, parse_answer
from ringtrue.core.calls import Generate, Prompt, Reply

Status = Literal["ok", "cut off", "refused", "too long", "unreadable"]

REPLY_TOKENS = 512
CUE = "Solution:"
STOP = ("\nQuestion:",)
"""A base model goes on to make up the next question."""

_WANTED: dict[AnswerKind, str] = {
    "number": "a single number",
    "choice": "the letter of one option",
    "text": "the answer alone, in as few words as possible",
}
# Small and base models take the format from an example, not from an instruction.
_EXAMPLES: dict[AnswerKind, tuple[str, str]] = {
    "number": (
        "A shelf holds 4 boxes of 6 candles. Mira burns 5 candles. How many are left?",
        "The boxes hold 4 * 6 = 24 candles. After 5 are burnt, 24 - 5 = 19 are left.\n"
        "Final answer: 19",
    ),
    "choice": (
        "Which of these floats on water?\nA) a coin\nB) a cork\nC) a brick",
        "A thing floats if it is less dense than water. Cork is; metal and brick are not.\n"
        "Final answer: B",
    ),
    "text": (
        "Which season follows the coldest one?",
        "The coldest season is winter, and spring comes after it.\nFinal answer: spring",
    ),
}


class Solution(NamedTuple):
    answer: str | None
    """Canonical, so that equal answers are equal strings. None is an abstention."""
    status: Status
    reasoning: str
    """The whole reply."""
    shown: str | None = None
    """The answer for people to read: a text keeps its capitals and articles."""


def instruction(kind: AnswerKind) -> str:
    return (
        "Reason step by step, briefly. "
        f'Then end with a line that starts with "Final answer:" and gives {_WANTED[kind]}.'
    )


def example(kind: AnswerKind) -> tuple[str, str]:
    """One (user, assistant) exchange that shows the format."""
    question, solution = _EXAMPLES[kind]
    return asked(question), solution


def asked(question: str) -> str:
    return f"Question: {question}"


def solver_prompt(question: str, kind: AnswerKind) -> Prompt:
    return Prompt(
        asked(question), f"Answer the question. {instruction(kind)}", (example(kind),), CUE
    )


def solver_request(
    question: str,
    kind: AnswerKind,
    max_tokens: int = REPLY_TOKENS,
    temperature: float | None = None,
    draw: int = 0,
) -> Generate:
    return Generate(solver_prompt(question, kind), max_tokens, temperature, STOP, draw)


def read_solution(reply: Reply, kind: AnswerKind, question: str = "") -> Solution:
    """A reply that was cut off has no answer, whatever it holds: "12" may have been "125"."""
    text = reply.text.strip()
    if reply.finish != "stop":
        return Solution(None, reply.finish, text)
    if (answer := parse_answer(text, kind, question)) is None:
        return Solution(None, "refused" if declines(text) else "unreadable", text)
    return Solution(answer, "ok", text, final_span(text)[0] if kind == "text" else answer)
