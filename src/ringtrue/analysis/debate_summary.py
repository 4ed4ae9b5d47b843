"""What a debate changed: each question's opening vote beside its final one."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ringtrue.methods.debate.floor import Floor
from ringtrue.storage.cells import encodable
from ringtrue.storage.log.run import Answer
from ringtrue.storage.table import listing

_SHOWN, _EXCERPT = 5, 200


def answer_of(floor: Floor, context: int) -> Answer:
    """A question's row. One that a limit or an outage cut short has its best answer so far."""
    decision = floor.standing()
    status = decision.status
    if floor.decision is None:
        status = "provisional" if decision.answer else "pending"
    seats = _seats(floor)
    detail = {
        "opening": _shown(floor, floor.opening and floor.opening.answer),
        "opening_votes": _votes(seats, "opening"),
        "final_votes": _votes(seats, "final"),
        "changed_mind": ", ".join(seat["agent"] for seat in seats if seat["changed"]) or None,
        "rounds": floor.round,
        "reason": decision.reason,
    }
    return Answer(context, _shown(floor, decision.answer), decision.confidence, status, detail)


def summarise(
    floors: Sequence[Floor | None],
    answers: Sequence[Answer],
    gold: Sequence[tuple[str, str | None]],
) -> dict[str, Any]:
    """All by row. `gold` holds (as written, canonical) pairs."""
    distinct = list({floor.number: floor for floor in floors if floor}.values())
    moved = [
        (row, floor, answer)
        for row, (floor, answer) in enumerate(zip(floors, answers, strict=True), 1)
        if floor and floor.opening and floor.opening.answer != floor.standing().answer
    ]
    changes = Counter(s["agent"] for floor in distinct for s in _seats(floor) if s["changed"])
    summary: dict[str, Any] = {
        "rows": len(answers),
        "answered": sum(answer.predicted is not None for answer in answers),
        "statuses": Counter(answer.status for answer in answers),
        "turn_statuses": Counter(turn.status for floor in distinct for turn in floor.turns),
        "questions": len(distinct),
        "debated": sum(floor.round > 1 or bool(floor.cases) for floor in distinct),
        "changed": len(moved),
        "first_changed": [
            {
                "row": row,
                "opening": answer.detail["opening"],
                "predicted": answer.predicted,
                "text": floor.question.text[:_EXCERPT],
            }
            for row, floor, answer in moved[:_SHOWN]
        ],
        "changed_mind": dict(sorted(changes.items())),
        "notes": [],
    }
    if len(floors) == 1:
        summary["verdict"] = _verdict(distinct[0], answers[0])
    if gold:
        summary |= _against(gold, floors)
    return summary


def _verdict(floor: Floor, answer: Answer) -> dict[str, Any]:
    transcript = [
        {
            "round": turn.round,
            "agent": floor.format.debaters[turn.seat].name,
            "claim": turn.claim,
            "status": turn.status,
            "text": encodable(turn.text),
        }
        for turn in floor.turns
    ]
    return {
        **answer._asdict(),
        "detail": dict(answer.detail),
        "opening_status": floor.opening and floor.opening.status,
        "opening_reason": floor.opening and floor.opening.reason,
        "agreed_at_once": floor.agreed and floor.round == 1 and len(floor.seats) > 1,
        "seats": _seats(floor),
        "transcript": transcript,
    }


def _against(
    gold: Sequence[tuple[str, str | None]], floors: Sequence[Floor | None]
) -> dict[str, Any]:
    """An abstention is wrong. A question whose opening is unfinished is left out."""
    verdicts, agents = Counter[tuple[bool, bool]](), Counter[tuple[bool, bool]]()
    for (written, truth), floor in zip(gold, floors, strict=True):
        if written and floor and floor.opening:
            right = {truth} - {None}
            verdicts[floor.opening.answer in right, floor.standing().answer in right] += 1
            pairs = zip(floor.votes(1), floor.votes(), strict=True)
            agents.update((first in right, last in right) for first, last in pairs)
    found: dict[str, Any] = {}
    if strange := sorted({written for written, truth in gold if written and truth is None}):
        found["notes"] = [
            f"Gold holds answers of another kind, which count as wrong: {listing(strange, 5)}. "
            "Check --answer."
        ]
    if rows := verdicts.total():
        found["gold"] = {
            "rows": rows,
            "accuracy": (verdicts[True, True] + verdicts[False, True]) / rows,
            "opening_accuracy": (verdicts[True, True] + verdicts[True, False]) / rows,
            "right_to_wrong": verdicts[True, False],
            "wrong_to_right": verdicts[False, True],
            "agents_right_to_wrong": agents[True, False],
            "agents_wrong_to_right": agents[False, True],
        }
    return found


def _seats(floor: Floor) -> list[dict[str, Any]]:
    """Nothing if the agents were given their sides and so cast no vote."""
    if not any(not turn.claim for turn in floor.turns):
        return []
    return [
        {
            "agent": debater.name,
            "opening": _shown(floor, first),
            "final": _shown(floor, last),
            "changed": first is not None and first != last,
        }
        for debater, first, last in zip(
            floor.format.debaters, floor.votes(1), floor.votes(), strict=True
        )
    ]


def _votes(seats: Sequence[dict[str, Any]], when: str) -> str | None:
    return " | ".join(seat[when] or "(none)" for seat in seats) or None


def _shown(floor: Floor, answer: str | None) -> str | None:
    shown = floor.shown(answer)
    return shown and encodable(shown)
