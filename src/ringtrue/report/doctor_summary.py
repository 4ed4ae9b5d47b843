"""The report of `doctor`."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from ringtrue.report.summary import printed, table
from ringtrue.report.text import counted, dollars, line, safe

_CHECKS = {
    "generate": "writes text",
    "temperature": "takes a temperature",
    "top_logprobs": "lists its likeliest tokens",
    "score": "scores given text",
    "features": "gives hidden states",
    "samples_differ": "samples differ",
    "gives_label": "gives a readable label",
    "gives_answer": "gives a readable answer",
    "embed": "--embedder embeds text",
}


def render(diagnosis: Mapping[str, Any]) -> RenderableType:
    return Group(*_parts(diagnosis))


def plain(diagnosis: Mapping[str, Any]) -> str:
    return printed(render(diagnosis)).rstrip()


def _parts(diagnosis: Mapping[str, Any]) -> Iterator[RenderableType]:
    summary = diagnosis["summary"]
    window = f"{summary['window']:,} tokens" if summary["window"] else "unknown"
    price = "unknown"
    if rates := summary["price"]:
        price = f"${rates['input']:g} in and ${rates['output']:g} out for a million tokens"
    yield safe(summary["model"], "bold")
    yield safe(f"Window: {window}. Price: {price}.", "dim")

    checks = table("check", "works", "")
    for name, check in summary["checks"].items():
        checks.add_row(_CHECKS[name], _yes(check["works"]), line(check["detail"], 300, "dim"))
    uses = table("verb", "learner", "methods", "runs", "")
    for use in summary["uses"]:
        what = use["verb"], use["learner"] or "", ", ".join(use["methods"])
        uses.add_row(*what, _yes(use["runs"]), safe(use["note"], "dim"))
    yield from ("", checks, "", uses, "")
    calls, cost = counted(diagnosis["calls"], "call"), dollars(diagnosis["cost"])
    yield safe(f"{calls} in {diagnosis['seconds']:,.1f} s, cost {cost}.")


def _yes(works: bool) -> Text:
    return safe("yes", "green") if works else safe("no", "yellow")
