"""The closing summary of `debate`."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.console import RenderableType

from ringtrue.report.summary import table
from ringtrue.report.text import counted, line, safe

_HEADINGS = {"ok": "Verdict", "tie": "Tie", "provisional": "Best answer so far"}


def parts(summary: Mapping[str, Any]) -> Iterator[RenderableType]:
    yield from _one(summary["verdict"]) if "verdict" in summary else _many(summary)
    models = ", ".join(dict.fromkeys(summary["models"]))
    setup = f"{summary['protocol']} with {counted(len(summary['models']), 'agent')} on {models}"
    decision = summary["decision"] + f" ({summary['judge']})" * (summary["judge"] != models)
    yield safe(f"\n{setup}; answers read as {summary['answer']}; decided by {decision}", "dim")
    if gold := summary.get("gold"):
        yield safe(
            f"\nAgainst gold on {counted(gold['rows'], 'row')}: {gold['opening_accuracy']:.1%} at "
            f"the opening, {gold['accuracy']:.1%} at the end. {gold['wrong_to_right']:,} went from "
            f"wrong to right and {gold['right_to_wrong']:,} from right to wrong (single agents: "
            f"{gold['agents_wrong_to_right']:,} and {gold['agents_right_to_wrong']:,})."
        )
    for note in _notes(summary):
        yield safe(f"\n{note}", "yellow")


def _one(verdict: Mapping[str, Any]) -> Iterator[RenderableType]:
    detail, status = verdict["detail"], verdict["status"]
    if verdict["seats"]:
        votes = table("", "opening", "final", "")
        for seat in verdict["seats"]:
            said = [line(seat[when] or "(no answer)", 24) for when in ("opening", "final")]
            votes.add_row(seat["agent"], *said, "changed its mind" * seat["changed"])
        yield from ("", votes)
    if verdict["agreed_at_once"]:
        yield safe("The agents agreed at once, so there was no debate. --stop never holds one.")
    yield ""
    if detail["opening"]:
        tie = "a tie, " * (verdict["opening_status"] == "tie")
        name = "Opening vote" if verdict["seats"] else "Before any argument"
        yield safe(f"{name}: {detail['opening']} ({tie}{verdict['opening_reason']})")
    if verdict["predicted"] is None:
        yield safe(f"No verdict ({status}): {detail['reason']}", "bold")
        return
    counts_itself = verdict["confidence"] is None or detail["reason"][:1].isdigit()
    sure = "" if counts_itself else f", {verdict['confidence']:.0%}"
    first = "the first of the tied answers, " * (status == "tie")
    heading = safe(f"{_HEADINGS.get(status, status)}: {verdict['predicted']}", "bold")
    yield safe("") + heading + safe(f" ({first}{detail['reason']}{sure})")


def _many(summary: Mapping[str, Any]) -> Iterator[RenderableType]:
    others = ", ".join(f"{n:,} {s}" for s, n in summary["statuses"].items() if s != "ok")
    heading = f"Answered {summary['answered']:,} of {counted(summary['rows'], 'row')}"
    yield safe(heading + (f" ({others})" if others else ""), "bold")
    yield safe(
        f"Debated {summary['debated']:,} of {counted(summary['questions'], 'question')}. "
        f"{counted(summary['changed'], 'answer')} changed from the opening vote."
    )
    if changes := summary["changed_mind"]:
        yield safe("Changes of mind: " + ", ".join(f"{n:,} by {a}" for a, n in changes.items()))
    if summary["first_changed"]:
        moved = table(">row", "opening", "final", "question")
        for row in summary["first_changed"]:
            said = [line(row[when] or "(no answer)", 14) for when in ("opening", "predicted")]
            moved.add_row(str(row["row"]), *said, line(row["text"], 40))
        yield from ("", moved)


def _notes(summary: Mapping[str, Any]) -> Iterator[str]:
    turns = summary["turn_statuses"]
    if failed := ", ".join(f"{n:,} {status}" for status, n in turns.items() if status != "ok"):
        advice = f" Replies may take {summary['reply_limit']:,} tokens; --reply-limit gives more."
        yield (
            f"Of {counted(sum(turns.values()), 'turn')}: {failed}. None of those is a vote."
            + advice * ("cut off" in turns)
        )
    if shortened := summary["shortened_prompts"]:
        yield (
            f"Shortened {counted(shortened, 'prompt')} to fit a window. "
            "`ringtrue export --format history` lists what was left out."
        )
    yield from summary["notes"]
