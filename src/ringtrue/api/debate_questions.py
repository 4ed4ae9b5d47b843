"""From one question, or the rows of a table, to the questions that are debated."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ringtrue.api.debate_settings import QUESTION_ROUNDS, DebateSettings
from ringtrue.core.errors import InputError
from ringtrue.methods.debate.record import Question
from ringtrue.storage.cells import encodable
from ringtrue.storage.reading import EXTENSIONS
from ringtrue.storage.table import Table
from ringtrue.storage.text_files import read_bytes, to_text

COLUMNS = ("passage", "proposition", "rival", "gold")
"""Options that name a column of a file, and hold the value itself for one question."""


def one_row(question: str, settings: DebateSettings) -> tuple[Table, DebateSettings]:
    """A question and the options about it as a table, which is what the log keeps."""
    if not (question := question.strip()):
        raise InputError("The question is empty.")
    if Path(question).suffix.lower() in EXTENSIONS and len(question.split()) == 1:
        raise InputError(
            f"{question!r} looks like a file. Give it with --file, or as file= in Python."
        )
    if settings.text:
        raise InputError("--text names a column, so it needs --file.")
    given = {name: value for name in COLUMNS if (value := getattr(settings, name))}
    if given.get("passage", "").startswith("@"):
        path = given["passage"][1:]
        given["passage"] = to_text(read_bytes(path), path)
    table = Table({name: [encodable(value)] for name, value in {"text": question, **given}.items()})
    # Whoever asks one question wants to hear it argued out.
    stop = settings.stop or ("agree" if settings.speakers is None else "never")
    longer = {"stop": stop, "rounds": settings.rounds or QUESTION_ROUNDS}
    return table, settings.model_copy(update={name: name for name in given} | longer)


@dataclass(frozen=True)
class Agenda:
    """Copies of a question are debated once."""

    questions: list[Question]
    number_of: list[int | None]
    """For each row. None for an empty one."""
    gold: list[str]
    """For each row, or empty."""

    @classmethod
    def of(cls, table: Table, settings: DebateSettings) -> Self:
        found = {"text": table.text_column(settings.text)}
        for option in COLUMNS:
            if name := getattr(settings, option):
                column = table.find(name, f"--{option}")
                if other := next((other for other in found if found[other] == column), None):
                    raise InputError(f"{column!r} cannot serve both --{other} and --{option}.")
                found[option] = column
        blank = [""] * len(table)
        columns = [table.texts(found[f]) if f in found else blank for f in Question._fields]
        rows = [Question(*cells) for cells in zip(*columns, strict=True)]
        numbers = {q: n for n, q in enumerate(dict.fromkeys(q for q in rows if q.text))}
        if not numbers:
            raise InputError(f"Column {found['text']!r} is empty in every row. Check --text.")
        for row, question in enumerate(rows, 1):
            for option in ("proposition", "rival"):
                if question.text and option in found and not getattr(question, option):
                    raise InputError(f"Row {row} has no {option}. Fill it in, or remove the row.")
            if question.rival and question.rival.casefold() == question.proposition.casefold():
                raise InputError(f"Row {row}: the rival is the proposition. Give two answers.")
        gold = table.texts(found["gold"]) if "gold" in found else []
        return cls(list(numbers), [numbers.get(question) for question in rows], gold)

    def rows_of(self, numbers: set[int]) -> str:
        rows = [str(row) for row, number in enumerate(self.number_of, 1) if number in numbers]
        return f"Row{'s' * (len(rows) > 1)} {', '.join(rows[:10])}" + ", ..." * (len(rows) > 10)
