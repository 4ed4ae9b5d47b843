"""A tiny Bayesian learning system, small enough to enumerate."""

import itertools

import numpy as np

from ringtrue.core.policy import Draw
from ringtrue.learners.closed import ClosedBelief


class Exact:
    """A mixture over hypotheses, each of which gives every context a distribution over labels."""

    def __init__(self, contexts=3, labels=("a", "b"), seed=0, known=None):
        rng = np.random.default_rng(seed)
        self.labels, self.contexts, self.known = labels, list(range(contexts)), known or {}
        self.prior = rng.dirichlet(np.ones(4))
        self.likelihood = rng.dirichlet(np.ones(len(labels)), size=(4, contexts))
        self.script = None
        self.chance = 1.0

    def given(self, examples):
        return ExactBelief(self, {**self.known, **examples})

    def policies(self):
        choices = itertools.product(self.labels, repeat=len(self.contexts))
        return [dict(enumerate(choice)) for choice in choices]

    def joint(self, policy):
        """P(policy), straight from the mixture and without the chain rule."""
        terms = [self.likelihood[:, c, self.labels.index(b)] for c, b in policy.items()]
        return float(self.prior @ np.prod(terms, axis=0))

    def target(self, beta):
        weights = np.array([self.joint(policy) for policy in self.policies()]) ** beta
        return weights / weights.sum()

    async def distribution(self, play, draws):
        """The exact distribution of `await play()`, found by forcing each possible run of draws."""
        found = np.zeros(len(self.policies()))
        for script in itertools.product(range(len(self.labels)), repeat=draws):
            self.script, self.chance = list(script), 1.0
            found[self.policies().index(await play())] += self.chance
            assert not self.script
        self.script = None
        return found


class ExactBelief(ClosedBelief):
    def __init__(self, system, examples):
        super().__init__(system.labels)
        self.system, self.examples = system, examples

    def learn(self, context, behavior):
        assert context not in self.examples
        self.examples[context] = behavior

    def forget(self, context):
        self.examples.pop(context, None)

    def logprobs(self, targets):
        posterior = self.system.prior.copy()
        for context, behavior in self.examples.items():
            posterior *= self.system.likelihood[:, context, self.index[behavior]]
        chances = np.einsum("h,htl->tl", posterior, self.system.likelihood[:, list(targets)])

        async def ready():
            return np.log(chances / posterior.sum())

        return ready()

    async def draw(self, targets, beta, seed):
        if self.system.script is None:
            return await super().draw(targets, beta, seed)
        draws = []
        for powered in np.exp(beta * await self.logprobs(targets)):
            label = self.system.script.pop()
            self.system.chance *= powered[label] / powered.sum()
            draws.append(Draw(self.labels[label]))
        return draws
