"""The names under `ringtrue`. The verbs here block; `ringtrue.aio` has them as coroutines."""

import ringtrue.aio as aio
from ringtrue.api.export import export
from ringtrue.api.job import StoppedWarning
from ringtrue.api.label import label_graph
from ringtrue.api.plan import plan
from ringtrue.api.result import Result, RunInfo
from ringtrue.api.runs import open_log, runs, show
from ringtrue.api.solve import solve_graph
from ringtrue.core.calls import Embed, Generate, Prompt, Reply, Score
from ringtrue.core.errors import InputError, RingtrueError, Stopped, TransientError
from ringtrue.core.model import Model, Price
from ringtrue.graphs.bridge import blocking

label = blocking(aio.label)
solve = blocking(aio.solve)
doctor = blocking(aio.doctor)
resume = blocking(aio.resume)

__all__ = [
    "Embed",
    "Generate",
    "InputError",
    "Model",
    "Price",
    "Prompt",
    "Reply",
    "Result",
    "RingtrueError",
    "RunInfo",
    "Score",
    "Stopped",
    "StoppedWarning",
    "TransientError",
    "aio",
    "doctor",
    "export",
    "label",
    "label_graph",
    "open_log",
    "plan",
    "resume",
    "runs",
    "show",
    "solve",
    "solve_graph",
]
