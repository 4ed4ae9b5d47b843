"""The closing summary of `chain run`, and the certificate."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.console import RenderableType

from ringtrue.report.summary import table
from ringtrue.report.text import counted, line, safe

_MOST_ROWS = 20
_MOST_OUTPUT = 4000
_ASSUMPTIONS = {
    "independence": "that check runs are independent",
    "worst_case_false_accept": "that feedback cannot raise false_accept",
    "same_verifier": "that another verifier's rates apply",
}


def parts(summary: Mapping[str, Any]) -> Iterator[RenderableType]:
    finished, rows = summary["statuses"].get("ok", 0), summary["rows"]
    heading = f"Finished {finished:,} of {counted(rows, 'chain')}"
    yield safe(f"{heading}, with {counted(summary['steps'], 'step')} accepted", "bold")
    places = table("step", "first rule", ">made", ">rejected", ">checks", ">broken checks")
    for place in summary["places"][:_MOST_ROWS]:
        counts = (f"{place[name]:,}" for name in ("made", "rejected", "checks", "errors"))
        places.add_row(line(place["name"], 30), place["rule"], *counts)
    if places.row_count:
        yield from ("", places)
    if len(summary["places"]) > _MOST_ROWS:
        yield safe("and more; --json lists them", "dim")
    if (output := summary["output"]) is not None:
        more = "\n… `ringtrue export` gives all of it." * (len(output) > _MOST_OUTPUT)
        yield from (safe("\nOutput", "bold"), safe(output[:_MOST_OUTPUT] + more))
    if gold := summary.get("gold"):
        yield safe(f"\nEqual to gold in {gold['right']:,} of {counted(gold['rows'], 'row')}.")
    yield ""
    yield from certificate_parts(summary["certificate"])
    if summary["unseen_spending"]:
        yield safe("What your own commands and functions spent is unknown.")


def _amount(cost: float) -> str:
    return f"{cost:,.0f}" if cost >= 1000 else f"{cost:.4g}"


def certificate_parts(found: Mapping[str, Any]) -> Iterator[RenderableType]:
    level, bound = found["level"], found["bound"]
    yield safe(f"Certificate: {level}", "bold green" if level == "certified" else "bold yellow")
    if bound is not None:
        claim = (
            f"The chance that a chain keeps a wrong step is at most {min(bound, 1):.3g} "
            f"(asked: {found['risk']:g})"
        )
        if found["confidence"] is not None:
            claim += f", at {found['confidence']:.4g} confidence in the measured rates"
        if found["assumed"]:
            assumed = (_ASSUMPTIONS.get(name, name) for name in found["assumed"])
            claim += f", only if these assumptions hold: {'; '.join(assumed)}"
        yield safe(f"{claim}. The rates must hold for these inputs, and for retries too.")
        rates = table("of", "rate", ">value", "source")
        for rate in found["rates"][:_MOST_ROWS]:
            source = "measured, upper bound" if rate["source"] == "measured" else "assumed"
            rates.add_row(rate["of"], rate["rate"], f"{rate['value']:.3g}", source)
        yield rates
        if len(found["rates"]) > _MOST_ROWS:
            yield safe("and more; --json lists them", "dim")
    spent = _amount(found["actual_cost"])
    cost = (
        f"{spent} candidates and checks"
        if found["planned_cost"] is None
        else f"planned {_amount(found['planned_cost'])}, actual {spent}"
    )
    partial = "" if found["finished"] else ", unfinished work included"
    yield safe(
        f"Schedule: {found['schedule']}, {found['gating']} gating. Cost a chain: {cost}{partial}."
    )
    for note in found["notes"]:
        yield safe(note, "yellow")
