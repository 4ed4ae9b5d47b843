"""`ringtrue label`."""

from typing import Annotated, Any

import typer

from ringtrue.cli.options import OPTIONS, option, with_options
from ringtrue.cli.output import run_job


@with_options(
    *OPTIONS,
    question=option(str, "What to ask about each row.", "TEXT"),
    labels=option(str, "The answers, or @FILE with one a line (a tab, then a description).", "A,B"),
    known=option(str, "Answers that you have for some rows: kept, and learned from.", "COLUMN"),
    from_run=option(str, "Label new rows with what a finished run learned.", "RUN"),
    effort=option(int, "1 needs no embedder; 3 is slower and better. Default: 2.", "N"),
    method=option(
        str, "mean-field (default), gibbs, block-gibbs, bootstrap or zero-shot.", "NAME", "Method"
    ),
    learner=option(str, "bayes (default) or in-context.", "NAME", "Method"),
    rounds=option(int, "How many rounds, at most.", "N", "Method"),
    beta=option(float, "Above 1, draws favour the likelier label.", "X", "Method"),
    keep=option(float, "block-gibbs: the share of rows that a round keeps.", "X", "Method"),
    scan=option(str, "gibbs: sweep (default) or uniform.", "NAME", "Method"),
    max_drop=option(float, "Redraw a round that lowers coherence by more.", "BITS", "Method"),
    round_check=option(str, "Redraw a round unless this passes its answers.", "COMMAND", "Method"),
    round_attempts=option(int, "Draws of a gated round, at most. Default: 5.", "N", "Method"),
    examples=option(int, "in-context: the most examples in a prompt. Default: 32.", "N", "Method"),
    votes=option(
        int, "Samples a row, if the model gives no probabilities. Default: 3.", "N", "Model"
    ),
    prior=option(str, "A second model, to judge how answers fit together.", "SPEC", "Model"),
    embedder=option(str, "Embeds the texts. Default: a small local model.", "SPEC", "Model"),
)
def label(
    file: Annotated[str, typer.Argument(help="CSV, TSV, JSON, JSONL, Parquet, xlsx, txt or -.")],
    **options: Any,
) -> None:
    """Give each row of a file one of your labels, with no labelled data."""
    from ringtrue.api.label import LabelJob

    as_json = options.pop("as_json")
    run_job(LabelJob.new(file, LabelJob.configure(options)), as_json)
