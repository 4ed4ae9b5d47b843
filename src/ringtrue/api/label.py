"""`label`: one closed answer for each row."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from langgraph.types import Checkpointer

from ringtrue.agents.labeller import Labeller, Readings, task
from ringtrue.analysis.label_advice import advise
from ringtrue.analysis.label_summary import summarise
from ringtrue.api.job import Job
from ringtrue.api.label_rows import Rows, as_labels, known_labels
from ringtrue.api.label_settings import LabelSettings, continuing
from ringtrue.api.result import Result
from ringtrue.api.round_gate import RoundGate
from ringtrue.api.runs import open_log
from ringtrue.api.settings import with_config
from ringtrue.api.verbs import every_option
from ringtrue.core.calls import Message
from ringtrue.core.errors import InputError
from ringtrue.core.ledger import Spend
from ringtrue.core.model import Model
from ringtrue.core.policy import Context
from ringtrue.core.randomness import rng_for
from ringtrue.graphs.nodes import Graph, run_graph
from ringtrue.graphs.sampler import Sampler, sampler_graph
from ringtrue.learners.bayes import BayesLearner
from ringtrue.learners.in_context import InContextLearner
from ringtrue.learners.survey import Survey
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
    return sampler_graph(
        partial(LabelJob.for_graph, settings), rounds, checkpointer, attempts=settings.gate_attempts
    )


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
        given = known_labels(table, known, self._labels)
        self._inherited: dict[int, float] = {}
        """The contexts of an earlier run, with its confidence in each."""
        self._rows = Rows.of(table.texts(text), given, self._inherit())
        self._texts = [context.text for context in self._rows.contexts]
        if not any(self._rows.texts):
            raise InputError(f"Column {text!r} is empty in every row. Choose another with --text.")
        self._model = self.model(settings.model)
        self._prior = settings.prior and self.model(settings.prior)
        self._bayes = self._method is not None and settings.learner == "bayes"
        self._known = {n: c.known for n, c in enumerate(self._rows.contexts) if c.known}
        self._learner: BayesLearner | None = None
        self._gate = RoundGate(self, has_rounds=self._method is not None)
        self._readings: Readings | None = None
        self._sampler: Sampler | None = None

    @classmethod
    def configure(cls, options: Mapping[str, Any]) -> LabelSettings:
        options = with_config(options, LabelSettings.model_fields, every_option)
        return continuing(options) if options.get("from_run") else super().configure(options)

    async def check(self) -> None:
        settings = self.settings
        self._labeller = self._labeller_on(self._model)
        self._judge = self._labeller_on(self._prior) if self._prior else self._labeller
        for labeller in {self._labeller, self._judge}:
            labeller.refuse_long(self._texts, self._rows.first_rows())
        embedder = None
        if self._bayes:
            has_features = "features" in self._judge.model.abilities
            if self._prior and not has_features:
                raise InputError(
                    f"--prior {self._prior.name} shows no hidden states, which is all that the "
                    "bayes learner takes from it. Choose a local: model, or --learner in-context."
                )
            if settings.effort > 1 or not has_features:
                embedder = await self.late_model(settings.embedder, embedding=True)
        self._survey = Survey(self._labeller, self._judge, embedder, settings.labels, self._texts)

    async def execute(self) -> None:
        rounds = self._method.rounds if self._method else 0
        await run_graph(
            sampler_graph(self.itself, rounds, attempts=self.settings.gate_attempts), {"rows": None}
        )

    async def sampler(self) -> Sampler | None:
        if self._readings is not None:
            return self._sampler
        self.log.add_contexts(self._rows.contexts)
        self._readings = readings = await self._survey.read()
        zero_shot, known = self._zero_shot(readings).policy, self._known
        self.log.record("zero-shot", zero_shot | known, evidence=self._labeller.evidence)
        start = {context: label for context, label in zero_shot.items() if context not in known}
        if not self._method or not zero_shot:
            return None
        if self._bayes:
            self._learner = await self._survey.learner(readings, known, self._inherited)
            problem = Problem(self._learner, list(start))
        else:
            # Shuffled, so that the examples that fit do not all come from the top of the file.
            order = rng_for(self.settings.seed, "known").permutation(list(known)).tolist()
            shuffled = {context: known[context] for context in order}
            learner = InContextLearner(self._judge, self._texts, shuffled, self.settings.examples)
            problem = Problem(learner, list(start), start)
        if start:
            seed = self.settings.seed
            sampler = Sampler(self._method, problem, self.log, self.observer, seed, start)
            self._sampler = self._gate.around(sampler)
        return self._sampler

    def outcome(self, finished: bool) -> tuple[list[Answer], dict[str, Any]]:
        rows, survey, labeller = self._rows, self._survey, self._labeller
        readings = self._readings or labeller.read_so_far(
            self.log.calls, self._texts, survey.shortlists
        )
        zero_shot = self._zero_shot(readings)
        refined = (self._sampler and self._sampler.state) or State({})
        advice = advise(self._learner, survey.witness, refined.policy) if self._learner else None
        confidence = zero_shot.confidence | (advice or refined).confidence
        confidence |= {context: self._inherited.get(context, 1.0) for context in self._known}
        policy = zero_shot.policy | refined.policy | self._known
        answers = rows.answers(policy, confidence, readings.statuses, finished)

        before = [None if c is None else zero_shot.policy.get(c) for c in rows.context_of]
        gold = as_labels(self.table.texts(self._gold), self._labels) if self._gold else None
        learner = f" with the {self.settings.learner} learner" if self._method else ""
        summary = summarise(self._labels, rows.texts, answers, before, gold, advice)
        summary["notes"] += self._gate.notes()
        return answers, summary | {
            "method": self.settings.method_name + learner,
            "model": self._model.name,
            "evidence": labeller.evidence,
            "embedder": survey.embedder and survey.embedder.name,
            "trusted": self._learner and self._learner.trusted,
        }

    def estimate(self) -> Spend:
        texts = self._texts[len(self._inherited) :]
        parts = [estimate(self._model, self._labeller.requests(texts))]
        if self._bayes:
            parts += [estimate(model, requests) for model, requests in self._survey.planned(texts)]
        elif self._method:
            # Every prompt is taken to hold a full set of examples.
            shown = tuple((text, self._labels[0]) for text in self._texts[: self.settings.examples])
            once = estimate(self._judge.model, self._judge.requests(texts, shown))
            parts += [once] * self._method.rounds
        return sum(parts, Spend())

    @classmethod
    def lesson(
        cls, settings: Mapping[str, Any], context: Context, answer: Answer, behavior: str | None
    ) -> list[Message]:
        system = Message("system", task(settings["question"], settings["labels"]))
        return [system, *super().lesson(settings, context, answer, answer.predicted)]

    def _labeller_on(self, model: Model) -> Labeller:
        settings = self.settings
        asked = settings.question, settings.labels, settings.seed, settings.votes
        return Labeller(self.call, model, *asked, reword=self._bayes and settings.effort > 2)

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
            self._inherited = dict.fromkeys(range(len(contexts)), 1.0) | {
                answer.context: answer.confidence
                for answer in log.answers()
                if answer.context is not None and answer.confidence is not None
            }
            while run:
                self.earlier_runs.append(run)
                run = log.database.find(run).settings["from_run"]
        return [context._replace(known=policy.get(n)) for n, context in enumerate(contexts)]
