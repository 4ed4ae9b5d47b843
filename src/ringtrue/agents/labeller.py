"""A model asked to choose a label, in the best way that it allows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ringtrue.agents.label_parsing import LabelParser
from ringtrue.core.caller import Caller
from ringtrue.core.calls import Generate, Prompt, Reply, Request, Score
from ringtrue.core.errors import InputError, Unsupported
from ringtrue.core.ledger import CallLog, call_key
from ringtrue.core.model import Model
from ringtrue.core.randomness import seed_for

Examples = tuple[tuple[str, str], ...]
"""(text, label) pairs."""
Evidence = Literal["scores", "log-probabilities", "votes"]
Floats = NDArray[np.float64]

# Room for a few words around the label.
_SPARE_TOKENS = 16
# The markers that a chat template puts around a prompt.
_FRAME_TOKENS = 32
_EXAMPLE_TOKENS = 32


@dataclass(frozen=True)
class Readings:
    """What a model made of some texts."""

    logprobs: Floats
    """Texts by labels, in nats, normalised over the labels. NaN where the model abstained."""
    statuses: list[str]
    vectors: list[NDArray[np.floating] | None]

    @property
    def answered(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.logprobs[:, 0])


class Labeller:
    def __init__(
        self,
        call: Caller,
        model: Model,
        question: str,
        labels: Mapping[str, str],
        seed: int,
        votes: int,
    ) -> None:
        """`labels` maps each label to its description, which may be empty."""
        self.call, self.model, self.labels = call, model, tuple(labels)
        self._seed, self._votes, self._parser = seed, votes, LabelParser(self.labels)
        meanings = "".join(f"\n{label}: {about}" for label, about in labels.items() if about)
        self._task = f"{question} Answer with one of: {', '.join(labels)}.{meanings}"
        self._reply_tokens = max(len(label.encode()) for label in labels) // 2 + _SPARE_TOKENS

    @property
    def evidence(self) -> Evidence:
        if "score" in self.model.abilities:
            return "scores"
        return "log-probabilities" if "top_logprobs" in self.model.abilities else "votes"

    async def read(self, texts: Sequence[str], purpose: str, examples: Examples = ()) -> Readings:
        while True:
            abilities = self.model.abilities
            requests = self.requests(texts, examples)
            try:
                return self._readings(await self.call(self.model, requests, purpose))
            except Unsupported:
                # Some servers show what they lack only when asked. Go on in the next best way.
                if self.model.abilities == abilities:
                    raise

    def read_so_far(self, log: CallLog, texts: Sequence[str]) -> Readings:
        """What the log holds for `texts`, for a run that stopped while reading them."""
        keys = [call_key(self.model.name, request) for request in self.requests(texts)]
        logged = log.find(keys)
        return self._readings([logged.get(key) for key in keys])

    def requests(self, texts: Sequence[str], examples: Examples = ()) -> list[Request]:
        """`calls_per_text` requests for each text."""
        history = tuple((_shown(text), label) for text, label in examples)
        if self.evidence == "scores":
            features = not examples and "features" in self.model.abilities
            return [
                Score(Prompt(_shown(t), self._task, history), self.labels, features) for t in texts
            ]
        system = f"{self._task}\nReply with the label alone."
        prompts = [Prompt(_shown(text), system, history) for text in texts]
        if self.evidence == "log-probabilities":
            greedy = 0.0 if "temperature" in self.model.abilities else None
            return [Generate(p, self._reply_tokens, greedy, top_logprobs=True) for p in prompts]
        draws = [seed_for(self._seed, "vote", vote) for vote in range(self._votes)]
        return [Generate(p, self._reply_tokens, draw=draw) for p in prompts for draw in draws]

    @property
    def calls_per_text(self) -> int:
        return self._votes if self.evidence == "votes" else 1

    def example_requests(self, count: int) -> list[Generate]:
        """Ask for about `count` made-up texts, the same number for each label."""
        system = f"{self._task}\nGiven an answer, write a typical text that has it."
        return [
            Generate(
                Prompt(f"Answer: {label}", system, cue="Text:"),
                _EXAMPLE_TOKENS,
                None,
                ("\n",),
                draw,
            )
            for label in self.labels
            for draw in range(-(-count // len(self.labels)))
        ]

    def room(self) -> int | None:
        """Tokens that the window leaves for texts and examples."""
        if self.model.window is None:
            return None
        taken = self.model.count_tokens(self._task) + self._reply_tokens + _FRAME_TOKENS
        return self.model.window - taken

    def refuse_long(self, texts: Sequence[str], rows: Sequence[int]) -> None:
        """Name the rows that cannot fit the window. `rows` gives each text's number."""
        if (room := self.room()) is None:
            return
        window = f"the {self.model.window:,}-token window of {self.model.name}"
        if room <= 0:
            raise InputError(f"The question and labels alone fill {window}. Shorten them.")
        long = [
            row
            for text, row in zip(texts, rows, strict=True)
            if len(text.encode()) > room and self.model.count_tokens(text) > room
        ]
        if long:
            named = ", ".join(map(str, long[:10])) + (", ..." if len(long) > 10 else "")
            raise InputError(
                f"{'Rows' if len(long) > 1 else 'Row'} {named}: too long for {window}, which "
                f"leaves {room:,} tokens for a text. Shorten or split the text, or choose a model "
                "with a longer window."
            )

    def _readings(self, replies: Sequence[Reply | None]) -> Readings:
        each = self.calls_per_text
        logprobs = np.full((len(replies) // each, len(self.labels)), np.nan)
        statuses = []
        for row in range(len(logprobs)):
            own = [reply for reply in replies[row * each : (row + 1) * each] if reply is not None]
            if (found := self._logprobs(own)) is not None:
                logprobs[row] = found
            statuses.append("ok" if found is not None else _abstention(own))
        with np.errstate(invalid="ignore"):
            logprobs -= np.logaddexp.reduce(logprobs, axis=1, keepdims=True)
        return Readings(logprobs, statuses, [reply and reply.vector for reply in replies[::each]])

    def _logprobs(self, replies: list[Reply]) -> Sequence[float] | None:
        replies = [reply for reply in replies if reply.finish in ("stop", "cut off")]
        if replies and replies[0].logprobs:
            return [max(logprob, -1e4) for logprob in replies[0].logprobs]
        if replies and replies[0].tokens:
            return self._parser.logprobs(replies[0].tokens)
        votes = Counter(found[0] for r in replies if (found := self._parser.find(r.text)))
        if not votes:
            return None
        # Half a vote, shared out, keeps a few agreeing votes from claiming certainty. The
        # earliest vote breaks a tie, which would otherwise always go to the first label.
        votes[next(iter(votes))] += 1e-6  # type: ignore[assignment]
        return [np.log(votes[i] + 0.5 / len(self.labels)) for i in range(len(self.labels))]


def _shown(text: str) -> str:
    return f"Text: {text}"


def _abstention(replies: list[Reply]) -> str:
    if not replies:
        return "pending"
    return "unreadable" if replies[0].finish == "stop" else replies[0].finish
