"""Writing a logged run to a file."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ringtrue.api.result import Result, protected_files
from ringtrue.api.runs import Db, open_log, show
from ringtrue.api.verbs import job_class
from ringtrue.core.errors import InputError
from ringtrue.storage.log.run import Answer, RunLog
from ringtrue.storage.writing import atomic, check_destination


def export(
    run: str,
    out: str | Path,
    *,
    format: str = "rows",
    step: int | None = None,
    min_confidence: float = 0.0,
    db: Db = None,
) -> int:
    """Write the run's "rows", its whole "history" or "chat" training data. Gives the count."""
    if format not in ("rows", "history", "chat"):
        raise InputError(f"--format is rows, history or chat, not {format!r}.")
    if format != "rows" and Path(out).suffix.lower() != ".jsonl":
        raise InputError(f"--format {format} is written as JSON lines. End --out with .jsonl.")
    if min_confidence and (format != "chat" or step is not None):
        raise InputError("--min-confidence applies to --format chat, without --step.")
    if step is not None and format == "history":
        raise InputError("The history holds every step. Remove --step.")
    with open_log(run, db=db) as log:
        result = show(log.id, db=db)
        check_destination(out, [log.database.path, *protected_files(result.settings)])
        if step is not None:
            result = _at_step(result, log, step)
        if format == "rows":
            result.save(out)
            return len(result.answers)
        records = (
            _history(result, log)
            if format == "history"
            else _chat(result, log, step, min_confidence)
        )
        written = 0
        with atomic(out) as path, path.open("w", encoding="utf-8") as file:
            for record in records:
                file.write(json.dumps(record) + "\n")
                written += 1
        return written


def _at_step(result: Result, log: RunLog, step: int) -> Result:
    kind, contexts, policy = job_class(result.verb), log.contexts(), log.policy(step)

    def then(answer: Answer) -> Answer:
        if answer.status in ("known", "empty"):
            return answer
        if answer.context is None or answer.context not in policy:
            return Answer(answer.context, None, None, "pending")
        predicted = kind.answer_in(result, contexts[answer.context], policy[answer.context])
        return Answer(answer.context, predicted, None, f"step {step}")

    return replace(result, answers=[then(answer) for answer in result.answers])


def _history(result: Result, log: RunLog) -> Iterator[dict[str, Any]]:
    yield {"type": "run", **result.as_dict(), "versions": log.database.find(log.id).versions}
    for number, context in enumerate(log.contexts()):
        yield {"type": "context", "number": number, **context._asdict()}
    for key, content in log.calls.prefixes().items():
        yield {"type": "prefix", "id": key, **content}
    for call in log.calls.records():
        yield {"type": "call", **call}
    for step in log.steps():
        yield {"type": "step", **step.model_dump(), "changes": log.changes(step.number)}
    for verdict in log.verdicts():
        yield {"type": "verdict", **verdict.model_dump()}


def _chat(result: Result, log: RunLog, step: int | None, least: float) -> Iterator[dict[str, Any]]:
    """Each distinct context once, with its answer."""
    kind, contexts = job_class(result.verb), log.contexts()
    sure = {
        answer.context: answer
        for answer in result.answers
        if answer.context is not None and answer.predicted and (answer.confidence or 0) >= least
    }
    policy = log.policy(step)
    for context, answer in sure.items():
        messages = kind.lesson(result.settings, contexts[context], answer, policy.get(context))
        yield {"messages": [message._asdict() for message in messages]}
