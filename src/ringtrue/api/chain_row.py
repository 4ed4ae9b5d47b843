"""One row's way through a chain: a gate for each step or segment, one after another."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from ringtrue.analysis.certificate import Schedule
from ringtrue.api.chain_steps import Copies, Maker, SideEffects
from ringtrue.api.job import Job
from ringtrue.core.ledger import Spend
from ringtrue.core.policy import Context
from ringtrue.core.randomness import seed_for
from ringtrue.graphs.gate import Attempt, Checks, Gate
from ringtrue.law.steps import Unreachable
from ringtrue.providers.budget import estimate
from ringtrue.storage.cells import encodable
from ringtrue.storage.log.verdicts import add_output, find_output
from ringtrue.storage.table import fold
from ringtrue.verifiers.spec import model_requests
from ringtrue.verifiers.verifier import Candidate, Verifier, as_text

# Enough for coherence to build on, and a long chain's prompts do not grow.
_HISTORY = 8


@dataclass
class Course:
    """What the rows of one run share."""

    job: Job[Any]
    schedule: Schedule
    makers: Mapping[str, Maker]
    verifiers: Mapping[str, Verifier]
    until: Verifier | None
    effects: SideEffects | None
    contexts: int = 0
    counts: dict[str, Counter[str]] = field(default_factory=dict)
    """For each place in the spec: made, accepted, rejected, checks and errors."""

    @property
    def most_steps(self) -> int:
        return self.schedule.spec.max_steps if self.until else len(self.schedule.places)

    def place(self, step: int) -> str:
        return self.schedule.places[step % len(self.schedule.places)]

    def count(self, place: str, **amounts: int) -> None:
        self.counts.setdefault(place, Counter()).update(amounts)


class Row:
    def __init__(self, course: Course, prefix: str, record: dict[str, Any], start: Any) -> None:
        self._course, self._prefix, self._record, self._start = course, prefix, record, start
        self.status, self.message = "pending", ""
        self.units, self.context = 0, 0
        """Gates opened, and the context of the last step so far."""
        self.gate: Gate | None = None
        self.outputs: list[Any] = []
        """Of the accepted steps."""
        self._draft: list[Any] = []
        """The same, then those of the attempt under way."""
        self._tasks: list[str] = []
        self._named = {fold(name): value for name, value in record.items()}

    def open_gate(self) -> list[Context]:
        """Gives the contexts of its steps. Their numbers depend on the order of these calls."""
        course, first = self._course, len(self.outputs)
        schedule, spec = course.schedule, course.schedule.spec
        self._steps = range(first, min(first + schedule.length, course.most_steps))
        try:
            rule = schedule.rule(self.units)
        except Unreachable:
            self.status = "failed"
            self.message = (
                f"At {self._prefix}step {first + 1} the loop has too little risk left for its "
                "check. Allow more risk, or use a check that misses less."
            )
            return []
        last = self._steps.stop
        name = f"step {last}" if len(self._steps) == 1 else f"steps {first + 1}-{last}"
        name, self._place = self._prefix + name, schedule.place(self.units)
        self.gate = Gate(
            name,
            self._propose,
            course.verifiers.get(self._place),
            rule,
            seed_for(course.job.settings.seed, name),
            course.job.log,
            spec.feedback,
            self._undo if course.effects else None,
        )
        self._first_context, self.units = course.contexts, self.units + 1
        course.contexts += len(self._steps)
        makers = [course.makers[course.place(step)] for step in self._steps]
        verify = schedule.parts[self._place].verify
        self.makes_with_code = any(maker.code for maker in makers)
        self.checks_with_code = any(check and check.runs_code for check in (verify, spec.until))
        task = makers[0].task(self._given(first, self.gate.attempt), self._named)
        return [Context(task if i == 0 else m.name, m.name) for i, m in enumerate(makers)]

    async def generate(self) -> None:
        assert self.gate is not None
        await self.gate.generate()

    async def verify(self) -> bool:
        course, gate = self._course, self.gate
        assert gate is not None
        accepted = await gate.verify()
        verdicts = gate.tried[-1].verdicts
        if verdicts:
            course.schedule.observe(self.units - 1, accepted)
        errors = sum(verdict.error for verdict in verdicts)
        counts = {"accepted" if accepted else "rejected": 1, "checks": len(verdicts)}
        course.count(self._place, errors=errors, **counts)
        if gate.accepted:
            self.outputs += self._draft[self._steps.start :]
            self.context, self.gate = self._first_context + len(self._steps) - 1, None
            await self._end_if_finished(gate.name, gate.accepted)
        elif gate.done:
            self.status, self.message = "failed", gate.failure
        return accepted

    def estimates(
        self, steps: Mapping[str, int], checks: Mapping[str, int]
    ) -> Iterator[tuple[Spend, int]]:
        """One model call of each kind, with how often it is made, given the counts by place."""
        course, given = self._course, self._given(0, Attempt(0, "", 0, ""))
        for place, maker in course.makers.items():
            if maker.model:
                yield estimate(maker.model, [maker.request(given, self._named)]), steps[place]
        for place, verifier in course.verifiers.items():
            task = course.makers.get(place, maker).task(given, self._named)
            for model, request in model_requests(verifier, Candidate("", task)):
                yield estimate(model, [request]), checks[place]

    async def _end_if_finished(self, name: str, last: Candidate) -> None:
        course, steps = self._course, len(self.outputs)
        if course.until is None:
            self.status = "ok" if steps == course.most_steps else "pending"
            return
        if steps % len(course.schedule.places) == 0:
            job = course.job
            checks = Checks(course.until, last, f"until {name}", job.settings.seed, job.log)
            verdict = await checks.run(0)
            self.status, self.message = (
                ("ok", "") if verdict.passed else ("pending", verdict.reason)
            )
        if self.status != "ok" and steps >= course.most_steps:
            self.status = "failed"
            self.message = (
                f"`until` had not passed by {name}, the max_steps. {self.message}".strip()
            )

    def _given(self, step: int, attempt: Attempt) -> dict[str, Any]:
        return {
            "input": self._start,
            "previous": self._draft[step - 1] if step else self._start,
            "outputs": self._draft,
            "row": self._record,
            "step": step + 1,
            "attempt": attempt.number + 1,
            "feedback": attempt.feedback,
            "seed": seed_for(attempt.seed, step),
        }

    async def _propose(self, attempt: Attempt) -> Candidate:
        course, first = self._course, self._steps.start
        del self._draft[first:], self._tasks[first:]
        if attempt.number == 0:
            self._accepted_names = dict(self._named)
        self._named = dict(self._accepted_names)
        take, seconds = await self._take(attempt), 0.0
        for step in self._steps:
            maker, given = course.makers[course.place(step)], self._given(step, attempt)
            self._tasks.append(maker.task(given, self._named))
            name = f"{attempt.name} #{step + 1}.{take}"
            value, flaw, took = await maker.make(name, given, self._named)
            seconds += took
            course.count(course.place(step), made=1)
            self._draft.append(value)
            self._named[fold(maker.name)] = value
            if flaw:
                break
        if course.effects:
            add_output(course.job.log, f"made {attempt.name} {take}", {})
        verify = course.schedule.parts[self._place].verify
        looks_back = verify and any(leaf.coherence is not None for leaf in verify.leaves())
        since = max(0, first - _HISTORY) if looks_back else first
        texts = [encodable(as_text(output)) for output in self._draft[since:]]
        return Candidate(
            deepcopy(value),
            self._tasks[-1],
            history=tuple(zip(self._tasks[since:-1], texts, strict=False)),
            given=Copies(given),
            changes=dict(enumerate(texts[first - since :], self._first_context)),
            detail={
                "place": self._place,
                "task": self._tasks[-1],
                "seconds": seconds,
                "coached": bool(attempt.feedback),
            },
            flaw=flaw,
        )

    async def _take(self, attempt: Attempt) -> int:
        """An attempt that was stopped halfway is undone, and made again as a new take."""
        effects, log = self._course.effects, self._course.job.log
        if effects is None or self.gate is None:
            return 0
        given = self._given(self._steps.start, attempt)
        for take in count():
            name = f"{attempt.name} {take}"
            begun = await effects.before(self.gate.name, name, given)
            if not begun or find_output(log, f"made {name}") is not None:
                break
            await effects.restore(self.gate.name, name, given)
        return take

    async def _undo(self, attempt: Attempt) -> None:
        assert self._course.effects and self.gate
        given = self._given(self._steps.start, attempt)
        await self._course.effects.restore(self.gate.name, attempt.name, given)


def contexts_of(rows: Sequence[Row]) -> list[Context]:
    """Opens a gate for each unfinished row that has none."""
    waiting = (row for row in rows if row.status == "pending" and row.gate is None)
    return [context for row in waiting for context in row.open_gate()]
