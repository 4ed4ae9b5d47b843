"""Running a job from the command line, and printing how it went."""

import json
import os
import signal
import warnings
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from ringtrue.api.job import Job
    from ringtrue.api.result import RunInfo

_EXIT_STATUS = {"stopped": 3, "failed": 1}


def run_job(job: "Job[Any]", as_json: bool) -> None:
    from ringtrue.api.job import StoppedWarning
    from ringtrue.graphs.bridge import blocking

    warnings.simplefilter("ignore", StoppedWarning)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        result = blocking(job.run)()
    except KeyboardInterrupt:
        if job.result is None:
            raise typer.Exit(_EXIT_STATUS["stopped"]) from None
        result = job.result
    print_run(result, os.fspath(job.settings.db), as_json, note=_where(result, job.saved))
    raise typer.Exit(_EXIT_STATUS.get(result.status, 0))


def print_run(run: "RunInfo", db: str, as_json: bool, note: str = "") -> None:
    """With --json, standard output holds only the object."""
    from rich.console import Console

    from ringtrue.report.summary import render
    from ringtrue.report.text import safe
    from ringtrue.storage.log.database import log_path

    console = Console(stderr=as_json)
    console.print(render(run.as_dict(), None if db == os.fspath(log_path()) else db))
    if note:
        console.print(safe(note), soft_wrap=True)
    if as_json:
        typer.echo(json.dumps(run.as_dict()))


def _where(run: "RunInfo", saved: bool) -> str:
    if saved:
        return f"Wrote {run.settings['out']}"
    return f"Save the rows with: ringtrue export {run.run} --out FILE" if run.run else ""
