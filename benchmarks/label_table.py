"""The default labeller beside its baselines and the peer: accuracy, confidence and time.

Each set is labelled by ringtrue and then by the peer, in one process, with the models already
loaded. Finished sets are kept in --results, so the command can be stopped and run again.
"""

import argparse
import asyncio
import json
import time
from pathlib import Path

import numpy as np
from scipy.stats import mannwhitneyu

from benchmarks.label_sets import RESULTS, SETS, label, load, peer, print_table, probe, readings
from ringtrue.analysis.scoring import accuracy, macro_f1
from ringtrue.api.label_settings import DEFAULT_EMBEDDER, DEFAULT_MODEL
from ringtrue.providers.specs import resolve


def timed(work, *arguments):
    wall, cpu = time.perf_counter(), time.process_time()
    result = work(*arguments)
    return result, {"wall": time.perf_counter() - wall, "CPU": time.process_time() - cpu}


def measure(task, db, predict, peer_rows):
    result, ours = timed(label, task, db)
    rows = len(task.texts)
    by_peer, theirs = timed(predict, task.subset(range(min(rows, peer_rows or rows))))
    theirs = {clock: seconds * rows / len(by_peer) for clock, seconds in theirs.items()}
    scores, states = readings(task, db)
    known = np.arange(min(100, len(task.texts) // 2))
    predicted = {
        "zero-shot": [task.labels[i] for i in scores.argmax(axis=1)],
        "scores centred on the file": [task.labels[i] for i in (scores - scores.mean(0)).argmax(1)],
        "peer": by_peer + [None] * (rows - len(by_peer)),
        "ringtrue": result.predicted,
        "probe on 100 gold labels": [None] * len(known) + probe(task, states, known)[len(known) :],
    }
    seconds = {"ringtrue": ours, "peer": theirs}
    return {"predicted": predicted, "confidence": result.confidence, "seconds": seconds}


def report(tasks, results):
    def row(name, values, total=np.mean, digits=1):
        return [name, *(f"{value:.{digits}f}" for value in [*values, total(values)])]

    def scored(measure, task, predicted):
        """None marks a row that the probe was trained on, or that the peer was not given."""
        pairs = [(p, g) for p, g in zip(predicted, task.gold, strict=True) if p is not None]
        return 100 * measure(*zip(*pairs, strict=True))

    names, pairs = [task.name for task in tasks], list(zip(tasks, results, strict=True))
    for title, measure in (("accuracy, %", accuracy), ("macro-F1", macro_f1)):
        systems = results[0]["predicted"]
        rows = [row(s, [scored(measure, t, r["predicted"][s]) for t, r in pairs]) for s in systems]
        print_table([title, *names, "mean"], rows)

    gaps, aurocs = [], []
    for task, result in pairs:
        right = np.array(result["predicted"]["ringtrue"]) == task.gold
        confidence = np.array(result["confidence"])
        gaps.append(confidence.mean() - right.mean())
        ranked = mannwhitneyu(confidence[right], confidence[~right]).statistic
        aurocs.append(ranked / max(right.sum() * (~right).sum(), 1))
    rows = [
        row("mean confidence − accuracy", gaps, lambda values: np.abs(values).mean(), 2),
        row("AUROC, right above wrong", aurocs, digits=2),
    ]
    print_table(["confidence", *names, "mean size"], rows)
    rows = [
        row(f"{system}, {clock}", [r["seconds"][system][clock] for r in results], sum, 0)
        for clock in ("wall", "CPU")
        for system in ("ringtrue", "peer")
    ]
    print_table(["seconds", *names, "total"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--rows", type=int, default=400)
    parser.add_argument("--peer-rows", type=int, help="give the peer fewer, and scale its time")
    parser.add_argument("--results", type=Path, default=RESULTS)
    options = parser.parse_args()
    options.results.mkdir(exist_ok=True)
    tasks, predict, results = [load(name, options.rows) for name in options.sets], None, []
    for task in tasks:
        kept = options.results / f"label-{task.name}-{options.rows}.json"
        if not kept.exists():
            for model in (resolve(DEFAULT_MODEL), resolve(DEFAULT_EMBEDDER, embedding=True)):
                asyncio.run(model.open())
            predict = predict or peer()
            measured = measure(task, options.results / "label.db", predict, options.peer_rows)
            kept.write_text(json.dumps(measured))
        results.append(json.loads(kept.read_text()))
    report(tasks, results)


if __name__ == "__main__":
    main()
