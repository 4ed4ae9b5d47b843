"""How well the answers of a d-policy fit together. Everything here is in bits."""

import asyncio
from itertools import islice

from ringtrue.core.learner import Learner, each_left_out
from ringtrue.core.policy import DPolicy

# Terms asked for together, so that a model can batch them.
_TERMS_AT_ONCE = 256


async def coherence(learner: Learner, policy: DPolicy) -> float:
    """χ(π) = Σ_n log2 σ({π(s_m): m<n}, s_n)(π(s_n)), in the order of `policy`."""
    belief, total, pairs = learner.given({}), 0.0, iter(policy.items())
    while part := list(islice(pairs, _TERMS_AT_ONCE)):
        terms = []
        for context, behavior in part:
            terms.append(belief.bits({context: behavior}))
            belief.learn(context, behavior)
        total += sum(term for (term,) in await asyncio.gather(*terms))
    return total


async def mutual_predictability(learner: Learner, policy: DPolicy) -> float:
    """f_MP(π) = Σ_n log2 σ({π(s_m): m≠n}, s_n)(π(s_n))."""
    belief, total = learner.given({}), 0.0
    for context in each_left_out(belief, list(policy), policy):
        total += sum(await belief.bits({context: policy[context]}))
    return total


async def pmi(learner: Learner, policy: DPolicy) -> float:
    """PMI(π) = χ(π) − Σ_n log2 σ(∅, s_n)(π(s_n))."""
    return await coherence(learner, policy) - sum(await learner.given({}).bits(policy))
