"""Three sums in a row by a small model, with and without a randomised check.

python examples/gated_arithmetic.py
"""

import random
import re

import ringtrue

MODEL = "local:HuggingFaceTB/SmolLM2-360M"
SHOTS = "\n\n".join(f"{a} + {b} =\nAnswer: {a + b}" for a, b in [(47, 38), (156, 79), (208, 64)])
PRIMES = [p for p in range(11, 100) if all(p % d for d in range(2, p))]
# An error below 10,000 has at most 3 of these 21 primes as factors, since 11·13·17·19 > 10,000.
FALSE_ACCEPT = 3 / len(PRIMES)


def remainders_agree(answer, task, seed):
    """Never rejects a right sum. Each run draws its own prime, so runs are independent."""
    if not re.fullmatch(r"\d{1,4}", answer):
        return False, "Not a number below 10,000."
    prime = random.Random(seed).choice(PRIMES)
    terms = [int(term) % prime for term in re.findall(r"\d+", task)]
    return sum(terms) % prime == int(answer) % prime


def chain(gated):
    check = {"verify": remainders_agree, "false_accept": FALSE_ACCEPT, "check_cost": 0.01}
    step = {"system": SHOTS, "max_tokens": 8, "stop": "\n", "temperature": 0.7}
    # A cautious figure: hard sums come up again, so retries are wrong more often than first tries.
    step |= {**check, "error_rate": 0.75} if gated else {}
    return {"risk": 0.01, "steps": [{"prompt": f"{{previous}} + {{{x}}} =", **step} for x in "abc"]}


def main(count=40, model=MODEL):
    draw = random.Random(0).randint
    rows = [{name: draw(10, 499) for name in ("input", "a", "b", "c")} for _ in range(count)]
    sums = [str(sum(row.values())) for row in rows]
    found = {}
    for name in ("ungated", "gated"):
        try:
            result = ringtrue.run_chain(chain(name == "gated"), rows, model=model)
        except ringtrue.GateExhausted as error:
            result = error.result
        right = sum(answer == gold for answer, gold in zip(result.predicted, sums, strict=True))
        failed = result.predicted.count(None)
        found[name] = {"right": right, "wrong": count - right - failed, "no answer": failed}
        print(name, found[name], f"in {result.calls} calls")
    print(f"\n{result}")
    return found


if __name__ == "__main__":
    main()
