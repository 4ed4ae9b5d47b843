"""Everything that the Bayesian learner is told about the rows, and how it is gathered."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from ringtrue.agents.labeller import Floats, Labeller, Readings, Shortlists, Vectors
from ringtrue.core.calls import Embed, Prompt, Request
from ringtrue.core.model import Model
from ringtrue.core.policy import DPolicy
from ringtrue.learners.bayes import BayesLearner
from ringtrue.learners.bias import MANY_LABELS, centred, corrected, floored, probed_labels
from ringtrue.learners.features import principal_components
from ringtrue.learners.signal import Witness

_SHORTLIST = 8
# Nats of prior for one spread of corrected score, and for one unit of cosine similarity.
_SCORE_WEIGHT, _SIMILARITY_WEIGHT = 0.5, 6.0
# The embeddings' variance, where the hidden states' is 1.
_EMBEDDING_SHARE = 0.4
# Median leads of the best label over the next, in nats. See `_probes_needed` and `_is_strong`.
_DECIDED, _EMPHATIC = 0.5, 1.5
_COLLAPSED, _UNBIASED = 0.98, 0.9


class Survey:
    def __init__(
        self,
        labeller: Labeller,
        judge: Labeller,
        embedder: Model | None,
        labels: Mapping[str, str],
        texts: Sequence[str],
    ) -> None:
        """`judge` gives the hidden states, if it has any. It is usually `labeller` itself."""
        self._labeller, self._judge, self.embedder, self._texts = labeller, judge, embedder, texts
        self._meanings = [
            f"{label}: {about}" if about else label for label, about in labels.items()
        ]
        self._names, self._examples = probed_labels(labeller.labels)
        self._embeddings: tuple[Floats, Floats] | None = None
        self.shortlists: Shortlists = None
        self.witness: Witness | None = None
        """Set by `learner` when an embedder can vouch for a model that is not trusted."""

    async def read(self) -> Readings:
        """With many labels, a row is scored only on those whose names are nearest to it."""
        many = len(self._meanings) > MANY_LABELS and self._labeller.evidence == "scores"
        if many and self.embedder:
            rows, labels = await self._embedded()
            self.shortlists = np.sort(np.argsort(-rows @ labels.T)[:, :_SHORTLIST]).tolist()
        return await self._labeller.read(self._texts, "reading rows", (), self.shortlists)

    async def learner(
        self, readings: Readings, known: DPolicy, inherited: Collection[int]
    ) -> BayesLearner:
        labeller, scores, written = self._labeller, None, []
        if self._probes_needed(readings):
            requests = labeller.example_requests(self._examples)
            replies = await labeller.call(labeller.model, requests, "writing probes")
            written = [reply.text for reply in replies] or self._names
            probes = [
                await labeller.read(texts, "measuring bias") for texts in (self._names, written)
            ]
            scores = corrected(readings, *probes)

        views: list[tuple[Vectors, float]] = []
        if "features" in self._judge.model.abilities:
            own = self._judge is labeller
            states = (
                readings if own else await self._judge.read(self._texts, "reading for features")
            )
            views.append((states.vectors, 1.0))
        if self.embedder:
            views.append((list((await self._embedded())[0]), _EMBEDDING_SHARE))

        trusted = scores is None or _is_strong(readings, scores)
        prior = floored(readings.logprobs) if scores is None or trusted else _SCORE_WEIGHT * scores
        if self.embedder and scores is not None and not trusted:
            rows, labels = await self._embedded()
            # The embedder has its own leanings, which the written texts measure too.
            probed = centred(await self._embed([text or "." for text in written]) @ labels.T)
            similarity = centred(rows @ labels.T) - probed.mean(axis=0)
            spread = float((probed - probed.mean(axis=0)).std())
            self.witness = Witness(scores, similarity, spread, rows)
            prior += _SIMILARITY_WEIGHT * similarity
        features = principal_components(views)
        return BayesLearner(
            labeller.labels, prior, features, known, trusted=trusted, inherited=inherited
        )

    def planned(self, texts: Sequence[str]) -> Iterator[tuple[Model, Sequence[Request]]]:
        """The most that `learner` asks for, when `texts` are those that are not yet logged."""
        labeller = self._labeller
        examples = labeller.example_requests(self._examples)
        written = ["word " * request.max_tokens for request in examples]
        yield labeller.model, [*examples, *labeller.requests([*self._names, *written])]
        if self._judge is not labeller:
            yield self._judge.model, self._judge.requests(texts)
        if self.embedder:
            yield self.embedder, _embed_requests([*texts, *self._meanings, *written])

    def _probes_needed(self, readings: Readings) -> bool:
        """A served model that chooses clearly, and not always the same label, is taken as it is."""
        logprobs = readings.logprobs[readings.answered]
        collapsed = np.bincount(logprobs.argmax(axis=1)).max() >= _COLLAPSED * len(logprobs)
        embedded = "features" in self._labeller.model.abilities
        return bool(embedded or collapsed or _lead(logprobs) < _DECIDED)

    async def _embedded(self) -> tuple[Floats, Floats]:
        if self._embeddings is None:
            self._embeddings = await self._embed(self._texts), await self._embed(self._meanings)
        return self._embeddings

    async def _embed(self, texts: Sequence[str]) -> Floats:
        """Unit vectors. A text that the embedder refused is at the origin."""
        assert self.embedder is not None
        replies = await self._labeller.call(self.embedder, _embed_requests(texts), "embedding")
        found = {row: r.vector for row, r in enumerate(replies) if r.vector is not None}
        vectors = np.zeros((len(texts), max(map(len, found.values()), default=1)), np.float32)
        for row, vector in found.items():
            vectors[row] = vector
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12
        return vectors  # type: ignore[return-value]


def _is_strong(readings: Readings, scores: Floats) -> bool:
    """The model is emphatic, and removing its bias changes few of its answers."""
    logprobs, scores = readings.logprobs[readings.answered], scores[readings.answered]
    unchanged = np.mean(logprobs.argmax(axis=1) == scores.argmax(axis=1))
    return bool(_lead(logprobs) >= _EMPHATIC and unchanged >= _UNBIASED)


def _lead(logprobs: Floats) -> float:
    return float(np.median(np.diff(np.sort(logprobs, axis=1)[:, -2:])))


def _embed_requests(texts: Sequence[str]) -> list[Request]:
    return [Embed(Prompt(text)) for text in texts]
