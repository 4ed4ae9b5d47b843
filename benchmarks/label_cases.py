"""The default labeller on awkward files, with known rows, without signal, and at each effort.

Calls that `benchmarks.label_table` has logged are reused, so run that first.
"""

import argparse
import asyncio
import time
from dataclasses import replace
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.label_sets import RESULTS, SETS, label, load, print_table, probe, readings
from ringtrue.analysis.scoring import accuracy
from ringtrue.api.label_settings import DEFAULT_MODEL
from ringtrue.providers.specs import resolve

DB = RESULTS / "label.db"
ROWS = 400
UNRELATED = {
    "agnews": ("Which colour goes with this text?", ["green", "orange", "purple", "yellow"]),
    "sst2": ("Which fruit is this?", ["apple", "banana"]),
    "emotion": ("Is the id of this row even or odd?", ["even", "odd"]),
    "trec": ("Which team should get this?", ["team A", "team B", "team C"]),
    "spam": ("Which planet is this about?", ["Mars", "Venus"]),
    "clinc": ("Which metal does this describe?", ["copper", "iron", "zinc"]),
}


def percent(task, predicted, without=()):
    rows = sorted(set(range(len(task.gold))) - set(without))
    return 100 * accuracy([predicted[row] for row in rows], [task.gold[row] for row in rows])


def awkward():
    def files(task):
        of = [[r for r, gold in enumerate(task.gold) if gold == x] for x in task.labels]
        rest = [sorted(set(range(ROWS)) - set(rows)) for rows in of]
        yield "one class", of
        yield "5% of one class", [b + a[: len(b) // 19] for a, b in zip(of, rest, strict=True)]
        if len(of) > 2:
            yield "two labels of four", [a + b for i, a in enumerate(of) for b in of[:i]]
        yield "12 rows", [range(first, first + 12) for first in range(0, ROWS - 11, 12)]

    lines = []
    for task in (load("sst2", ROWS), load("agnews", ROWS)):
        for name, subsets in files(task):
            parts = [task.subset(rows) for rows in subsets]
            got = [percent(part, label(part, DB, reuse=True).predicted) for part in parts]
            lines.append([task.name, name, len(got), f"{np.mean(got):.1f}", f"{min(got):.1f}"])
    print_table(["set", "file", "files", "mean accuracy, %", "worst"], lines)


def known():
    """Random rows are drawn three times. Each system is scored on the rows it was not given."""
    lines = []
    for count in (20, 100):
        scores = []
        for task in (load(name, ROWS) for name in SETS):
            free, (_, states) = label(task, DB, reuse=True), readings(task, DB)
            picks = [row - 1 for row in free.summary["worth_labelling"][:count]]
            picked = percent(task, label(task, DB, picks, reuse=True).predicted, picks)
            for seed in range(3):
                rows = np.random.default_rng(seed).permutation(ROWS)[:count].tolist()
                taught = label(task, DB, rows, reuse=True).predicted
                systems = free.predicted, probe(task, states, rows), taught
                scores.append([*(percent(task, system, rows) for system in systems), picked])
        lines.append([count, *(f"{mean:.1f}" for mean in np.mean(scores, axis=0))])
    print_table(["known rows", "none used", "probe", "random rows", "its own picks"], lines)


def suspects():
    """Ten of 100 known labels are changed to another label."""
    named = planted = 0
    for task in (load(name, ROWS) for name in SETS):
        wrong = [task.labels[task.labels.index(gold) - 1] for gold in task.gold[:10]]
        result = label(replace(task, gold=wrong + task.gold[10:]), DB, range(100), reuse=True)
        rows = [suspect["row"] for suspect in result.summary["suspect_known"]]
        named, planted = named + len(rows), planted + sum(row <= 10 for row in rows)
    print_table(["planted", "named", "planted and named"], [[10 * len(SETS), named, planted]])


def unrelated():
    lines = []
    for name, (question, labels) in UNRELATED.items():
        result = label(replace(load(name, 100), question=question, labels=labels), DB, reuse=True)
        figures = 1 / len(labels), np.mean(result.confidence), result.summary["signal"] or 0
        lines.append([name, ", ".join(labels), *(f"{figure:.2f}" for figure in figures)])
    print_table(["texts", "labels", "chance", "mean confidence", "signal"], lines)


def banking():
    task, lines = load("banking", ROWS), []
    result = label(task, DB)
    lines.append([f"{percent(task, result.predicted):.1f}", result.tokens_in, result.seconds])
    print_table(["accuracy, %", "tokens in", "seconds"], lines)


def effort(models, names, rows):
    tasks, lines = [load(name, rows) for name in names], []
    for model, level in models:
        asyncio.run(resolve(model).open())
        with TemporaryDirectory() as folder:
            began = time.perf_counter()
            results = [label(task, f"{folder}/log.db", model=model, effort=level) for task in tasks]
            seconds = time.perf_counter() - began
        got = [percent(task, r.predicted) for task, r in zip(tasks, results, strict=True)]
        lines.append(
            [model, level, *(f"{x:.0f}" for x in got), f"{np.mean(got):.1f}", f"{seconds:.0f}"]
        )
    print_table(["model", "effort", *names, "mean", "seconds"], lines)


def curve():
    effort([(DEFAULT_MODEL, level) for level in (1, 2, 3)], ("trec", "cities", "clinc"), 100)


def larger():
    effort([("local:HuggingFaceTB/SmolLM2-1.7B-Instruct", 2)], ("trec", "cities", "clinc"), 100)


def main():
    cases = {f.__name__: f for f in (awkward, known, suspects, unrelated, banking, curve, larger)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"some of: {', '.join(cases)}")
    RESULTS.mkdir(exist_ok=True)
    for name in parser.parse_args().cases or cases:
        cases[name]()


if __name__ == "__main__":
    main()
