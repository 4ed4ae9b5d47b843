"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in types.items()]


def _optional(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name, kind in types.items()]


def _of_run(name: str, key: str, *parts: Any, **options: Any) -> None:
    run = sa.Column("run", sa.String, sa.ForeignKey("run.id", ondelete="CASCADE"), nullable=False)
    op.create_table(name, run, *parts, sa.PrimaryKeyConstraint(*key.split()), **options)


def upgrade() -> None:
    text, whole, real, json = sa.String, sa.Integer, sa.Float, sa.JSON
    op.create_table(
        "run",
        *_required(id=text, verb=text, created=text, status=text, message=text, seconds=real),
        *_required(settings=json, versions=json, summary=json),
        sa.PrimaryKeyConstraint("id"),
    )
    _of_run("input", "run", *_required(content=sa.LargeBinary))
    _of_run(
        "context",
        "run number",
        *_required(number=whole, text=text, seat=text),
        *_optional(known=text),
    )
    _of_run("prefix", "run id", *_required(id=text, content=json))
    _of_run(
        "call",
        "id",
        *_required(id=whole, key=text, model=text, kind=text, purpose=text),
        *_required(tokens_in=whole, tokens_out=whole, seconds=real),
        *_optional(cost=real),
        *_required(prefix=text, request=json, reply=json),
        *_optional(vector=sa.LargeBinary),
        sa.UniqueConstraint("run", "key"),
    )
    _of_run(
        "step",
        "run number",
        *_required(number=whole, name=text, accepted=sa.Boolean, detail=json),
        *_optional(last_call=whole),
        sa.UniqueConstraint("run", "name"),
    )
    _of_run(
        "change",
        "run step context",
        *_required(step=whole, context=whole),
        *_optional(behavior=text),
        sqlite_with_rowid=False,
    )
    _of_run(
        "verdict",
        "run attempt number",
        *_required(attempt=text, number=whole, verifier=text, passed=sa.Boolean),
        *_required(reason=text, seconds=real, detail=json),
    )
    _of_run("output", "run name", *_required(name=text, content=json))
    _of_run(
        "answer",
        "run row",
        *_required(row=whole, status=text, detail=json),
        *_optional(context=whole, predicted=text, confidence=real),
    )
