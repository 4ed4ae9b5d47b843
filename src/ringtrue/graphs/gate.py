"""The one gate: generate, verify, retry. Chains, rounds, debate turns and users' nodes share it.

    async def propose(attempt: Attempt) -> Candidate:
        text = await write(question, attempt.feedback, draw=attempt.seed)
        return Candidate(text, task=question, changes={context: text})

    gate = Gate("turn 3", propose, verifier, Rule(lead=2, attempts=5), seed=seed, log=log)
    accepted = await gate.run()  # None when the attempts ran out; `gate.failure` says why

A gate serves one step, whose name is unique in the run. It logs every check run, and every attempt
as a step, accepted or not, so the caller records nothing. A resumed run builds the same gate again:
`propose` gets the same seeds, and logged checks are not run twice. A graph that shows the two
halves as nodes calls `generate` and `verify` until `done`.
"""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ringtrue.core.errors import RingtrueError
from ringtrue.core.randomness import seed_for
from ringtrue.law.rule import Rule
from ringtrue.providers.secrets import redact
from ringtrue.storage.cells import encodable
from ringtrue.storage.log.run import RunLog
from ringtrue.storage.log.verdicts import add_verdict, verdicts_on
from ringtrue.verifiers.verifier import Candidate, Verdict, Verifier

DEFAULT_RULE = Rule(lead=1, attempts=5)
"""For a gate with no rates to plan from. It certifies nothing."""
_REASON_CHARACTERS = 4200


class GateExhausted(RingtrueError):
    """Every attempt was rejected. Nothing that they made was kept."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result
        """A chain's `Result`, or the certificate of a gated node."""


class Attempt(NamedTuple):
    number: int
    """From 0."""
    name: str
    """Its step's name in the log."""
    seed: int
    """The gate's own seed at first, so that a gate which rejects nothing changes nothing."""
    feedback: str
    """Why the last attempt was rejected, if the gate passes that on."""


class Tried(NamedTuple):
    verdicts: list[Verdict]
    accepted: bool
    reason: str


@dataclass
class Gate:
    name: str
    propose: Callable[[Attempt], Awaitable[Candidate]]
    verifier: Verifier | None
    """None suits only a rule whose lead is 0."""
    rule: Rule = DEFAULT_RULE
    seed: int = 0
    log: RunLog | None = None
    feedback: bool = False
    undo: Callable[[Attempt], Awaitable[None]] | None = None
    """Undoes a rejected attempt's side effects, those of the last one too."""

    def __post_init__(self) -> None:
        self.tried: list[Tried] = []
        self.accepted: Candidate | None = None
        self._pending: Candidate | None = None

    @property
    def done(self) -> bool:
        return self.accepted is not None or len(self.tried) >= self.rule.attempts

    @property
    def failure(self) -> str:
        count, last = len(self.tried), self.tried[-1].reason or "The check gave no reason."
        return f"No attempt at {self.name} was accepted ({count:,} made). The last: {last}"

    @property
    def attempt(self) -> Attempt:
        if not (number := len(self.tried)):
            return Attempt(0, self.name, self.seed, "")
        reason = self.tried[-1].reason or "The check rejected it."
        seed = seed_for(self.seed, "attempt", number)
        return Attempt(number, f"{self.name} attempt {number + 1}", seed, reason * self.feedback)

    async def run(self) -> Candidate | None:
        while not self.done:
            await self.verify()
        return self.accepted

    async def generate(self) -> Candidate:
        """The candidate that waits to be verified, made now if there is none."""
        if self._pending is None:
            self._pending = await self.propose(self.attempt)
        return self._pending

    async def verify(self) -> bool:
        """Check the waiting candidate until the rule decides. True if it is accepted."""
        attempt, candidate = self.attempt, await self.generate()
        verdicts: list[Verdict] = []
        checks = Checks(self.verifier, candidate, attempt.name, attempt.seed, self.log)
        decision = "reject" if candidate.flaw else self.rule.decide([])
        while decision == "continue":
            verdicts.append(await checks.run(len(verdicts)))
            decision = self.rule.decide(verdict.passed for verdict in verdicts)
        accepted = decision == "accept"
        reason = "" if accepted else _tidy(candidate.flaw) or verdicts[-1].reason
        if self.log:
            detail = {**candidate.detail, **({} if accepted else {"rejected": reason})}
            self.log.record(attempt.name, candidate.changes, accepted=accepted, **detail)
        if self.undo and not accepted:
            await self.undo(attempt)
        self.tried.append(Tried(verdicts, accepted, reason))
        self.accepted, self._pending = candidate if accepted else None, None
        return accepted


class Checks:
    """The runs of one verifier on one candidate. Each is logged, and made only once."""

    def __init__(
        self,
        verifier: Verifier | None,
        candidate: Candidate,
        name: str,
        seed: int,
        log: RunLog | None,
    ) -> None:
        self._verifier, self._candidate, self._name = verifier, candidate, name
        self._seed, self._log = seed, log
        self._logged = verdicts_on(log, name) if log else []

    async def run(self, number: int) -> Verdict:
        if number < len(self._logged):
            row = self._logged[number]
            return Verdict(row.passed, row.reason, **row.detail)
        assert self._verifier is not None
        began, seed = time.perf_counter(), seed_for(self._seed, "check", self._name, number)
        verdict = await self._verifier.check(self._candidate, seed)
        verdict = replace(verdict, reason=_tidy(verdict.reason))
        if self._log:
            add_verdict(
                self._log,
                attempt=self._name,
                number=number,
                verifier=_tidy(self._verifier.name),
                passed=verdict.passed,
                reason=verdict.reason,
                seconds=time.perf_counter() - began,
                detail={"error": verdict.error, "score": verdict.score},
            )
        return verdict


def _tidy(reason: str) -> str:
    return reason and encodable(redact(reason))[:_REASON_CHARACTERS]
