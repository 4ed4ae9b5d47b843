"""Cost at equal risk of ways to gate a chain, and the time that planning takes.

The family: g log-uniform on [1, 10], a log-uniform on [0.1, 100], ρ log-uniform on [0.005, 0.3],
ε uniform on [0.05, 0.5], θ log-uniform on [0.001, 0.1], and 3 to 30 steps. An uneven chain draws
every step afresh; an even chain repeats one. The outcome check is one step check of the chain's
mean rates that costs as much as all of them ("full") or as one ("flat", like a test suite).
"""

import math
import random
import time
from itertools import count
from statistics import fmean, geometric_mean

from ringtrue.law.chain import Chain
from ringtrue.law.plans import best_plan, fixed_plan, outcome_plan
from ringtrue.law.steps import Check, Step

CHAINS = 300


def log_uniform(rng: random.Random, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def draw_step(rng: random.Random, false_reject: float = 0) -> Step:
    check = Check(log_uniform(rng, 0.1, 100), rng.uniform(0.05, 0.5), false_reject)
    return Step(log_uniform(rng, 1, 10), log_uniform(rng, 0.005, 0.3), check)


def ratios(steps: list[Step], risk: float) -> dict[str, float]:
    """The recommended step plan's cost over each rival's. A ceiling that misses θ is left out."""
    choices = Chain(tuple(steps)).choices(risk)
    uniform = (fixed_plan(steps, [runs] * len(steps)) for runs in count())
    rivals = {
        "ceiling": choices.plans["ceiling"],
        "uniform r": next(plan for plan in uniform if plan.meets(risk)),
    }
    checks = [step.check for step in steps]
    cost, miss = fmean(c.cost for c in checks), fmean(c.false_accept for c in checks)
    for name, scale in (("outcome, full", len(steps)), ("outcome, flat", 1)):
        rivals[name] = outcome_plan(steps, Check(cost * scale, miss, checks[0].false_reject), risk)
    ours = choices.recommended.cost
    return {name: ours / plan.cost for name, plan in rivals.items() if plan.meets(risk)}


def compare() -> None:
    print("| chains | against | cases | geometric mean | least | most |\n" + "|---" * 6 + "|")
    for even, false_reject in ((False, 0), (True, 0), (False, 0.2)):
        rng, rows = random.Random(0), []
        for _ in range(CHAINS):
            steps = [draw_step(rng, false_reject) for _ in range(rng.randint(3, 30))]
            rows.append(
                ratios(steps[:1] * len(steps) if even else steps, log_uniform(rng, 1e-3, 0.1))
            )
        for rival in ("ceiling", "uniform r", "outcome, full", "outcome, flat"):
            found = [row[rival] for row in rows if rival in row]
            print(
                f"| {'even' if even else 'uneven'}, η={false_reject} | {rival} | {len(found)} | "
                f"{geometric_mean(found):.2f} | {min(found):.2g} | {max(found):.2f} |"
            )


def speed() -> None:
    print("\n| steps | distinct | η | θ | chains | exact | worst gap | most CPU s | most wall s |")
    print("|---" * 9 + "|")
    for n, distinct, eta, risk, chains in (
        (1000, 1000, 0, 0.01, 20),
        (1000, 1000, 0.2, 0.01, 20),
        (100_000, 1, 0, 1e-12, 3),
        (100_000, 100_000, 0, 1e-12, 3),
    ):
        gaps, cpu, wall = [], [], []
        for seed in range(chains):
            rng = random.Random(seed)
            steps = [draw_step(rng, eta) for _ in range(distinct)] * (n // distinct)
            start, clock = time.process_time(), time.perf_counter()
            plan = best_plan(steps, risk, sequential=True)
            cpu.append(time.process_time() - start)
            wall.append(time.perf_counter() - clock)
            gaps.append(plan.gap / plan.cost)
        print(
            f"| {n:,} | {distinct:,} | {eta} | {risk:g} | {chains} | {gaps.count(0)} | "
            f"{max(gaps):.1g} | {max(cpu):.2f} | {max(wall):.2f} |"
        )


if __name__ == "__main__":
    compare()
    speed()
