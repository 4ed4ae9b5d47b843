"""In-context learning: the examples go in the prompt. It obeys the chain rule only roughly."""

from collections.abc import Awaitable, Sequence
from functools import cache
from itertools import islice

from ringtrue.agents.labeller import Examples, Floats, Labeller
from ringtrue.core.policy import Behavior, DPolicy
from ringtrue.learners.closed import ClosedBelief

# The markers around one example, in any template.
_FRAME_TOKENS = 16


class InContextLearner:
    """Shows the earliest `most` examples that fit the window. The log holds each prompt."""

    def __init__(self, labeller: Labeller, texts: Sequence[str], known: DPolicy, most: int) -> None:
        self.labeller, self.texts, self._known, self._most = labeller, texts, known, most
        self._room = labeller.room()
        self._tokens = cache(labeller.model.count_tokens)

    def given(self, examples: DPolicy) -> "InContextBelief":
        return InContextBelief(self, {**self._known, **examples})

    def shown(self, examples: DPolicy, targets: Sequence[int]) -> Examples:
        pairs = [(self.texts[c], label) for c, label in islice(examples.items(), self._most)]
        if self._room is None:
            return tuple(pairs)
        room = self._room - max((self._tokens(self.texts[t]) for t in targets), default=0)
        fitting = []
        for text, label in pairs:
            if (size := self._tokens(text) + self._tokens(label) + _FRAME_TOKENS) <= room:
                fitting.append((text, label))
                room -= size
        return tuple(fitting)


class InContextBelief(ClosedBelief):
    def __init__(self, learner: InContextLearner, examples: dict[int, Behavior]) -> None:
        super().__init__(learner.labeller.labels)
        self._learner, self._examples = learner, examples

    def learn(self, context: int, behavior: Behavior) -> None:
        self._examples[context] = behavior

    def forget(self, context: int) -> None:
        self._examples.pop(context, None)

    def logprobs(self, targets: Sequence[int]) -> Awaitable[Floats]:
        learner = self._learner
        texts, shown = [learner.texts[t] for t in targets], learner.shown(self._examples, targets)

        async def read() -> Floats:
            return (await learner.labeller.read(texts, "in context", shown)).logprobs

        return read()
