"""Attention over keys and values that the engine keeps itself.

transformers lets a caller supply the attention function. Ours hands each layer to the `attend`
argument of the forward pass, which is one of the two classes here.
"""

from collections.abc import Sequence
from typing import Any

import torch
import transformers
from torch import Tensor

NAME = "ringtrue"
Layers = dict[int, tuple[Tensor, Tensor]]
"""Keys and values by layer, each of shape (1, key heads, tokens, head size)."""


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, *_: Any, attend: Any, **options: Any
) -> tuple[Tensor, None]:
    if any(options.get(name) is not None for name in ("softcap", "s_aux", "position_bias")):
        raise NotImplementedError("this architecture changes the attention scores")
    scale = options.get("scaling") or query.shape[-1] ** -0.5
    return attend(module.layer_idx, query, key, value, scale).transpose(1, 2).contiguous(), None


transformers.AttentionInterface.register(NAME, _attention)


def select(layers: Layers, tokens: slice | Sequence[int]) -> Layers:
    return {i: (k[:, :, tokens], v[:, :, tokens]) for i, (k, v) in layers.items()}


class TreeAttention:
    """New tokens, packed in one sequence, each seeing only its ancestors."""

    def __init__(self, past: Layers, mask: Tensor) -> None:
        self.layers, self._mask = dict(past), mask

    def __call__(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float
    ) -> Tensor:
        if layer in self.layers:
            past_key, past_value = self.layers[layer]
            key, value = torch.cat([past_key, key], 2), torch.cat([past_value, value], 2)
        self.layers[layer] = key, value
        return torch.nn.functional.scaled_dot_product_attention(
            query, key, value, self._mask, scale=scale, enable_gqa=True
        )


class DecodeAttention:
    """One new token for each row. All rows read one copy of the prefix that they share."""

    def __init__(self, shared: Layers, lengths: Sequence[int], room: int) -> None:
        """`lengths` are the rows' tokens after the prefix, stored right-aligned."""
        self._shared, self._end = shared, max(lengths)
        size = self._end + room

        def blank(like: Tensor) -> Tensor:
            return like.new_zeros(len(lengths), like.shape[1], size, like.shape[3])

        self._own = {i: (blank(k), blank(v)) for i, (k, v) in shared.items()}
        starts = self._end - torch.tensor(lengths)
        device = next(iter(shared.values()))[0].device
        self._padding = (torch.arange(size) < starts[:, None])[:, None, None].to(device)

    def fill(self, row: int, layers: Layers) -> None:
        for i, pair in layers.items():
            for store, part in zip(self._own[i], pair, strict=True):
                store[row, :, self._end - part.shape[2] : self._end] = part[0]

    def advance(self) -> None:
        self._end += 1

    def drop(self, row: int) -> None:
        """Move the last row into this one's place."""
        for store in (self._padding, *(part for pair in self._own.values() for part in pair)):
            store[row] = store[-1]
        self._padding = self._padding[:-1]
        self._own = {i: (k[:-1], v[:-1]) for i, (k, v) in self._own.items()}

    def __call__(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float
    ) -> Tensor:
        keys, values = (store[:, :, : self._end] for store in self._own[layer])
        keys[:, :, -1], values[:, :, -1] = key[:, :, 0], value[:, :, 0]
        shared_keys, shared_values = (part[0] for part in self._shared[layer])
        rows, heads, _, size = query.shape
        query = query.reshape(rows, key.shape[1], -1, size) * scale
        own = (query @ keys.mT).masked_fill_(self._padding[..., : self._end], -torch.inf)
        shared = torch.einsum("rhgd,htd->rhgt", query, shared_keys)
        weights = torch.cat([shared, own], -1).softmax(-1, dtype=torch.float32).to(query.dtype)
        on_shared, on_own = weights[..., : -self._end], weights[..., -self._end :]
        mixed: Tensor = torch.einsum("rhgt,htd->rhgd", on_shared, shared_values) + on_own @ values
        return mixed.reshape(rows, heads, 1, -1)
