"""Several verifiers that vote. The panel counts as one check, with rates of its own."""

import asyncio
from collections.abc import Sequence

from ringtrue.core.randomness import seed_for
from ringtrue.verifiers.verifier import Candidate, Verdict, Verifier


class Panel:
    def __init__(self, members: Sequence[Verifier], need: int | None = None) -> None:
        """By default a majority of all the members, so one that abstains never helps."""
        self.members, self._need = members, need or len(members) // 2 + 1
        self.name = f"{self._need} of [{'; '.join(member.name for member in members)}]"

    async def check(self, candidate: Candidate, seed: int) -> Verdict:
        votes = await asyncio.gather(
            *(member.check(candidate, seed_for(seed, i)) for i, member in enumerate(self.members))
        )
        passes, errors = sum(v.passed for v in votes), sum(v.error for v in votes)
        against = " ".join(dict.fromkeys(v.reason for v in votes if not v.passed))
        return Verdict(
            passes >= self._need,
            f"{passes} of {len(votes)} passed it. {against}".strip(),
            error=passes < self._need <= passes + errors,
            score=passes / len(votes),
        )
