"""`label`: one closed answer for each row."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from langgraph.types import Checkpointer

from ringtrue.agents.labeller import Labeller, Readings
from ringtrue.analysis.label_summary import summarise
from ringtrue.api.job import Job
from ringtrue.api.label_rows import Rows, as_labels, known_labels
from ringtrue.api.label_settings import INHERITED, LabelSettings
from ringtrue.api.result import Result
from ringtrue.api.runs import open_log
from ringtrue.api.settings import is_lost, with_config
from ringtrue.api.verbs import every_option
from ringtrue.core.calls import Embed, Message, Prompt, Request
from ringtrue.core.errors import InputError
from ringtrue.core.learner import Learner
from ringtrue.core.ledger import Spend
from ringtrue.core.model import Model
from ringtrue.core.policy import Context
from ringtrue.core.randomness import rng_for
from ringtrue.graphs.nodes import Graph, run_graph
from ringtrue.graphs.sampler import Sampler, sampler_graph
from ringtrue.learners.bayes import BayesLearner
from ringtrue.learners.bias import bias_requests, corrected_prior
from ringtrue.learners.in_context import InContextLearner
from ringtrue.methods.method import Problem, State
from ringtrue.providers.budget import estimate
from ringtrue.storage.log.run import Answer
from ringtrue.storage.table import Table


async def label(rows: Any, **options: Any) -> Result:
    """Give each row one of `labels`, as the answer to `question`, with no labelled data.

    `rows` is a path, a list of texts or of dicts, or a data frame. The options are those of
    `ringtrue label`, such as `model`, `method`, `known`, `gold`, `out` and `max_cost`.
    """
    return await LabelJob.new(rows, LabelJob.configure(options)).run()


def label_graph(*, checkpointer: Checkpointer = None, **options: Any) -> Graph:
    """`label` as a compiled graph, from `rows` to `run`, `predicted` and `confidence`."""
    settings = LabelJob.configure_graph(options)
    method = settings.chosen_method()
    rounds = method.rounds if method else 0
    return sampler_graph(partial(LabelJob.for_graph, settings), rounds, checkpointer)


class LabelJob(Job[LabelSettings]):
    verb = "label"
    Settings = LabelSettings
    column_options = ("text", "gold", "known")

    def __init__(self, settings: LabelSettings, table: Table, run: str) -> None:
        super().__init__(settings, table, run)
        self._method, self._labels = settings.chosen_method(), list(settings.labels)
        text = table.text_column(settings.text)
        self._gold = settings.gold and table.find(settings.gold, "--gold")
        known = settings.known and table.find(settings.known, "--known")
        if text in (self._gold, known):
            raise InputError(f"{text!r} cannot hold both the text and answers. Check --text.")
        given = known_labels(table, known, self._labels) if known else [None] * len(table)
        self._earlier_confidence: dict[int, float] = {}
        self._rows = Rows.of(table.texts(text), given, self._inherit())
        self._texts = [context.text for context in self._rows.contexts]
        if not any(self._rows.texts):
            raise InputError(f"Column {text!r} is empty in every row. Choose another with --text.")
        self._model = self.model(settings.model)
        self._prior = settings.prior and self.model(settings.prior)
        self._embedder: Model | None = None
        self._readings: Readings | None = None
        self._sampler: Sampler | None = None

    @classmethod
    def configure(cls, options: Mapping[str, Any]) -> LabelSettings:
        options = with_config(options, LabelSettings.model_fields, every_option)
        if not options.get("from_run"):
            return super().configure(options)
        with open_log(options["from_run"], db=options.get("db")) as log:
            earlier = log.database.find(log.id)
        if (earlier.verb, earlier.status) != ("label", "done"):
            raise InputError(
                f"--from-run needs a finished `label` run, and {earlier.id} is a `{earlier.verb}` "
                f"run whose status is {earlier.status}."
            )
        own = ("text", "gold", "known", "out", "source")
        kept = {n: v for n, v in earlier.settings.items() if n not in own and v is not None}
        if "method" in options or "learner" in options:
            kept = {n: v for n, v in kept.items() if n in INHERITED | {"base_url", "models"}}
        for name in kept:
            if is_lost(name, kept[name]) and name not in options:
                raise InputError(f"The log keeps no keys or Python objects. Give {name} again.")
        settings = super().configure(kept | options | {"from_run": earlier.id})
        for name in sorted(INHERITED):
            if settings.stored()[name] != earlier.settings[name]:
                raise InputError(f"--from-run uses the {name} of run {earlier.id}. Leave it out.")
        return settings

    async def check(self) -> None:
        self._labeller = self._labeller_on(self._model)
        self._judge = self._labeller_on(self._prior) if self._prior else self._labeller
        for labeller in {self._labeller, self._judge}:
            labeller.refuse_long(self._texts, self._rows.first_rows())
        bayes = self._method and self.settings.learner == "bayes"
        if bayes and "features" not in self._judge.model.abilities:
            self._embedder = await self.late_model(self.settings.embedder, embedding=True)

    async def execute(self) -> None:
        async def this(_: Mapping[str, Any]) -> LabelJob:
            return self

        await run_graph(
            sampler_graph(this, self._method.rounds if self._method else 0), {"rows": 0}
        )

    async def sampler(self) -> Sampler | None:
        if self._readings is not None:
            return self._sampler
        self.log.add_contexts(self._rows.contexts)
        self._readings = readings = await self._labeller.read(self._texts, "reading rows")
        zero_shot, known = self._zero_shot(readings).policy, self._known()
        self.log.record("zero-shot", zero_shot | known, evidence=self._labeller.evidence)
        free = [context for context in zero_shot if context not in known]
        if self._method and free:
            start = {context: zero_shot[context] for context in free}
            learner = await self._learner(readings)
            # Before it has learned anything, the in-context learner is the zero-shot model.
            problem = Problem(learner, free, None if self.settings.learner == "bayes" else start)
            seed = self.settings.seed
            self._sampler = Sampler(self._method, problem, self.log, self.observer, seed, start)
        return self._sampler

    def outcome(self, finished: bool) -> tuple[list[Answer], dict[str, Any]]:
        rows = self._rows
        readings = self._readings or self._labeller.read_so_far(self.log.calls, self._texts)
        zero_shot = self._zero_shot(readings)
        refined = (self._sampler and self._sampler.state) or State({})
        policy = zero_shot.policy | refined.policy | self._known()
        confidence = zero_shot.confidence | refined.confidence
        confidence |= {c: self._earlier_confidence.get(c, 1.0) for c in self._known()}
        status = "ok" if finished else "provisional"
        answers = []
        for context, known in zip(rows.context_of, rows.known, strict=True):
            if known:
                answers.append(Answer(context, known, 1.0, "known"))
            elif context is None:
                answers.append(Answer(None, None, None, "empty"))
            elif context in policy:
                answers.append(
                    Answer(context, policy[context], round(confidence[context], 4), status)
                )
            else:
                answers.append(Answer(context, None, None, readings.statuses[context]))
        before = [None if c is None else zero_shot.policy.get(c) for c in rows.context_of]
        gold = as_labels(self.table.texts(self._gold), self._labels) if self._gold else None
        summary = summarise(self._labels, rows.texts, answers, before, gold)
        learner = f" with the {self.settings.learner} learner" if self._method else ""
        return answers, summary | {
            "method": self.settings.method_name + learner,
            "model": self._model.name,
            "evidence": self._labeller.evidence,
            "features": self._embedder.name if self._embedder else None,
        }

    def estimate(self) -> Spend:
        texts = self._texts[len(self._earlier_confidence) :]
        total = estimate(self._model, self._labeller.requests(texts))
        judge = self._judge
        if self._method and self.settings.learner == "in-context":
            # Every prompt is taken to hold a full set of examples.
            shown = tuple((text, self._labels[0]) for text in self._texts[: self.settings.examples])
            once = estimate(judge.model, judge.requests(texts, shown))
            return sum([once] * self._method.rounds, total)
        if self._method:
            total += estimate(judge.model, bias_requests(self._labeller))
            total += estimate(judge.model, judge.requests(texts) if self._prior else [])
            if self._embedder:
                total += estimate(self._embedder, _embeddings(texts))
        return total

    @classmethod
    def lesson(
        cls, settings: Mapping[str, Any], context: Context, answer: Answer, behavior: str | None
    ) -> list[Message]:
        task = f"{settings['question']} Answer with one of: {', '.join(settings['labels'])}."
        return [
            Message("system", task),
            *super().lesson(settings, context, answer, answer.predicted),
        ]

    async def _learner(self, readings: Readings) -> Learner:
        known = self._known()
        if self.settings.learner == "in-context":
            # Shuffled, so that the examples that fit do not all come from the top of the file.
            order = rng_for(self.settings.seed, "known").permutation(list(known)).tolist()
            shuffled = {context: known[context] for context in order}
            return InContextLearner(self._judge, self._texts, shuffled, self.settings.examples)
        vectors = readings.vectors
        if self._embedder:
            replies = await self.call(self._embedder, _embeddings(self._texts), "embedding")
            vectors = [reply.vector for reply in replies]
        elif self._prior:
            vectors = (await self._judge.read(self._texts, "reading rows for the prior")).vectors
        prior = await corrected_prior(self._labeller, readings)
        return BayesLearner(self._labels, prior, vectors, known)

    def _labeller_on(self, model: Model) -> Labeller:
        settings = self.settings
        task = settings.question, settings.labels
        return Labeller(self.call, model, *task, settings.seed, settings.votes)

    def _known(self) -> dict[int, str]:
        return {n: context.known for n, context in enumerate(self._rows.contexts) if context.known}

    def _zero_shot(self, readings: Readings) -> State:
        contexts = np.flatnonzero(readings.answered).tolist()
        logprobs = readings.logprobs[contexts]
        labels = [self._labels[i] for i in logprobs.argmax(axis=1).tolist()]
        chances = np.exp(logprobs.max(axis=1)).tolist()
        return State(
            dict(zip(contexts, labels, strict=True)), dict(zip(contexts, chances, strict=True))
        )

    def _inherit(self) -> list[Context]:
        """An earlier run's answers become known ones, and its calls serve again."""
        if not (run := self.settings.from_run):
            return []
        with open_log(run, db=self.settings.db) as log:
            policy, contexts = log.policy(), log.contexts()
            self._earlier_confidence = dict.fromkeys(range(len(contexts)), 1.0) | {
                answer.context: answer.confidence
                for answer in log.answers()
                if answer.context is not None and answer.confidence is not None
            }
            while run:
                self.earlier_runs.append(run)
                run = log.database.find(run).settings["from_run"]
        return [context._replace(known=policy.get(n)) for n, context in enumerate(contexts)]


def _embeddings(texts: Sequence[str]) -> list[Request]:
    return [Embed(Prompt(text)) for text in texts]
