import pytest

import ringtrue
from examples import gated_arithmetic, gated_edits

SMALL = "local:HuggingFaceTB/SmolLM2-135M"


def test_no_wrong_sum_passes_the_remainder_check_more_often_than_stated():
    primes = gated_arithmetic.PRIMES
    worst = max(sum(error % prime == 0 for prime in primes) for error in range(1, 10_000))
    assert worst / len(primes) == gated_arithmetic.FALSE_ACCEPT


def test_the_gate_keeps_bad_edits_out():
    class Editor(ringtrue.Model):
        abilities = frozenset({"generate", "temperature"})

        async def generate(self, request):
            good = ".strip().lower().replace(' ', '-').replace(',', '')" * (request.draw % 2)
            return ringtrue.Reply(f"```python\ndef slug(text):\n    return text{good}")

    found = gated_edits.main(3, Editor())
    assert found["ungated"]["wrong"] > 0 == found["gated"]["wrong"] < found["gated"]["right"]


@pytest.mark.model
def test_a_real_model_makes_judges_and_scores_steps():
    verify = {"panel": [{"judge": "Is it right?", "threshold": 0.01}, {"coherence": -100}]}
    step = {"prompt": "2 + 2 =", "max_tokens": 12, "stop": "\n", "temperature": 0}
    spec = {"steps": [step | {"system": gated_arithmetic.SHOTS, "verify": verify, "repeat": 2}]}
    result = ringtrue.run_chain(spec, model=SMALL)
    assert result.predicted == ["4"] and result.summary["places"][0]["checks"] == 2
