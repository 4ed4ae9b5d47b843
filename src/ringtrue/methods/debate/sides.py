"""The two sides of a debate that a judge decides."""

from collections import Counter

from ringtrue.agents.debate_judge import Case
from ringtrue.methods.debate.floor import Floor

DENIAL = "(none of them)"
"""The side against the only answer that anyone gave."""


def assign(floor: Floor, deny: bool = False) -> bool:
    """The user's sides, or else the two leading opening answers. False if there is no answer.

    With `deny`, the second side argues only that the first is wrong.
    """
    _, _, proposition, rival = floor.question
    if proposition and not rival:
        floor.cases = {
            truth: Case(f"it is {truth} that {proposition.rstrip('.')}")
            for truth in ("true", "false")
        }
        return True
    if proposition:
        answers = [floor.named(proposition), floor.named(rival)]
    else:
        answers = [answer for answer, _ in Counter(filter(None, floor.votes())).most_common(2)]
    if not answers:
        return False
    first, second = [*answers, DENIAL][:2]
    against = f"the answer is not {floor.shown(first)}"
    floor.cases = {
        first: Case(floor.claim(first)),
        second: Case(against if deny or second == DENIAL else floor.claim(second)),
    }
    return True
