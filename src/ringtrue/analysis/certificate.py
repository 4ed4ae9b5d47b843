"""The rule that each gate of a chain follows, and what may then be claimed."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from ringtrue.analysis.chain_spec import RunnableChain, Verified
from ringtrue.core.errors import InputError
from ringtrue.graphs.gate import DEFAULT_RULE
from ringtrue.law.plans import Plan, Unit, open_ended_unit
from ringtrue.law.rule import Rule
from ringtrue.verifiers.spec import repeats_itself
from ringtrue.verifiers.verifier import Verifier

_MOST_RATES = 100
# The chance that true rates are taken for refuted.
_FALSE_ALARM = 0.005


class Schedule:
    """A plan where there are rates, and otherwise default checks and attempts.

    `verifiers` are by place: "step 1", "outcome_check" or "segment_check".
    """

    def __init__(
        self,
        spec: RunnableChain,
        verifiers: Mapping[str, Verifier],
        name: str = "recommended",
        open_ended: bool = False,
    ) -> None:
        self.spec, self.name, self.open_ended = spec, name, open_ended
        self.parts, self._verifiers = spec.checked_parts(), verifiers
        self.places = [f"step {i}" for i, s in enumerate(spec.steps, 1) for _ in range(s.repeat)]
        self.gating, self.length = "step", 1
        self._plan: Plan | None = None
        self._rounds: dict[int, Unit] = {}
        self._checked, self._rejected, self._foreseen = 0, 0, 0.0
        if name in ("outcome", "segment") and f"{name}_check" not in self.parts:
            raise InputError(f"--schedule {name} needs {name}_check in the spec.")
        self.missing = self._missing()
        """The first rate that a plan would need and nobody gave."""
        if self.missing:
            self._without_rates()
        elif spec.checks:
            raise InputError("With rates, the plan sets the number of checks. Remove `checks`.")
        else:
            self._chain = spec.to_chain()
            self._with_rates()

    def place(self, unit: int) -> str:
        """The part of the spec that checks this unit."""
        return (
            self.places[unit % len(self.places)]
            if self.gating == "step"
            else f"{self.gating}_check"
        )

    def rule(self, unit: int) -> Rule:
        """In a loop, raises `Unreachable` once the check cannot meet this step's share."""
        if not self.missing:
            return self._unit(unit).rule
        lead = (self.spec.checks or DEFAULT_RULE.lead) * (self.place(unit) in self._verifiers)
        return Rule(lead, None, self.spec.attempts or DEFAULT_RULE.attempts)

    def observe(self, unit: int, accepted: bool) -> None:
        """Count an attempt that was checked, to hold against what the rates foresee."""
        if not (self.missing or self.spec.feedback):
            self._checked += 1
            self._rejected += not accepted
            self._foreseen += 1 - self._unit(unit).kept

    def _refuted(self) -> bool:
        from scipy.special import bdtrc

        if self._rejected <= self._foreseen:
            return False
        share = min(max(self._foreseen / self._checked, 0), 1)
        return bool(bdtrc(self._rejected - 1, self._checked, share) < _FALSE_ALARM)

    def costs(self, place: str) -> tuple[float, float]:
        """g and a, in the plan's unit. Without a plan, both count 1."""
        if self.missing:
            return 1.0, 1.0
        part = self.parts[place]
        generate = part.to_step().generate_cost if hasattr(part, "to_step") else 0.0
        return generate, part.to_check().cost if part.rated else 0.0

    def refuse_repeats(self) -> None:
        """Once the models are open: a check that repeats itself gains nothing from more runs."""
        for place, verifier in self._verifiers.items():
            part = self.parts[place]
            if (
                repeats_itself(verifier)
                and part.rated
                and len(set(part.to_check().miss_curve)) != 1
            ):
                raise InputError(
                    f"The check of {place} reads a model's probabilities, so every run says the "
                    "same. Give it `deterministic: true` in place of independent, floor or a curve."
                )

    def certificate(self, units: Sequence[int], spent: float, finished: bool) -> dict[str, Any]:
        """`units` are those that a loop reached, and `spent` the mean cost of one chain.

        The level is "certified" only when every rate was measured, on the verifier that ran.
        """
        spec, notes = self.spec, list[str]()
        found: dict[str, Any] = {
            "level": "uncertified",
            "risk": spec.risk,
            "bound": None,
            "confidence": None,
            "schedule": self.name,
            "gating": self.gating,
            "length": self.length,
            "rates": [],
            "assumed": [],
            "planned_cost": None,
            "actual_cost": spent,
            "finished": finished,
            "notes": notes,
        }
        used = set(self.places if self.gating == "step" else [self.place(0)])
        if unused := [place for place in self._verifiers if place not in used]:
            notes.append(f"With {self.gating} gating, the check of {unused[0]} did not run.")
        if self.missing:
            notes.append(f"There is no {self.missing}, so nothing bounds the risk.")
            return found
        plan = self._plan or Plan(tuple(map(self._unit, units)))
        # A loop's bound covers the steps that it might have taken too.
        bound = spec.risk if self.open_ended else plan.expected_faults
        sources, confidence = spec.basis(self.gating)
        assumed = [rate for rate, source in sources.items() if source == "assumed"]
        for place in sorted(used & self._verifiers.keys()):
            measured = self.parts[place].calibration
            if measured and measured.verifier not in (None, self._verifiers[place].name):
                assumed.append("same_verifier")
                notes.append(f"The rates of {place} were measured on {measured.verifier}.")
        found |= {
            "bound": bound,
            "confidence": confidence,
            "rates": self._rates(used)[:_MOST_RATES],
            "assumed": list(dict.fromkeys(assumed)),
            "planned_cost": math.fsum(self._unit(u).cost for u in units) / max(units.count(0), 1)
            if self.open_ended
            else plan.cost,
        }
        if self._plan and not plan.meets(spec.risk):
            notes.append(f"The {self.name} schedule misses the risk at these rates.")
            return found
        if self._refuted():
            notes.append(
                f"The run refutes its rates: {self._rejected:,} of {self._checked:,} candidates "
                f"were rejected, where they foresee {self._foreseen:,.0f}. Measure them again."
            )
            return found | {"bound": None}
        return found | {"level": "conditional" if assumed else "certified"}

    def _rates(self, used: set[str]) -> list[dict[str, Any]]:
        rates = []
        for place, part in self.parts.items():
            values = {"error_rate": part.to_step().error_rate} if hasattr(part, "to_step") else {}
            sources = part.sources()
            if place in used and part.rated:
                check = part.to_check()
                values |= {"false_accept": check.false_accept, "false_reject": check.false_reject}
                values |= {"floor": check.miss_curve[-1]} if check.miss_curve else {}
                sources["floor"] = sources["false_accept"]
            rates += [
                {"of": place, "rate": rate, "value": value, "source": sources[rate]}
                for rate, value in values.items()
            ]
        return rates

    def _unit(self, unit: int) -> Unit:
        if self._plan:
            return self._plan.units[unit]
        if unit not in self._rounds:
            step = self._chain.steps[unit % len(self.places)]
            self._rounds[unit] = open_ended_unit(step, unit, self.spec.risk, self._chain.retries)
        return self._rounds[unit]

    def _missing(self) -> str:
        missing = []
        for place, part in self.parts.items():
            is_step = place.startswith("step")
            if place not in self._verifiers and (part.rated or not is_step):
                raise InputError(f"The spec's {place} needs `verify`: what checks it.")
            if is_step and not _has_error_rate(part):
                missing.append(f"error_rate for {place}")
            if place in self._verifiers and not part.rated:
                missing.append(f"false_accept for {place}")
        return missing[0] if missing else ""

    def _with_rates(self) -> None:
        if self.open_ended:
            if self.name not in ("recommended", "step"):
                raise InputError("A loop follows the unknown-length schedule. Remove --schedule.")
            self.name = "unknown length"
            self._unit(0)
            return
        choices = self._chain.choices(self.spec.risk)
        stepwise = ("best", "sequential")
        wanted = {"recommended": (choices.schedule,), "step": stepwise, "sequential": stepwise}
        names = [name for name in wanted.get(self.name, (self.name,)) if name in choices.plans]
        if not names:
            why = choices.missing.get(self.name) or choices.missing["best"]
            raise InputError(f"This chain has no {self.name} schedule. {why}")
        self.name = min(names, key=lambda name: choices.plans[name].cost)
        self._plan = choices.plans[self.name]
        self.gating, self.length = self._plan.gating, self._plan.length

    def _without_rates(self) -> None:
        if self.name in ("best", "sequential", "ceiling"):
            raise InputError(f"--schedule {self.name} needs rates, and there is no {self.missing}.")
        if self.name == "recommended":
            self.name = next(iter(self._verifiers), "step").split()[0].removesuffix("_check")
        self.gating, self.name = self.name, "default"
        if self.gating == "outcome":
            self.length = len(self.places)
        elif self.gating == "segment":
            if not (length := self.spec.segment_check and self.spec.segment_check.length):
                raise InputError("With no rates to choose one from, segment_check needs a length.")
            self.length = length


def _has_error_rate(step: Verified) -> bool:
    measured = step.calibration and step.calibration.error_rate
    return bool(measured) or getattr(step, "error_rate", None) is not None
