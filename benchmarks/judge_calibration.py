"""What a local judge of GSM8K solutions can certify.

python -m benchmarks.judge_calibration [QUESTIONS] [MODEL]
"""

import json
import random
import statistics
import sys
import time
from collections import defaultdict

import ringtrue
from benchmarks.label_sets import DATA


def main(questions: int = 150, model: str = "local:HuggingFaceTB/SmolLM2-360M-Instruct") -> None:
    by_question = defaultdict(list)
    for line in (DATA / "verify/gsm8k_solutions.jsonl").read_text().splitlines():
        row = json.loads(line)
        by_question[row["question"]].append(row)
    # One solution for each question, so that the candidates are independent.
    pick = random.Random(0).choice
    rows = [pick(solutions) for solutions in list(by_question.values())[:questions]]
    began = time.process_time()
    result = ringtrue.calibrate(rows, verify={"judge": "Is the solution correct?"}, model=model)
    print(f"{result}\nCPU: {time.process_time() - began:.0f} s\n")
    at_the_median(result)


def at_the_median(result: ringtrue.Result) -> None:
    """The same scores with the threshold at their median, which takes no marks to find."""
    scores = [(row["score"], row["correct"]) for row in result.records()]
    right, wrong = ([score for score, mark in scores if mark is side] for side in (True, False))
    auroc = sum((r > w) + (r == w) / 2 for r in right for w in wrong) / len(right) / len(wrong)
    middle = statistics.median(right + wrong)
    rows = [{"correct": mark, "outcomes": [score >= middle]} for score, mark in scores]
    print(f"{ringtrue.calibrate(rows)}\nMedian P(yes): {middle:.3f}. AUROC: {auroc:.2f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]), *sys.argv[2:3])
