"""Making a chain's steps: a prompt for a model, a command or a function."""

import json
import re
import time
from collections.abc import Collection, Iterator, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

from ringtrue.analysis.chain_spec import RunnableChain, RunnableStep
from ringtrue.api.job import Job
from ringtrue.api.settings import suggestion
from ringtrue.core.calls import Generate, Prompt
from ringtrue.core.errors import InputError, RingtrueError
from ringtrue.core.ledger import call_key
from ringtrue.providers.secrets import redact
from ringtrue.storage.cells import encodable
from ringtrue.storage.log.verdicts import add_output, call_seconds, find_output
from ringtrue.storage.table import fold
from ringtrue.verifiers.process import as_lines
from ringtrue.verifiers.spec import DEFAULT_MODEL, Code
from ringtrue.verifiers.verifier import as_text

GIVEN = ("input", "previous", "outputs", "row", "step", "attempt", "feedback", "seed")
"""What a step or a verifier may ask for by name."""
_PLACEHOLDER = re.compile(r"\{\{([^\W\d][\w -]*)\}\}|\{([^\W\d][\w -]*)\}")


class Copies(Mapping[str, Any]):
    """Each look-up is a copy, so a rejected attempt cannot change what was accepted."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values

    def __getitem__(self, name: str) -> Any:
        return deepcopy(self._values[name])

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


class Made(NamedTuple):
    value: Any
    flaw: str = ""
    seconds: float = 0.0


class UserCode:
    """A command or function whose output is logged, so that it runs once for each name."""

    def __init__(self, job: Job[Any], code: Code, folder: Path, exact: bool = False) -> None:
        """`exact` leaves the ends of a command's input and output alone, as a snapshot needs."""
        self._job, self._exact = job, exact
        self._function = code.function(folder, GIVEN) if code.python else None
        self._process = code.process(folder) if code.command else None

    async def once(self, name: str, main: Any, given: Mapping[str, Any]) -> Made:
        if found := find_output(self._job.log, name):
            return Made(**found)
        began = time.perf_counter()
        made = (await self.run(main, given))._replace(seconds=time.perf_counter() - began)
        add_output(self._job.log, name, made._asdict())
        return made

    async def run(self, main: Any, given: Mapping[str, Any]) -> Made:
        if self._process:
            files = {name: as_text(given[name]) for name in ("input", "row", "feedback")}
            numbers = {name: given[name] for name in ("step", "attempt", "seed")}
            stdin = as_text(main) if self._exact else as_lines(as_text(main))
            ended = await self._process.run(stdin, files, **numbers)
            output = ended.output if self._exact else ended.output.rstrip("\r\n")
            return Made(output, redact(ended.failure))
        assert self._function is not None
        value = await self._function(deepcopy(main), Copies(given))
        try:
            # As it will come back from the log, so that a resumed run sees the same.
            return Made(json.loads(json.dumps(value, default=lambda v: v.tolist())))
        except (TypeError, ValueError, AttributeError):
            raise InputError(
                f"{self._function.name} returned a {type(value).__name__}, which the log cannot "
                "keep. Return text, numbers, or lists and dicts of them."
            ) from None


