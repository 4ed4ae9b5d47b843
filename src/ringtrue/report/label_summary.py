"""The closing summary of `label`."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.console import RenderableType

from ringtrue.report.summary import table
from ringtrue.report.text import counted, line, safe

_MOST_LABELS = 20
_MOST_ROWS = 10


def parts(summary: Mapping[str, Any]) -> Iterator[RenderableType]:
    labelled = sum(summary["labels"].values())
    others = ", ".join(
        f"{n:,} {status}" for status, n in summary["statuses"].items() if status != "ok"
    )
    heading = f"Labelled {labelled:,} of {counted(summary['rows'], 'row')}"
    yield safe(heading + (f" ({others})" if others else ""), "bold")
    yield safe(f"{summary['method']} on {summary['model']}, from {summary['evidence']}", "dim")
    if labelled:
        yield from _details(summary)
    for note in summary["notes"]:
        yield safe(f"\n{note}", "yellow")


def _details(summary: Mapping[str, Any]) -> Iterator[RenderableType]:
    counts, before = summary["labels"], summary["zero_shot_labels"]
    labelled = sum(counts.values())
    shares = table("label", ">rows", ">share", "", ">zero-shot")
    ranked = sorted(counts, key=lambda label: -counts[label])
    for label in ranked[:_MOST_LABELS]:
        share = counts[label] / labelled
        bar = safe("━" * round(20 * share), "cyan")
        shares.add_row(
            line(label, 36), f"{counts[label]:,}", f"{share:.0%}", bar, f"{before[label]:,}"
        )
    yield from ("", shares)
    if len(ranked) > _MOST_LABELS:
        yield safe(f"and {len(ranked) - _MOST_LABELS:,} rarer labels; --json lists them", "dim")
    if summary["changed"]:
        moves = ", ".join(f"{n:,} {old} → {new}" for old, new, n in summary["commonest_changes"])
        yield safe(f"\n{counted(summary['changed'], 'row')} changed from zero-shot: {moves}")

    if summary["least_sure"]:
        unsure = table(">row", "predicted", ">confidence", "text")
        for row in summary["least_sure"]:
            cells = line(row["predicted"], 24), f"{row['confidence']:.2f}", line(row["text"], 50)
            unsure.add_row(str(row["row"]), *cells)
        yield from (safe("\nLeast sure", "bold"), unsure)
    if picks := summary.get("worth_labelling"):
        rows = ", ".join(map(str, picks[:_MOST_ROWS]))
        yield safe(f"\nRows most worth labelling yourself, for --known: {rows}")
    if suspects := summary.get("suspect_known"):
        odd = table(">row", "known", "looks like", "text")
        for row in suspects[:_MOST_ROWS]:
            labels = line(row["known"], 18), line(row["looks_like"], 18)
            odd.add_row(str(row["row"]), *labels, line(row["text"], 34))
        yield from (
            safe(f"\nKnown labels that look wrong ({len(suspects):,}, all kept)", "bold"),
            odd,
        )
    if gold := summary.get("gold"):
        yield safe(
            f"\nAgainst gold on {counted(gold['rows'], 'row')}: accuracy {gold['accuracy']:.1%}, "
            f"macro-F1 {100 * gold['macro_f1']:.1f} (zero-shot: {gold['zero_shot_accuracy']:.1%}, "
            f"{100 * gold['zero_shot_macro_f1']:.1f})"
        )
