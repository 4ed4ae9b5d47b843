"""One answer, self-consistency and debate on SVAMP, paired by question.

    python -m benchmarks.debate --db debate.db

Arms reuse each other's identical calls from the log, so the whole table costs little more than
its dearest arm. Every arm is still charged for every call that it asks for, as a service with no
prompt cache would bill it: the whole prompt, template included, plus the reply. The work is done
in pieces, and running it again goes on where it ended.
"""

import argparse
import asyncio
import json
import math
import sys
import time
from pathlib import Path

import numpy as np
from scipy.stats import bootstrap

import ringtrue
from ringtrue.agents.answers import canonical
from ringtrue.api.debate import DebateJob
from ringtrue.api.solve import SolveJob
from ringtrue.api.solve_settings import DEFAULT_MODEL
from ringtrue.providers.specs import resolve

DATA = Path("../shared/data/solve/svamp.jsonl")
PIECE = 17
FIXED = "fixed debate, 3 × 3"
DEFAULT = "default: 2 rounds, stop at a majority"


class Arms:
    def __init__(self, options):
        self.options, self.began = options, time.monotonic()
        self.model = resolve(options.model)
        # A reply does not depend on its batch, and decoding is cheaper in a large one.
        self.model.batch_size = 128
        self.rows = [json.loads(line) for line in options.data.read_text().splitlines()]
        self.rows = self.rows[: options.questions]

    async def run(self, kind, **settings):
        """Whether each question was answered rightly, and the arm's totals."""
        right, total = [], {"calls": 0, "tokens": 0, "right_to_wrong": 0, "wrong_to_right": 0}
        for first in range(0, len(self.rows), PIECE):
            rows = self.rows[first : first + PIECE]
            result = await self._piece(kind, rows, settings, total)
            truths = [canonical(row["gold"], "number") for row in rows]
            right += [said == truth for said, truth in zip(result.predicted, truths, strict=True)]
            for name in ("right_to_wrong", "wrong_to_right"):
                total[name] += result.summary["gold"].get(name, 0)
            if result.calls:
                print(settings, f"{len(right)} questions, {result.seconds:.0f} s", file=sys.stderr)
                if time.monotonic() - self.began > self.options.seconds:
                    sys.exit("Out of time. Run this again to go on.")
        return np.array(right, float), total

    async def _piece(self, kind, rows, settings, total):
        class Charged(kind):
            async def call(self, model, requests, purpose):
                replies = await super().call(model, requests, purpose)
                total["calls"] += len(replies)
                for request, reply in zip(requests, replies, strict=True):
                    total["tokens"] += model.most_tokens(request)[0] + reply.tokens_out
                return replies

        options = self.options
        shared = {"model": self.model, "db": options.db, "reply_limit": options.reply_limit}
        shared |= {"answer": "number", "gold": "gold", "progress": False}
        job = Charged.new(rows, Charged.configure(shared | settings))
        job.earlier_runs = [run.run for run in ringtrue.runs(db=options.db) if run.calls]
        return await job.run()


def paired(arm, baseline):
    """The mean difference in points, with its 95% bootstrap interval over questions."""
    difference = 100 * (arm - baseline)
    if not difference.any():
        return "0"
    found = bootstrap([difference], np.mean, method="percentile", rng=0).confidence_interval
    return f"{difference.mean():+.0f} ({found.low:+.0f} to {found.high:+.0f})"


async def main(options):
    arms = Arms(options)
    found = {
        FIXED: await arms.run(DebateJob, rounds=3, stop="never"),
        "debate, 3 rounds, stop when all agree": await arms.run(DebateJob, rounds=3, stop="agree"),
        "debate, 3 rounds, stop at a majority": await arms.run(
            DebateJob, rounds=3, stop="majority"
        ),
        DEFAULT: await arms.run(DebateJob, rounds=2, stop="majority"),
        "vote of 3 (the opening)": (opening := await arms.run(SolveJob, votes=3)),
        "one answer, greedy": await arms.run(SolveJob, method="zero-shot"),
    }
    matched = {}
    for name in [DEFAULT, FIXED][: 1 + options.match_fixed]:
        votes = math.floor(3 * found[name][1]["tokens"] / opening[1]["tokens"] + 0.5)
        matched[name] = f"vote of {votes}"
        found[matched[name]] = await arms.run(SolveJob, votes=votes)

    count, baselines = len(arms.rows), [FIXED, *matched.values(), "one answer, greedy"]
    print(f"{options.model}, {count} questions, replies of up to {options.reply_limit} tokens\n")
    against = [f"against {name}" for name in baselines]
    header = ["arm", "accuracy, %", "calls", "tokens", "share of fixed", *against]
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    for name, (right, total) in sorted(found.items(), key=lambda arm: arm[1][1]["tokens"]):
        cells = [f"{100 * right.mean():.0f}", f"{total['calls'] / count:.1f}"]
        cells += [f"{total['tokens'] / count:,.0f}"]
        cells += [f"{total['tokens'] / found[FIXED][1]['tokens']:.0%}"]
        cells += [paired(right, found[baseline][0]) for baseline in baselines]
        print("|", " | ".join([name, *cells]), "|")
    for name, (_, total) in found.items():
        if not name.startswith(("vote", "one")):
            gained, lost = total["wrong_to_right"], total["right_to_wrong"]
            print(f"\n{name}: {gained} from wrong to right, {lost} from right to wrong", end="")
    print()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--db", type=Path, default=Path("debate.db"))
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a local: model")
    parser.add_argument("--questions", type=int, default=100)
    parser.add_argument("--reply-limit", type=int, default=80)
    parser.add_argument("--match-fixed", action="store_true", help="also vote at its tokens")
    parser.add_argument("--seconds", type=float, default=math.inf, help="then start no new piece")
    asyncio.run(main(parser.parse_args()))
