"""Stand-ins for a model, which answer at once."""

import hashlib

import numpy as np

from ringtrue import Model, Price, Reply

WORDS = {"negative": "awful", "positive": "great"}
# At effort 1, a model that has features needs no embedder.
TASK = {"question": "What is the sentiment?", "labels": list(WORDS), "effort": 1}


def noise(text, size):
    seed = int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())
    return np.random.default_rng(seed).normal(size=size)


def reviews(count):
    """Rows whose right label shows in one word."""
    labels = [list(WORDS)[i % 2] for i in range(count)]
    return [{"text": f"Review {i} was {WORDS[x]}.", "gold": x} for i, x in enumerate(labels)]


class Biased(Model):
    """Like a small model: noisy scores that lean to "positive", and good features."""

    name = "biased"
    abilities = frozenset({"generate", "score", "features"})
    price = Price(0, 0)

    def __init__(self):
        self.seen = []

    async def generate(self, request):
        self.seen.append(request)
        return Reply(f"Example {request.draw} was {WORDS[request.prompt.text.split()[-1]]}.")

    async def score(self, request):
        self.seen.append(request)
        text = request.prompt.text
        bad, good = (label in text or word in text for label, word in WORDS.items())
        side = good - bad
        lean = 0.4 * side + 0.3 * noise(text, 1)[0] + 0.8
        vector = noise(f"features {text}", 16) + side * (np.arange(16) < 6) * 1.5
        logprobs = tuple(-float(np.logaddexp(0, sign * lean)) for sign in (1, -1))
        return Reply(logprobs=logprobs, vector=vector if request.features else None, tokens_in=10)
