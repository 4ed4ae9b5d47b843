"""Randomness comes from (seed, step, purpose), so resume and concurrency change nothing."""

import hashlib
import json

import numpy as np


def seed_for(seed: int, *path: int | str) -> int:
    """A 63-bit seed that depends only on the run's seed and on what it is for."""
    digest = hashlib.blake2b(json.dumps([seed, *path]).encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1


def rng_for(seed: int, *path: int | str) -> np.random.Generator:
    return np.random.default_rng(seed_for(seed, *path))
