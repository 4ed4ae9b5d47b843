"""`ringtrue chain calibrate`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from ringtrue.cli.options import OPTIONS, flag, option, with_options
from ringtrue.cli.output import run_job

_CHECK, _FILES = "The check", "Files"


@with_options(
    *(name for name in OPTIONS if name not in ("text", "gold")),
    judge=option(str, "Ask --model this yes-or-no question about each.", "QUESTION", _CHECK),
    threshold=option(float, "The probability of yes that passes. Default: 0.5.", "P", _CHECK),
    command=option(str, "Run this with each on stdin; status 0 passes.", "COMMAND", _CHECK),
    python=option(str, "Call this function on each.", "FILE.py:NAME", _CHECK),
    outcomes=option(str, "Run nothing: its runs are here, as 'pass fail'.", "COLUMN", _CHECK),
    runs=option(int, "Runs on each. A plan can use no more. Default: 3.", "N", _CHECK),
    text=option(str, "The candidates. Default: candidate, solution or text.", "COLUMN", _FILES),
    correct=option(str, "Whether each is right. Default: correct.", "COLUMN", _FILES),
    task=option(str, "What was asked. Default: task or question.", "COLUMN", _FILES),
    save=option(Path, "Write the calibration here, for a spec to name.", "FILE.json", _FILES),
    from_run=option(str, "Write a chain run's candidates to --out, for you to mark.", "RUN"),
    step=option(str, "Use only this step's rows of such a file.", "N"),
    selected=flag("--selected", "The share of wrong ones was chosen: do not measure it."),
    error_rate=option(str, "The step's error rate, in place of the measured one.", "RATE"),
    risk=option(str, "Say how many more candidates this needs. Default: 1%.", "RISK"),
    steps=option(int, "How many such steps share that risk. Default: 1.", "N"),
    confidence=option(str, "That all the bounds hold. Default: 95%.", "P"),
)
def calibrate(
    file: Annotated[str | None, typer.Argument(help="Candidates marked right or wrong.")] = None,
    **options: Any,
) -> None:
    """Measure how often a check errs, and what risk it can certify."""
    from ringtrue.api.calibrate import CalibrateJob
    from ringtrue.core.errors import InputError

    as_json, run = options.pop("as_json"), options.pop("from_run")
    if (file is None) == (run is None) or (run and not options["out"]):
        raise InputError("Give a file of marked candidates, or --from-run RUN --out FILE.")
    if run:
        _export(run, options["out"], options["db"], as_json)
        return
    named = {name: options.pop(name) for name in ("judge", "threshold", "command", "python")}
    options["verify"] = {name: value for name, value in named.items() if value is not None} or None
    run_job(CalibrateJob.new(file, CalibrateJob.configure(options)), as_json)


def _export(run: str, out: Path, db: Path | None, as_json: bool) -> None:
    import shlex

    from ringtrue.api.candidates import export_candidates
    from ringtrue.api.runs import describe
    from ringtrue.report.text import counted, safe

    count = export_candidates(run, out, db=db)
    message = (
        f"Wrote {counted(count, 'candidate')}. Put true or false in every row of `correct`, then "
        f"run: ringtrue chain calibrate {shlex.quote(str(out))} --save check.json"
    )
    typer.echo(safe(message).plain, err=as_json)
    if as_json:
        typer.echo(json.dumps(describe(run, db=db).as_dict() | {"candidates": count}))
