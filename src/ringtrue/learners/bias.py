"""A model's leaning towards some labels, measured without the user's file.

Centring scores on the file's own mean would assume that every label occurs in it, and would split
a file of one class. These probes are balanced by construction.
"""

from ringtrue.agents.labeller import Floats, Labeller, Readings
from ringtrue.core.calls import Request

_EXAMPLES = 32
_WEIGHT = 0.5


def bias_requests(labeller: Labeller) -> list[Request]:
    """About what `corrected_prior` asks for, for estimates."""
    examples = labeller.example_requests(_EXAMPLES)
    texts = [f"{number} " + "word " * request.max_tokens for number, request in enumerate(examples)]
    return [*examples, *labeller.requests([*labeller.labels, *texts])]


async def corrected_prior(labeller: Labeller, readings: Readings) -> Floats:
    if labeller.evidence != "scores":
        return readings.logprobs
    written = await labeller.call(
        labeller.model, labeller.example_requests(_EXAMPLES), "writing examples"
    )
    count = len(labeller.labels)
    probes = await labeller.read([*labeller.labels, *(r.text for r in written)], "measuring bias")
    scores = _centred(probes.logprobs)
    names, examples = scores[:count], scores[count:]
    bias = (names.mean(axis=0) + examples.mean(axis=0)) / 2
    spread = (examples - examples.mean(axis=0)).std()
    return _WEIGHT * (_centred(readings.logprobs) - bias) / spread


def _centred(scores: Floats) -> Floats:
    return scores - scores.mean(axis=1, keepdims=True)
