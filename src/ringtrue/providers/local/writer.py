"""One reply being written, a token at a time."""

from typing import Any, Literal

import numpy as np
import torch

from ringtrue.core.calls import Generate, Reply
from ringtrue.core.randomness import rng_for


class Writer:
    """Samples with its own generator, so that a reply does not depend on its batch."""

    def __init__(self, request: Generate, room: int, tokenizer: Any, ends: frozenset[int]) -> None:
        self.room = room
        self.tokens: list[int] = []
        self.finish: Literal["stop", "cut off"] | None = None
        self._request, self._tokenizer, self._ends = request, tokenizer, ends
        self._rng = rng_for(request.draw, request.prompt.text)
        self._tail = max((len(stop.encode()) for stop in request.stop), default=0)

    def take(self, logits: torch.Tensor) -> int:
        """Choose the next token from the whole distribution, with no top-k or top-p."""
        temperature = 1.0 if self._request.temperature is None else self._request.temperature
        scores = logits.float().cpu().numpy()
        if temperature:
            # Gumbel-max: unlike a cumulative sum, rounding in the logits rarely changes the draw.
            waits = self._rng.standard_exponential(len(scores)).astype(np.float32)
            scores = scores / temperature - np.log(waits)
        token = int(scores.argmax())
        self.tokens.append(token)
        if token in self._ends or self._met_stop():
            self.finish = "stop"
        elif len(self.tokens) >= self.room:
            self.finish = "cut off"
        return token

    def reply(self, tokens_in: int) -> Reply:
        text = self._text(self.tokens)
        stops = [at for stop in self._request.stop if (at := text.find(stop)) >= 0]
        return Reply(
            text=text[: min(stops, default=len(text))].strip(),
            finish=self.finish or "cut off",
            tokens_in=tokens_in,
            tokens_out=len(self.tokens),
        )

    def _met_stop(self) -> bool:
        tail = self._text(self.tokens[-self._tail :]) if self._tail else ""
        return any(stop in tail for stop in self._request.stop)

    def _text(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True))
