"""The closing summary of `chain calibrate`."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.console import RenderableType

from ringtrue.report.summary import table
from ringtrue.report.text import counted, line, safe

_RATES = {
    "error_rate": "a candidate is wrong",
    "false_accept": "one run passes a wrong one",
    "false_reject": "one run rejects a right one",
    "floor": "a wrong one passes every run ({runs})",
}


def parts(summary: Mapping[str, Any]) -> Iterator[RenderableType]:
    measured = summary["calibration"]
    yield safe(f"Measured on {measured['right']:,} right and {measured['wrong']:,} wrong", "bold")
    if measured["verifier"]:
        yield line(measured["verifier"], 200, "dim")
    rates = table("rate", "the chance that", ">estimate", ">at most")
    for name, meaning in _RATES.items():
        if rate := summary[name]:
            meaning = meaning.format(runs=len(measured["miss_curve"]))
            rates.add_row(name, meaning, f"{rate['estimate']:.3g}", f"{rate['bound']:.3g}")
    yield from ("", rates, "")
    yield safe(f"The bounds hold together with {measured['confidence']:.4g} confidence.")
    if summary["error_rate"]:
        yield safe("The error rate takes these as a fair sample of the step's. If not: --selected.")
    if measured["correlated"]:
        yield safe("Runs are correlated: the check has blind spots that repeating it cannot cure.")
    costs = {"a check": measured["check_cost"], "a candidate": measured["generate_cost"]}
    if known := [f"{what} {cost:.3g}" for what, cost in costs.items() if cost is not None]:
        yield safe(f"Mean cost, in seconds unless the file gave another unit: {', '.join(known)}.")
    if broken := summary["broken_checks"]:
        yield safe(f"Crashed, timed out or unreadable, and so failed: {counted(broken, 'run')}.")
    yield safe(f"\n{_reach(summary)}", "bold")
    for note in summary["notes"]:
        yield safe(note, "yellow")
    saved = summary["saved"]
    yield safe(f"Saved to {saved}" if saved else "To use it in a spec, add --save FILE.json.")


def _reach(summary: Mapping[str, Any]) -> str:
    least, more, risk = summary["least_risk"], summary["more_needed"], f"{summary['risk']:g}"
    if least is None:
        return "Give --error-rate to see what risk this check can certify."
    assumed = summary["assumed_error_rate"]
    at = "" if assumed is None else f" at an assumed error rate of {assumed:g}"
    steps = counted(summary["steps"], "step") + at
    reach = f"a risk of {least:.3g} at best" if least < 1 else "nothing"
    opening = f"For {steps}, this certifies {reach}."
    if more is None:
        useless = summary["false_reject"]["estimate"] == 1
        why = "rejects every right one" if useless else "misses too much"
        return f"{opening} No number of candidates would reach {risk}: the check {why}."
    if more["wrong"] or more["right"]:
        wanted = f"{more['wrong']:,} more wrong and {more['right']:,} more right"
        return f"{opening} For {risk}, mark about {wanted}, if they behave like these."
    return f"{opening} That is enough for {risk}."
