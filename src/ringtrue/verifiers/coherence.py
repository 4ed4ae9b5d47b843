"""Coherence thresholds. They need no right answers, and show only that answers fit together."""

import math

from ringtrue.core.caller import Caller
from ringtrue.core.calls import Prompt, Score
from ringtrue.core.coherence import coherence
from ringtrue.core.learner import Learner
from ringtrue.core.model import Model
from ringtrue.core.policy import DPolicy
from ringtrue.verifiers.verifier import Candidate, Verdict, broken


class CoherenceDrop:
    """Rejects a d-policy whose χ is more than `tolerance` bits below the last one's.

    Both are measured on the contexts that both answer, in the order of their numbers: χ falls with
    every answer added, so a round that only answers more would otherwise always be rejected.
    """

    def __init__(self, learner: Learner, tolerance: float) -> None:
        self._learner, self._tolerance = learner, tolerance
        self.name = f"χ falls by at most {tolerance:g} bits"
        self._recent: list[tuple[DPolicy, float]] = []

    async def check(self, candidate: Candidate, seed: int) -> Verdict:
        policies = candidate.given["policies"]
        shared = sorted(policies[0].keys() & policies[1].keys())
        before, after = [await self._chi({c: policy[c] for c in shared}) for policy in policies]
        if not math.isfinite(after):
            return broken("χ could not be measured.")
        reason = f"χ went from {before:.2f} to {after:.2f} bits."
        return Verdict(after >= before - self._tolerance - 1e-9, reason, score=after)

    async def _chi(self, policy: DPolicy) -> float:
        chi = next((chi for known, chi in self._recent if known == policy), None)
        chi = await coherence(self._learner, policy) if chi is None else chi
        self._recent = [*self._recent[-1:], (policy, chi)]
        return chi


class CoherenceGain:
    """Passes when log2 P(candidate | earlier steps, task) − log2 P(candidate | task) ≥ `least`."""

    def __init__(self, call: Caller, model: Model, least: float) -> None:
        self._call, self.model, self._least = call, model, least
        self.name = f"{model.name} gains {least:g} bits from the earlier steps"

    def requests(self, candidate: Candidate) -> list[Score]:
        prompts = Prompt(candidate.task, history=candidate.history), Prompt(candidate.task)
        return [Score(prompt, (candidate.text,)) for prompt in prompts]

    async def check(self, candidate: Candidate, seed: int) -> Verdict:
        if not candidate.text.strip():
            return Verdict(False, "The candidate is empty.")
        after, alone = await self._call(self.model, self.requests(candidate), "judging")
        if not (after.logprobs and alone.logprobs):
            return broken(f"The candidate could not be scored: {after.finish}.")
        gain = (after.logprobs[0] - alone.logprobs[0]) / math.log(2)
        reason = f"The earlier steps make it {gain:.2f} bits likelier."
        return Verdict(gain >= self._least, reason, score=gain)
