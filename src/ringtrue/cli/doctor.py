"""`ringtrue doctor`."""

import json
from typing import Any

import typer

from ringtrue.cli.options import option, with_options


@with_options(
    *("model", "base_url", "config", "as_json", "timeout"),
    *("max_cost", "max_calls", "max_total_tokens"),
    embedder=option(str, "An embedding model to probe too.", "SPEC", "Model"),
)
def doctor(**options: Any) -> None:
    """Probe a model with a few tiny calls, and show what can run on it."""
    from rich.console import Console

    from ringtrue.api.doctor import doctor
    from ringtrue.graphs.bridge import blocking
    from ringtrue.report.doctor_summary import render

    as_json = options.pop("as_json")
    diagnosis = blocking(doctor)(**options).as_dict()
    Console(stderr=bool(as_json)).print(render(diagnosis))
    if as_json:
        typer.echo(json.dumps(diagnosis))
