"""The names under `ringtrue`. The verbs here block; `ringtrue.aio` has them as coroutines."""

import ringtrue.aio as aio
from ringtrue.api.candidates import export_candidates
from ringtrue.api.chain import chain_graph
from ringtrue.api.debate import debate_graph
from ringtrue.api.export import export
from ringtrue.api.gate import gate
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
from ringtrue.graphs.gate import GateExhausted
from ringtrue.methods.debate.floor import Floor
from ringtrue.methods.debate.record import Decision
from ringtrue.verifiers.verifier import Verdict

label = blocking(aio.label)
solve = blocking(aio.solve)
doctor = blocking(aio.doctor)
debate = blocking(aio.debate)
run_chain = blocking(aio.run_chain)
calibrate = blocking(aio.calibrate)
resume = blocking(aio.resume)

__all__ = [
    "Decision",
    "Embed",
    "Floor",
    "GateExhausted",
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
    "Verdict",
    "aio",
    "calibrate",
    "chain_graph",
    "debate",
    "debate_graph",
    "doctor",
    "export",
    "export_candidates",
    "gate",
    "label",
    "label_graph",
    "open_log",
    "plan",
    "resume",
    "run_chain",
    "runs",
    "show",
    "solve",
    "solve_graph",
]
