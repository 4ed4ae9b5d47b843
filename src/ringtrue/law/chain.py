"""A chain with every check that it could use, and the choice among ways to gate it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from ringtrue.core.errors import InputError
from ringtrue.law.bounds import Bounds, chain_bounds
from ringtrue.law.plans import RETRIES, Plan, best_plan, ceiling_plan, outcome_plan, segment_plan
from ringtrue.law.steps import Check, Retries, Step, Unreachable


@dataclass(frozen=True)
class Choices:
    risk: float
    plans: dict[str, Plan]
    """By schedule: ceiling, best, sequential, outcome, segment. The ceiling may miss the risk."""
    missing: dict[str, str]
    """Why a schedule that was weighed has no plan."""
    schedule: str
    """The cheapest that meets the risk."""
    bounds: Bounds | None
    """The chain law's bounds on the least cost, where it has any."""

    @property
    def recommended(self) -> Plan:
        return self.plans[self.schedule]


@dataclass(frozen=True)
class Chain:
    steps: tuple[Step, ...]
    retries: Retries = RETRIES
    outcome_check: Check | None = None
    segment_check: Check | None = None
    segment_length: int | None = None

    @property
    def lawful(self) -> bool:
        """The law's own assumptions hold: η = 0, independent runs and no feedback."""
        checks = (step.check for step in self.steps)
        return not (self.retries.feedback or any(c.false_reject or c.miss_curve for c in checks))

    def choices(self, risk: float) -> Choices:
        """Weighs every schedule. Raises `Unreachable` if none meets the risk."""
        plans, missing, floors = {}, {}, []
        for name, planner in self._planners().items():
            try:
                plans[name] = planner(risk, self.retries)
            except Unreachable as error:
                floors.append(error.least)
                missing[name] = (
                    f"The least risk within its reach is {error.least:.4g}." if risk else str(error)
                )
            except InputError as error:
                if name != "ceiling":
                    raise
                missing[name] = str(error)
        # A search that stopped with a gap must still not lose to a schedule that it covers.
        for name, rival in (("best", "ceiling"), ("sequential", "best")):
            ours, theirs = plans.get(name), plans.get(rival)
            if ours and theirs and theirs.meets(risk) and theirs.cost < ours.cost * (1 - 1e-9):
                plans[name] = replace(theirs, gap=max(0, ours.gap - ours.cost + theirs.cost))
        fit = [name for name in plans if name != "ceiling"]
        if not fit:
            raise Unreachable(risk, min(floors))
        cheapest = min(plans[name].cost for name in fit)
        schedule = next(name for name in fit if plans[name].cost <= cheapest * (1 + 1e-9))
        bounds = chain_bounds(self.steps, risk) if "ceiling" in plans else None
        return Choices(risk, plans, missing, schedule, bounds)

    def tradeoff(self, risk: float, points: int) -> list[Choices]:
        """The choices at this risk and at the reachable ones from a hundredth to 100 times it."""
        side = max(1, points // 2)
        risks = {(risk or 1e-3) * 100 ** (i / side) for i in range(-side, side + 1)}
        found = []
        for other in sorted(risks):
            try:
                found.append(self.choices(other))
            except InputError:
                continue
        return found

    def _planners(self) -> dict[str, Callable[[float, Retries], Plan]]:
        """In order of simplicity, which settles a tie."""
        planners: dict[str, Callable[[float, Retries], Plan]] = {
            "ceiling": partial(ceiling_plan, self.steps),
            "best": partial(best_plan, self.steps),
        }
        if any(s.check.false_reject and not s.check.miss_curve for s in self.steps):
            planners["sequential"] = partial(best_plan, self.steps, sequential=True)
        if self.outcome_check:
            planners["outcome"] = partial(outcome_plan, self.steps, self.outcome_check)
        if self.segment_check:
            planners["segment"] = partial(
                segment_plan, self.steps, self.segment_check, length=self.segment_length
            )
        return planners
