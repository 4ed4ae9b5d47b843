"""The public labelling sets, and the systems that label them."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import ringtrue
from ringtrue.agents.labeller import Labeller
from ringtrue.api.label import LabelJob
from ringtrue.api.label_settings import DEFAULT_MODEL
from ringtrue.graphs.bridge import blocking
from ringtrue.providers.specs import resolve
from ringtrue.storage.log.calls import Calls
from ringtrue.storage.log.database import Database

DATA = Path("../shared/data")
RESULTS = Path("benchmarks/results")
SETS = ("sst2", "agnews", "trec", "emotion", "cities", "spam", "clinc")


@dataclass(frozen=True)
class LabelSet:
    name: str
    question: str
    labels: list[str]
    texts: list[str]
    gold: list[str]

    def subset(self, rows) -> "LabelSet":
        texts, gold = [self.texts[i] for i in rows], [self.gold[i] for i in rows]
        return replace(self, texts=texts, gold=gold)


def load(name: str, rows: int, data: Path = DATA) -> LabelSet:
    task = json.loads((data / "label/tasks.json").read_text())[name]
    lines = (data / f"label/{name}.jsonl").read_text().splitlines()[:rows]
    records = [json.loads(line) for line in lines]
    texts, gold = [r["text"] for r in records], [r["gold"] for r in records]
    return LabelSet(name, task["question"], task["labels"], texts, gold)


def label(task: LabelSet, db: Path, known=(), reuse: bool = False, **options) -> ringtrue.Result:
    """Gold reaches the run only for the rows in `known`. `reuse` takes calls from other runs."""
    rows = [{"text": text, "known": None} for text in task.texts]
    for row in known:
        rows[row]["known"] = task.gold[row]
    options |= {"question": task.question, "labels": task.labels, "known": "known", "db": db}
    job = LabelJob.new(rows, LabelJob.configure(options | {"progress": False}))
    if reuse:
        job.earlier_runs = [run.run for run in ringtrue.runs(db=db) if run.calls]
    return blocking(job.run)()


def readings(task: LabelSet, db: Path) -> tuple[np.ndarray, np.ndarray]:
    """The default model's raw label scores and hidden states, from the logged runs."""
    labeller = Labeller(
        None, resolve(DEFAULT_MODEL), task.question, dict.fromkeys(task.labels, ""), 0, 1
    )
    with Database(db) as database:
        calls = Calls(database, "", [run.id for run in database.runs()])
        found = labeller.read_so_far(calls, task.texts, None)
    return found.logprobs, np.array(found.vectors, dtype=float)


def probe(task: LabelSet, states: np.ndarray, known) -> list[str]:
    """Ridge regression on the standardised hidden states of the `known` rows alone."""
    states = (states - states.mean(axis=0)) / (states.std(axis=0) + 1e-6)
    targets = np.eye(len(task.labels))[[task.labels.index(task.gold[row]) for row in known]]
    kernel, shares = states @ states[known].T / states.shape[1], targets.mean(axis=0)
    weights = np.linalg.solve(kernel[known] + 0.1 * np.eye(len(known)), targets - shares)
    return [task.labels[i] for i in (kernel @ weights + shares).argmax(axis=1)]


def print_table(header, rows) -> None:
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def peer():
    """transformers' zero-shot pipeline on bart-large-mnli, with its default template."""
    from transformers import pipeline

    classify = pipeline("zero-shot-classification", model="facebook/bart-large-mnli")

    def predict(task: LabelSet) -> list[str]:
        # Sorted by length and batched, so that the peer wastes little on padding.
        order = sorted(range(len(task.texts)), key=lambda i: len(task.texts[i]))
        results = classify([task.texts[i] for i in order], task.labels, batch_size=16)
        by_row = {i: result["labels"][0] for i, result in zip(order, results, strict=True)}
        return [by_row[i] for i in range(len(order))]

    return predict
