"""The closing summary of `solve`."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.console import RenderableType

from ringtrue.report.summary import table
from ringtrue.report.text import counted, line, safe

_KINDS = {"number": "numbers", "choice": "choices", "text": "text"}
_ADVICE = {
    "cut off": "Replies may take {reply_limit:,} tokens; --reply-limit gives more.",
    "too long": "Shorten the question, lower --reply-limit or choose a longer window.",
    "unreadable": "The reasoning column has the reply; check --answer.",
    "tie": "The earliest of the leading answers is given; more --votes may settle it.",
}


def parts(summary: Mapping[str, Any]) -> Iterator[RenderableType]:
    statuses, voted = summary["statuses"], summary["samples"] > 1
    others = ", ".join(f"{n:,} {status}" for status, n in statuses.items() if status != "ok")
    heading = f"Answered {summary['answered']:,} of {counted(summary['rows'], 'row')}"
    yield safe(heading + (f" ({others})" if others else ""), "bold")
    method = summary["method"] + (f" of {summary['samples']}" if voted else "")
    kind = _KINDS[summary["answer"]] + summary["answer_guessed"] * " (a guess; --answer sets it)"
    yield safe(f"{method} on {summary['model']}, read as {kind}", "dim")

    if summary["least_sure"]:
        shown = table(">row", "predicted", *[">confidence"] * voted, "question")
        for row in summary["least_sure"]:
            sure = [f"{row['confidence']:.2f}"] if voted else []
            shown.add_row(str(row["row"]), line(row["predicted"], 20), *sure, line(row["text"], 40))
        yield from (safe("\nLeast sure" if voted else "\nFirst answers", "bold"), shown)
    if summary["first_rows"]:
        yield ""
    for status, rows in summary["first_rows"].items():
        named = ", ".join(map(str, rows)) + (", ..." if statuses[status] > len(rows) else "")
        advice = _ADVICE.get(status, "").format_map(summary)
        where = f"{status.capitalize()}: row{'s' * (len(rows) > 1)} {named}."
        yield safe(f"{where} {advice}".rstrip(), "yellow")
    if gold := summary.get("gold"):
        scored = (
            f"\nAgainst gold on {counted(gold['rows'], 'row')}: accuracy {gold['accuracy']:.1%}"
        )
        samples = (
            f" (one sample: {gold['one_sample_accuracy']:.1%}; "
            f"any sample: {gold['any_sample_accuracy']:.1%})"
        )
        yield safe(scored + samples * voted)
    for note in summary["notes"]:
        yield safe(f"\n{note}", "yellow")
