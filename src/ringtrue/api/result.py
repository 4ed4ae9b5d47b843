"""What a verb returns."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ringtrue.storage.log.run import Answer, RunLog
from ringtrue.storage.table import Table

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class RunInfo:
    run: str | None
    """None for a dry run."""
    verb: str
    status: str
    """done, stopped (resumable), failed, running, or estimate."""
    calls: int
    tokens_in: int
    tokens_out: int
    cost: float | None
    """US dollars. None when a price is unknown."""
    seconds: float = 0.0
    created: str = ""
    message: str = ""
    settings: dict[str, Any] = field(default_factory=dict, repr=False)
    summary: dict[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, log: RunLog, **more: Any) -> Self:
        stored = log.database.find(log.id).model_dump(exclude={"id", "versions"})
        spent = asdict(log.calls.spend())
        if stored["summary"].get("unseen_spending"):
            spent["cost"] = None
        return cls(run=log.id, **stored, **spent, **more)

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {name: getattr(self, name) for name in RunInfo.__dataclass_fields__}


@dataclass(frozen=True)
class Result(RunInfo):
    """A run with its answers, one for each input row. Printing it gives the closing summary."""

    input: Table = field(default_factory=lambda: Table({}), repr=False)
    answers: Sequence[Answer] = field(default=(), repr=False)

    @property
    def predicted(self) -> list[str | None]:
        return [answer.predicted for answer in self.answers]

    @property
    def confidence(self) -> list[float | None]:
        return [answer.confidence for answer in self.answers]

    @property
    def table(self) -> Table:
        """Every input row and column, then the answers."""
        new: dict[str, Sequence[Any]] = {"predicted": self.predicted, "confidence": self.confidence}
        new["status"] = [answer.status for answer in self.answers]
        for name in dict.fromkeys(name for answer in self.answers for name in answer.detail):
            new[name] = [answer.detail.get(name) for answer in self.answers]
        return self.input.with_columns(new)

    def records(self) -> list[dict[str, Any]]:
        return self.table.records()

    def to_frame(self) -> "pl.DataFrame":
        return self.table.to_frame()

    def save(self, path: str | Path) -> None:
        from ringtrue.storage.writing import check_output, write_table

        check_output(path, protected_files(self.settings))
        write_table(self.table, path)

    def __str__(self) -> str:
        from ringtrue.report.summary import printed, render

        return printed(render(self.as_dict())).rstrip()


def protected_files(settings: dict[str, Any]) -> list[Path]:
    return [Path(settings[name]) for name in ("source", "spec_file") if settings.get(name)]
