"""Progress on standard error: bars in a terminal or notebook, an occasional line elsewhere."""

import time

from rich import progress
from rich.console import Console

from ringtrue.report.text import safe

_SECONDS_BETWEEN_LINES = 15


class Progress:
    """Implements `Observer`."""

    def __init__(self, shown: bool) -> None:
        self._console = console = Console(stderr=True, quiet=not shown)
        self._live = shown and (console.is_terminal or console.is_jupyter)
        self._bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(elapsed_when_finished=True, compact=True),
            console=console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
            speed_estimate_period=300,
        )
        self._tasks: dict[str, progress.Task] = {}
        self._last_line = time.monotonic()

    def started(self, run: str) -> None:
        self._console.print(f"Run {run}", style="dim", highlight=False)

    def expect(self, purpose: str, count: int) -> None:
        if self._live:
            self._bars.start()
        if task := self._tasks.get(purpose):
            self._bars.update(task.id, total=(task.total or 0) + count, visible=True)
        else:
            self._bars.add_task(safe(purpose).plain, total=count)
            self._tasks[purpose] = self._bars.tasks[-1]

    def advance(self, purpose: str, count: int) -> None:
        if (task := self._tasks.get(purpose)) is None:
            return
        self._bars.advance(task.id, count)
        task.visible = not task.finished
        if not self._live and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            self._console.print(safe(f"{purpose}: {task.completed:,.0f} of {task.total:,.0f}"))

    def say(self, text: str, heading: str = "") -> None:
        if heading:
            self._console.print(safe(f"\n{heading}", "bold"))
        self._console.print(safe(text))

    def close(self) -> None:
        if self._live:
            self._bars.stop()
