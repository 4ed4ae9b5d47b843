"""One ordinary forward pass for each sequence: slow, and right for every architecture."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
import transformers

from ringtrue.providers.local.encoding import Tokens
from ringtrue.providers.local.writer import Writer


class Query(NamedTuple):
    prompt: Tokens
    options: Sequence[Tokens]


class Scored(NamedTuple):
    logprobs: list[float]
    features: torch.Tensor
    computed: int
    """Tokens that went through the network for this query."""


def features_at(hidden_states: Sequence[torch.Tensor], position: int) -> torch.Tensor:
    """The hidden state at three quarters of the depth, then the last one."""
    layers = hidden_states[(len(hidden_states) - 1) * 3 // 4], hidden_states[-1]
    return torch.cat([layer[0, position] for layer in layers]).float().cpu()


def score(network: Any, query: Query) -> Scored:
    logprobs, computed, last = [], 0, len(query.prompt) - 1
    for option in query.options:
        tokens = torch.tensor([query.prompt + option[:-1]], device=network.device)
        output = network(tokens, output_hidden_states=True, use_cache=False)
        table = output.logits[0, last:].float().log_softmax(-1)
        logprobs.append(float(table[range(len(option)), list(option)].sum()))
        computed += tokens.shape[1]
    return Scored(logprobs, features_at(output.hidden_states, last), computed)


def write(network: Any, prompt: Tokens, writer: Writer, check: Callable[[], None]) -> None:
    """`generate` keeps whatever state the architecture needs, while the writer picks the tokens."""

    def choose(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        check()
        forced = torch.full_like(scores, -torch.inf)
        forced[0, writer.take(scores[0])] = 0
        return forced

    def finished(tokens: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        return torch.tensor([writer.finish is not None], device=tokens.device)

    tokens = torch.tensor([prompt], device=network.device)
    network.generate(
        tokens,
        attention_mask=torch.ones_like(tokens),
        max_new_tokens=writer.room,
        logits_processor=transformers.LogitsProcessorList([choose]),
        stopping_criteria=transformers.StoppingCriteriaList([finished]),
    )
