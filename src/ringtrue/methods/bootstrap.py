"""Bootstrap: answer the contexts one by one, each given all earlier answers. X^1 at β=1."""

from typing import Literal

from ringtrue.core.randomness import rng_for
from ringtrue.methods.method import Beta, Method, Problem, State, resample


class Bootstrap(Method):
    rounds: Literal[1] = 1
    beta: Beta = 2.0

    async def step(self, problem: Problem, state: State, seed: int) -> State:
        state, belief = State({}, round=state.round + 1), problem.learner.given({})
        # Shuffled, or a file sorted by class would teach that class first.
        for context in rng_for(seed, "order").permutation(problem.contexts).tolist():
            await resample(state, [context], belief, self.beta, seed)
            if context in state.policy:
                belief.learn(context, state.policy[context])
        return state
