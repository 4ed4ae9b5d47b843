"""The log's tables. A change here needs a migration, and `database.REVISION` must name it."""

from typing import Any

from sqlalchemy import JSON, MetaData, UniqueConstraint
from sqlmodel import Field, SQLModel


class Row(SQLModel):
    # Our own, so that a user's SQLModel tables can share the process.
    metadata = MetaData()


def _of_run(**options: Any) -> Any:
    return Field(foreign_key="run.id", ondelete="CASCADE", **options)


class Run(Row, table=True):
    id: str = Field(primary_key=True)
    verb: str
    created: str
    """UTC, in ISO 8601."""
    status: str = "running"
    """running, done, stopped or failed."""
    message: str = ""
    seconds: float = 0.0
    settings: dict[str, Any] = Field(sa_type=JSON)
    versions: dict[str, str] = Field(sa_type=JSON)
    summary: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)


class Input(Row, table=True):
    """The user's rows, so that resume and export never need the file."""

    run: str = _of_run(primary_key=True)
    content: bytes


class Context(Row, table=True):
    run: str = _of_run(primary_key=True)
    number: int = Field(primary_key=True)
    text: str
    seat: str
    known: str | None


class Prefix(Row, table=True):
    """The start of a prompt, stored once for all the calls that share it."""

    run: str = _of_run(primary_key=True)
    id: str = Field(primary_key=True)
    content: dict[str, Any] = Field(sa_type=JSON)


class Call(Row, table=True):
    __table_args__ = (UniqueConstraint("run", "key"),)

    id: int = Field(primary_key=True)
    run: str = _of_run()
    key: str
    model: str
    kind: str
    """generate, score or embed."""
    purpose: str
    tokens_in: int
    tokens_out: int
    cost: float | None
    seconds: float
    prefix: str
    request: dict[str, Any] = Field(sa_type=JSON)
    reply: dict[str, Any] = Field(sa_type=JSON)
    vector: bytes | None
    """Little-endian float16."""


class Step(Row, table=True):
    """One d-policy: the accepted steps before it, plus its own changes."""

    __table_args__ = (UniqueConstraint("run", "name"),)

    run: str = _of_run(primary_key=True)
    number: int = Field(primary_key=True)
    name: str
    accepted: bool
    """False for an attempt that a gate rejected."""
    last_call: int | None
    """The newest call when the step was logged, which gives the cost up to here."""
    detail: dict[str, Any] = Field(sa_type=JSON)


class Change(Row, table=True):
    __table_args__ = ({"sqlite_with_rowid": False},)

    run: str = _of_run(primary_key=True)
    step: int = Field(primary_key=True)
    context: int = Field(primary_key=True)
    behavior: str | None


class Verdict(Row, table=True):
    """One run of one check on one attempt."""

    run: str = _of_run(primary_key=True)
    attempt: str = Field(primary_key=True)
    """The name of the step that holds the candidate."""
    number: int = Field(primary_key=True)
    verifier: str
    passed: bool
    reason: str
    seconds: float
    detail: dict[str, Any] = Field(sa_type=JSON)


class Output(Row, table=True):
    """What a user's command or function gave, so that a resumed run does not run it again."""

    run: str = _of_run(primary_key=True)
    name: str = Field(primary_key=True)
    content: dict[str, Any] = Field(sa_type=JSON)


class Answer(Row, table=True):
    """The best answer so far for one input row. Rewritten when a run is resumed."""

    run: str = _of_run(primary_key=True)
    row: int = Field(primary_key=True)
    context: int | None
    predicted: str | None
    confidence: float | None
    status: str
    detail: dict[str, Any] = Field(sa_type=JSON)
    """Further output columns."""
