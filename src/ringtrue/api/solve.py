"""`solve`: one open answer for each row."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from langgraph.types import Checkpointer

from ringtrue.agents.answers import canonical, guess_kind
from ringtrue.agents.solver import Solution, Solver
from ringtrue.analysis.solve_summary import summarise
from ringtrue.api.label_rows import Rows
from ringtrue.api.reasoned import ReasonedJob
from ringtrue.api.result import Result
from ringtrue.api.solve_settings import SolveSettings
from ringtrue.core.errors import InputError
from ringtrue.core.ledger import Spend
from ringtrue.core.policy import DPolicy, changes
from ringtrue.graphs.nodes import Graph, run_graph
from ringtrue.graphs.sampler import Sampler, sampler_graph
from ringtrue.methods.vote import tally
from ringtrue.providers.budget import estimate
from ringtrue.storage.cells import encodable
from ringtrue.storage.log.run import Answer
from ringtrue.storage.table import Table


async def solve(rows: Any, **options: Any) -> Result:
    """Answer the question in each row, with reasoning and a final number, choice or text.

    `rows` is a path, a list of texts or of dicts, or a data frame. The options are those of
    `ringtrue solve`, such as `model`, `answer`, `method`, `votes`, `gold`, `out` and `max_cost`.
    """
    return await SolveJob.new(rows, SolveJob.configure(options)).run()


def solve_graph(*, checkpointer: Checkpointer = None, **options: Any) -> Graph:
    """`solve` as a compiled graph, from `rows` to `run`, `predicted` and `confidence`."""
    settings = SolveJob.configure_graph(options)
    return sampler_graph(partial(SolveJob.for_graph, settings), 0, checkpointer)


class SolveJob(ReasonedJob[SolveSettings]):
    """A context is a question, and its behavior is a whole reply that reaches an answer."""

    verb = "solve"
    Settings = SolveSettings

    def __init__(self, settings: SolveSettings, table: Table, run: str) -> None:
        super().__init__(settings, table, run)
        text = table.text_column(settings.text)
        self._gold = settings.gold and table.find(settings.gold, "--gold")
        if text == self._gold:
            raise InputError(f"{text!r} cannot hold both questions and answers. Check --text.")
        self._rows = Rows.of(table.texts(text), [None] * len(table), [])
        self._questions = [context.text for context in self._rows.contexts]
        if not self._questions:
            raise InputError(f"Column {text!r} is empty in every row. Choose another with --text.")
        self._guessed = settings.answer is None
        self._kind = settings.answer or guess_kind(self._questions)
        # Logged, so that a resume or an export reads replies as this run did.
        self.settings = settings.model_copy(update={"answer": self._kind})
        self._model = self.model(settings.model)
        self._samples: list[list[Solution]] | None = None

    async def check(self) -> None:
        settings = self.settings
        if "generate" not in self._model.abilities:
            raise InputError(f"{self._model.name} cannot generate text. Choose another --model.")
        if settings.temperature is not None and "temperature" not in self._model.abilities:
            raise InputError(f"{self._model.name} takes no temperature. Leave out --temperature.")
        self._solver = Solver(
            self.call,
            self._model,
            self._kind,
            seed=settings.seed,
            samples=settings.samples,
            temperature=settings.temperature,
            max_tokens=settings.reply_limit,
        )
        if (window := self._model.window) and self._solver.max_tokens >= window:
            raise InputError(
                f"--reply-limit leaves no room for a question in the {window:,}-token window of "
                f"{self._model.name}. Lower it."
            )

    def estimate(self) -> Spend:
        return estimate(self._model, self._solver.requests(self._questions))

    async def execute(self) -> None:
        await run_graph(sampler_graph(self.itself, 0), {"rows": 0})

    async def sampler(self) -> Sampler | None:
        """Samples do not depend on each other, so all are drawn at once and no round follows."""
        if self._samples is None:
            self.log.add_contexts(self._rows.contexts)
            self._samples = await self._solver.solve(self._questions, "solving")
            logged: DPolicy = {}
            for name, policy in self._policies(self._samples).items():
                self.log.record(name, changes(logged, policy))
                logged = policy
        return None

    def outcome(self, finished: bool) -> tuple[list[Answer], dict[str, Any]]:
        rows, settings = self._rows, self.settings
        samples = self._samples or self._solver.solved_so_far(self.log.calls, self._questions)
        decided = [self._answer(context, own) for context, own in enumerate(samples)]
        answers = [
            Answer(None, None, None, "empty") if context is None else decided[context]
            for context in rows.context_of
        ]
        gold = None
        if self._gold:
            given = zip(self.table.texts(self._gold), rows.texts, strict=True)
            gold = [(value, canonical(value, self._kind, question)) for value, question in given]
        return answers, summarise(rows.texts, answers, samples, gold) | {
            "method": settings.method_name,
            "samples": settings.samples,
            "model": self._model.name,
            "answer": self._kind,
            "answer_guessed": self._guessed,
            "temperature": self._solver.temperature,
            "reply_limit": self._solver.max_tokens,
        }

    def _policies(self, samples: Sequence[Sequence[Solution]]) -> dict[str, DPolicy]:
        """The steps of the log: each draw as a d-policy, then the winners."""
        winners = {
            context: own[winner].reasoning
            for context, own in enumerate(samples)
            if (winner := tally([solution.answer for solution in own]).winner) is not None
        }
        draws: dict[str, DPolicy] = {
            f"sample {n}": {c: one.reasoning for c, one in enumerate(draw) if one.answer}
            for n, draw in enumerate(zip(*samples, strict=True), 1)
        }
        return (draws if len(draws) > 1 else {}) | {self.settings.method_name: winners}

    def _answer(self, context: int, own: Sequence[Solution]) -> Answer:
        if not own:
            return Answer(context, None, None, "pending")
        votes, wanted = tally([solution.answer for solution in own]), self.settings.samples
        chosen = own[votes.winner or 0]
        detail = {"reasoning": encodable(chosen.reasoning)}
        if wanted > 1:
            abstained = sum(solution.answer is None for solution in own)
            counts = votes.counts + [("no answer", abstained)] * bool(abstained)
            detail = {"votes": encodable("; ".join(f"{n} for {x}" for x, n in counts))} | detail
        if chosen.shown is None:
            return Answer(context, None, None, chosen.status, detail)
        status = "provisional" if len(own) < wanted else "tie" if votes.tied else "ok"
        # Of the samples wanted, so that one early or lone vote does not claim certainty.
        confidence = round(votes.counts[0][1] / wanted, 4) if wanted > 1 else None
        return Answer(context, encodable(chosen.shown), confidence, status, detail)