class Maker:
    """Makes the candidates of one step of the spec."""

    def __init__(
        self, job: Job[Any], chain: RunnableChain, step: RunnableStep, place: str, known: set[str]
    ) -> None:
        """`known` are the folded names that its prompt may use."""
        self._job, self._step, self.name = job, step, encodable(step.name or place)
        if not (step.prompt or step.command or step.python):
            raise InputError(f"To run, {place} needs a prompt, a command or python.")
        self.model = step.prompt and job.model(step.model or job.settings.model or DEFAULT_MODEL)
        self.code = None if step.prompt else UserCode(job, step, chain.folder)
        found = _PLACEHOLDER.findall(f"{step.system}\n{step.prompt}")
        self.uses = {fold(name) for _, name in found if name}
        self._refuse_unknown(place, known, chain.feedback)

    def task(self, given: Mapping[str, Any], named: Mapping[str, Any]) -> str:
        """What was asked. A judge sees this, and so never the reasons for earlier rejections."""
        template = self._step.prompt or "{previous}"
        return self._filled(template, {**given, "feedback": ""}, named)

    def request(self, given: Mapping[str, Any], named: Mapping[str, Any]) -> Generate:
        step = self._step
        text, system = (self._filled(t, given, named) for t in (step.prompt or "", step.system))
        if given["feedback"] and "feedback" not in self.uses:
            text += f"\n\nAn earlier attempt was rejected: {given['feedback']}"
        prompt = Prompt(text, system)
        return Generate(prompt, step.max_tokens, step.temperature, step.stop, given["seed"])

    async def make(self, name: str, given: Mapping[str, Any], named: Mapping[str, Any]) -> Made:
        if self.code:
            return await self.code.once(name, given["previous"], given)
        assert self.model
        request = self.request(given, named)
        (reply,) = await self._job.call(self.model, [request], "generating")
        seconds = call_seconds(self._job.log, call_key(self.model.name, request))
        flaws = {
            "cut off": f"The reply was cut off at max_tokens ({self._step.max_tokens}).",
            "refused": "The model refused.",
            "too long": "The prompt is too long for the model.",
            "stop": "" if reply.text.strip() else "The reply was empty.",
        }
        return Made(reply.text.strip(), flaws[reply.finish], seconds)

    @staticmethod
    def _filled(template: str, given: Mapping[str, Any], named: Mapping[str, Any]) -> str:
        def value(match: re.Match[str]) -> str:
            if match[1]:
                return f"{{{match[1]}}}"
            name = fold(match[2])
            found = given[name] if name in given else named.get(name)
            return "" if found is None else as_text(found)

        return encodable(_PLACEHOLDER.sub(value, template))

    def _refuse_unknown(self, place: str, known: Collection[str], feedback: bool) -> None:
        for name in sorted(self.uses - {*GIVEN, *known}):
            raise InputError(
                f"The prompt of {place} uses {{{name}}}, which is not a column, an earlier step or "
                f"one of {', '.join(GIVEN)}.{suggestion(name, [*GIVEN, *known])} "
                f"For the braces themselves, write {{{{{name}}}}}."
            )
        if "feedback" in self.uses and not feedback:
            raise InputError(f"The prompt of {place} uses {{feedback}}. Set `feedback: true`.")


class SideEffects:
    """Snapshots before a gate's first attempt, and restores after each one that is not kept."""

    def __init__(self, job: Job[Any], chain: RunnableChain) -> None:
        assert chain.restore is not None
        self._job, self._restore = job, UserCode(job, chain.restore, chain.folder, exact=True)
        self._snapshot = chain.snapshot and UserCode(job, chain.snapshot, chain.folder, exact=True)

    async def before(self, gate: str, attempt: str, given: Mapping[str, Any]) -> bool:
        """True if the attempt was begun by a process that has since stopped."""
        if self._snapshot and find_output(self._job.log, f"snapshot {gate}") is None:
            self._keep(f"snapshot {gate}", await self._snapshot.run("", given))
        begun = find_output(self._job.log, f"begun {attempt}") is not None
        self._keep(f"begun {attempt}", Made(None))
        return begun

    async def restore(self, gate: str, name: str, given: Mapping[str, Any]) -> None:
        if find_output(self._job.log, f"restore {name}") is None:
            saved = (find_output(self._job.log, f"snapshot {gate}") or {"value": ""})["value"]
            self._keep(f"restore {name}", Made(None, (await self._restore.run(saved, given)).flaw))

    def _keep(self, name: str, made: Made) -> None:
        if made.flaw:
            raise RingtrueError(f"The {name} failed, so the chain cannot go on. {made.flaw}")
        add_output(self._job.log, name, made._asdict())
