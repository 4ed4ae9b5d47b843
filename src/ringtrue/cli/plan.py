"""`ringtrue chain plan`."""

import json
import math
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from rich.table import Table

    from ringtrue.api.plan import PlanResult

MAX_ROWS = 20
_MEANINGS = {
    "ceiling": "the law's formula",
    "best": "every run must pass",
    "sequential": "sequential test",
    "outcome": "one gate at the end",
    "segment": "a gate every {length:,} steps",
}


def plan(
    spec: Annotated[Path, typer.Argument(help="The chain: a JSON, YAML or TOML file.")],
    risk: Annotated[
        str | None, typer.Option(help="Replaces the spec's risk, as 0.01 or 1%.", metavar="RISK")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw cost against risk in a .png, .svg or .pdf file.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Find the cheapest checks that keep a chain's chance of a wrong step within a risk."""
    from ringtrue.api.plan import plan as make_plan

    result = make_plan(spec, risk=risk, plot=plot)
    if as_json:
        typer.echo(json.dumps(result.to_json(), allow_nan=False))
        return

    from rich.console import Console

    console = Console(markup=False, highlight=False, emoji=False)
    choices, steps = result.choices, len(result.chain.steps)
    console.print(f"{steps:,} step{'s' * (steps > 1)}, risk {choices.risk:g}\n", style="bold")
    console.print(_schedules(result))
    for note in _notes(result):
        console.print(note)
    console.print(f"\nRecommended: {choices.schedule}", style="bold")
    console.print(_units(result))
    if result.tradeoff:
        console.print("\nCost against risk", style="bold")
        console.print(_bars(result, "#" if console.options.ascii_only else "█"))


def _cost(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= value < 1e12 else f"{value:.4g}"


def _schedules(result: "PlanResult") -> "Table":
    from ringtrue.report import summary

    table = summary.table("schedule", "", ">cost", ">expected faults", "")
    for name, found in result.choices.plans.items():
        remark = "recommended" if name == result.choices.schedule else ""
        table.add_row(
            name,
            _MEANINGS[name].format(length=found.length),
            _cost(found.cost),
            f"{found.expected_faults:.3g}",
            remark if found.meets(result.choices.risk) else "misses the risk",
        )
    return table


def _notes(result: "PlanResult") -> Iterator[str]:
    choices, chosen = result.choices, result.recommended
    yield ""
    for name, why in choices.missing.items():
        yield f"No {name} schedule. {why}"
    if choices.bounds:
        lower, upper = map(_cost, choices.bounds)
        yield f"The chain law puts the least cost of step gating between {lower} and {upper}."
        if not result.chain.lawful:
            yield "It ignores this chain's false rejections, correlated runs or feedback."
    if chosen.gap:
        yield f"The search stopped early: a plan up to {chosen.gap:.2g} cheaper may exist."
    # Rounded down, so that a chain that can fail never reads as certain.
    finish = math.floor(chosen.finish_probability * 1000) / 10
    yield f"Chance of finishing within the attempts: {finish:g}%."
    sources, confidence = result.spec.basis(chosen.gating)
    if confidence is not None:
        measured = ", ".join(rate for rate in sources if sources[rate] == "measured")
        yield f"Measured, at {confidence:.4g} confidence: {measured or 'some of the rates'}."
    if assumed := ", ".join(rate for rate in sources if sources[rate] == "assumed"):
        yield f"Assumed, not measured: {assumed}."


def _units(result: "PlanResult") -> "Table":
    from ringtrue.report import summary

    chosen, total = result.recommended, len(result.chain.steps)
    names = [step.name or "" for step in result.spec.steps for _ in range(step.repeat)]
    if chosen.length > 1:
        names = [""] * len(chosen.units)
    table = summary.table("steps", "rule", ">attempts", ">cost each", ">faults each")
    done = 0
    for (unit, name), same in groupby(zip(chosen.units, names, strict=True)):
        if table.row_count == MAX_ROWS:
            table.add_row(f"{done + 1:,}-{total:,}", "see --json")
            break
        first, done = done + 1, min(total, done + chosen.length * sum(1 for _ in same))
        span = f"{first:,}-{done:,}" if done > first else f"{first:,}"
        label = "".join(c if c.isprintable() else " " for c in name[:30])
        table.add_row(
            f"{span} {label}".strip(),
            str(unit.rule),
            f"{unit.rule.attempts:,}",
            _cost(unit.cost),
            f"{unit.expected_faults:.3g}",
        )
    return table


def _bars(result: "PlanResult", block: str) -> "Table":
    from ringtrue.report import summary

    points = result.tradeoff
    if len(points) > 9:
        asked = next((i for i, p in enumerate(points) if p.risk == result.choices.risk), 0)
        points = points[asked % 2 :: 2]
    most = max(point.recommended.cost for point in points) or 1
    table = summary.table(">risk", ">cost", "")
    for point in reversed(points):
        cost = point.recommended.cost
        mark = " < this plan" if point.risk == result.choices.risk else ""
        table.add_row(f"{point.risk:.3g}", _cost(cost), block * math.ceil(36 * cost / most) + mark)
    return table
