"""`ringtrue solve`."""

from typing import Annotated, Any

import typer

from ringtrue.cli.options import OPTIONS, option, with_options
from ringtrue.cli.output import run_job


@with_options(
    *OPTIONS,
    answer=option(str, "number, choice or text. Default: a guess from the questions.", "KIND"),
    method=option(str, "zero-shot (default), or vote among several samples.", "NAME", "Method"),
    votes=option(int, "Vote among this many samples a question. Default: 5.", "N", "Method"),
    temperature=option(float, "Default: 0 for zero-shot and 0.7 for vote.", "X", "Method"),
    reply_limit=option(int, "Tokens for a reply. Default: 512 locally, else 1,024.", "N", "Model"),
)
def solve(
    file: Annotated[str, typer.Argument(help="CSV, TSV, JSON, JSONL, Parquet, xlsx, txt or -.")],
    **options: Any,
) -> None:
    """Answer the question in each row of a file, with its reasoning."""
    from ringtrue.api.solve import SolveJob

    as_json = options.pop("as_json")
    run_job(SolveJob.new(file, SolveJob.configure(options)), as_json)
