"""`plan`: the cheapest way to gate a chain within a risk."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from ringtrue.analysis.chain_spec import RunnableChain
from ringtrue.analysis.planning import ChainSpec, load_spec
from ringtrue.core.errors import InputError
from ringtrue.law.chain import Chain, Choices
from ringtrue.law.plans import Plan


@dataclass(frozen=True, repr=False)
class PlanResult:
    spec: ChainSpec
    chain: Chain
    choices: Choices

    @property
    def recommended(self) -> Plan:
        return self.choices.recommended

    @cached_property
    def tradeoff(self) -> list[Choices]:
        """The choices at nearby risks. Each costs a search, so long chains get fewer."""
        size = len(self.chain.steps) * (10 if self.chain.segment_check else 1)
        return self.chain.tradeoff(self.choices.risk, 17 if size <= 50 else 5 if size < 5000 else 3)

    def to_json(self) -> dict[str, Any]:
        """`ceiling` and `best` are always there: null where `missing` gives the reason."""
        choices = self.choices
        sources, confidence = self.spec.basis(self.recommended.gating)
        bounds = choices.bounds and {**choices.bounds._asdict(), "apply": self.chain.lawful}
        return {
            "risk": choices.risk,
            "steps": len(self.chain.steps),
            **dict.fromkeys(choices.missing),
            **{name: self._describe(name) for name in choices.plans},
            "recommended": self._describe(choices.schedule),
            "missing": choices.missing,
            "bounds": bounds,
            "rests_on": sources,
            "confidence": confidence,
        }

    def _describe(self, schedule: str) -> dict[str, Any]:
        plan = self.choices.plans[schedule]
        return {
            "schedule": schedule,
            "gating": plan.gating,
            "length": plan.length,
            "runs": plan.runs,
            "trail": [unit.rule.trail for unit in plan.units],
            "attempts": [unit.rule.attempts for unit in plan.units],
            "cost": plan.cost,
            "expected_faults": plan.expected_faults,
            "meets_risk": plan.meets(self.choices.risk),
            "finish_probability": plan.finish_probability,
            "gap": None if schedule == "ceiling" else plan.gap,
        }

    def __repr__(self) -> str:
        plan = self.recommended
        return (
            f"PlanResult(schedule={self.choices.schedule!r}, cost={plan.cost:.6g}, "
            f"expected_faults={plan.expected_faults:.3g})"
        )


def plan(
    spec: str | PathLike[str] | Mapping[str, Any],
    *,
    risk: float | str | None = None,
    plot: str | PathLike[str] | None = None,
) -> PlanResult:
    """Plans the chain in a JSON, YAML or TOML file, or in a mapping of the same shape.

    `risk` replaces the spec's. `plot` names a .png, .svg or .pdf file for cost against risk.
    """
    loaded = load_spec(spec, RunnableChain, risk=risk)
    if loaded.until:
        raise InputError("A loop has no fixed plan: `chain run` plans each step as it comes.")
    chain = loaded.to_chain()
    result = PlanResult(loaded, chain, chain.choices(loaded.risk))
    if plot is not None:
        from ringtrue.report.plan_plot import save_plot

        save_plot(result.choices, result.tradeoff, Path(plot))
    return result
