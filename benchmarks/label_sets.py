"""The public labelling sets, and the peer that labels them."""

import json
from dataclasses import dataclass
from pathlib import Path

DATA = Path("../shared/data")
SETS = ("sst2", "agnews", "trec", "emotion", "cities", "spam", "clinc")


@dataclass(frozen=True)
class LabelSet:
    name: str
    question: str
    labels: list[str]
    texts: list[str]
    gold: list[str]


def load(name: str, rows: int, data: Path = DATA) -> LabelSet:
    task = json.loads((data / "label/tasks.json").read_text())[name]
    lines = (data / f"label/{name}.jsonl").read_text().splitlines()[:rows]
    records = [json.loads(line) for line in lines]
    texts, gold = [r["text"] for r in records], [r["gold"] for r in records]
    return LabelSet(name, task["question"], task["labels"], texts, gold)


def peer():
    """transformers' zero-shot pipeline on bart-large-mnli, with its default template."""
    from transformers import pipeline

    classify = pipeline("zero-shot-classification", model="facebook/bart-large-mnli")

    def label(task: LabelSet) -> list[str]:
        # Sorted by length and batched, so that the peer wastes little on padding.
        order = sorted(range(len(task.texts)), key=lambda i: len(task.texts[i]))
        results = classify([task.texts[i] for i in order], task.labels, batch_size=16)
        by_row = {i: result["labels"][0] for i, result in zip(order, results, strict=True)}
        return [by_row[i] for i in range(len(order))]

    return label
