"""`ringtrue chain run`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ringtrue.cli.options import OPTIONS, option, with_options
from ringtrue.cli.output import run_job


@with_options(
    *OPTIONS,
    input=option(str, "What a single chain starts from: {input} in its prompts.", "TEXT"),
    risk=option(str, "Replaces the spec's risk, as 0.01 or 1%.", "RISK"),
    schedule=option(
        str,
        "recommended (default: the cheapest within the risk), ceiling, best, sequential, step, "
        "segment or outcome.",
        "NAME",
    ),
)
def run(
    spec: Annotated[Path, typer.Argument(help="The chain: a JSON, YAML or TOML file.")],
    file: Annotated[str | None, typer.Argument(help="Rows: the chain runs once for each.")] = None,
    **options: Any,
) -> None:
    """Run your own steps behind verifiers, and certify the chance of a wrong one."""
    from ringtrue.api.chain import ChainJob

    as_json = options.pop("as_json")
    run_job(ChainJob.new(file, ChainJob.configure({"spec": spec, **options})), as_json)
