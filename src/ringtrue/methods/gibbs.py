"""Gibbs sampling: redraw one context at a time, given all the others. Stationary at X^β."""

from typing import Literal

from ringtrue.core.learner import each_left_out
from ringtrue.core.randomness import rng_for, seed_for
from ringtrue.methods.method import Beta, Method, Problem, Rounds, State, resample, successor


class Gibbs(Method):
    """A round is as many redraws as there are contexts."""

    rounds: Rounds = 5
    beta: Beta = 2.0
    scan: Literal["sweep", "uniform"] = "sweep"
    """"uniform" picks each context afresh, as published. A sweep visits each once, in a random
    order: it has the same stationary distribution and lets a model reuse its prefix."""

    async def step(self, problem: Problem, state: State, seed: int) -> State:
        state, rng = successor(state), rng_for(seed, "order")
        if self.scan == "sweep":
            belief = problem.learner.given({})
            order = rng.permutation(problem.contexts).tolist()
            for context in each_left_out(belief, order, state.policy):
                await resample(state, [context], belief, self.beta, seed)
            return state
        belief = problem.learner.given(state.policy)
        for move, context in enumerate(
            rng.choice(problem.contexts, len(problem.contexts)).tolist()
        ):
            belief.forget(context)
            await resample(state, [context], belief, self.beta, seed_for(seed, move))
            if context in state.policy:
                belief.learn(context, state.policy[context])
        return state
