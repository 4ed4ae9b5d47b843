"""Block Gibbs: keep a random share, learn it from the base, redraw all the rest at once.

It is an approximation, and not stationary at X^β.
"""

from pydantic import Field

from ringtrue.core.randomness import rng_for
from ringtrue.methods.method import Beta, Method, Problem, Rounds, State, resample, successor


class BlockGibbs(Method):
    rounds: Rounds = 5
    beta: Beta = 2.0
    keep: float = Field(default=0.25, gt=0, lt=1)
    """γ, the share of contexts that a round keeps."""

    async def step(self, problem: Problem, state: State, seed: int) -> State:
        state = successor(state)
        order = rng_for(seed, "kept").permutation(problem.contexts).tolist()
        cut = int(self.keep * len(order))
        kept = {
            context: state.policy[context] for context in order[:cut] if context in state.policy
        }
        await resample(state, sorted(order[cut:]), problem.learner.given(kept), self.beta, seed)
        return state
