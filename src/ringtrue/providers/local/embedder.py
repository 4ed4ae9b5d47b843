"""A local sentence encoder: features for models that show no hidden states."""

import asyncio
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from ringtrue.core.calls import Reply, Request
from ringtrue.core.model import Model, Price

# Tokens that sentence encoders are trained on. A longer text is the mean of its windows.
_WINDOW = 256
_WINDOWS_PER_PASS = 16


class LocalEmbedder(Model):
    abilities = frozenset({"embed"})
    price = Price(0, 0)
    concurrency = 1
    batch_size = 128

    def __init__(self, source: str) -> None:
        self.source, self.name = source, f"local:{source}"

    async def open(self) -> None:
        self._network, self._tokenizer = await asyncio.to_thread(_load, self.source)

    async def run(self, batch: Sequence[Request]) -> list[Reply]:
        return await asyncio.to_thread(self._embed, [request.prompt.text for request in batch])

    def _embed(self, texts: list[str]) -> list[Reply]:
        import torch

        encoded = self._tokenizer(
            texts, truncation=True, max_length=_WINDOW, return_overflowing_tokens=True
        )
        windows = sorted(
            zip(encoded["input_ids"], encoded["overflow_to_sample_mapping"], strict=True),
            key=lambda window: len(window[0]),
        )
        sums = torch.zeros(len(texts), self._network.config.hidden_size)
        counts = [0] * len(texts)
        for first in range(0, len(windows), _WINDOWS_PER_PASS):
            part = windows[first : first + _WINDOWS_PER_PASS]
            padded = self._tokenizer.pad({"input_ids": [w for w, _ in part]}, return_tensors="pt")
            with torch.no_grad():
                states = self._network(**padded.to(self._network.device)).last_hidden_state
            pooled = (states.float() * padded["attention_mask"][..., None]).sum(1).cpu()
            for (tokens, row), vector in zip(part, pooled, strict=True):
                sums[row] += vector
                counts[row] += len(tokens)
        vectors = torch.nn.functional.normalize(sums).numpy()
        return [Reply(vector=v, tokens_in=n) for v, n in zip(vectors, counts, strict=True)]


@lru_cache(1)
def _load(source: str) -> tuple[Any, Any]:
    import torch
    import transformers

    from ringtrue.providers.local.loading import load_network, load_tokenizer

    return load_network(transformers.AutoModel, source, torch.float32), load_tokenizer(source)
