"""A command, such as a test suite, as a verifier; and tests run on a model's Python code."""

import re
import secrets
import shlex
import sys
from dataclasses import replace

from ringtrue.verifiers.process import Process, as_lines
from ringtrue.verifiers.verifier import Candidate, Verdict, as_text

_FENCED = re.compile(r"^```[^\n]*\n(.*?)(?:^```|\Z)", re.S | re.M)
_RUNNER = """
import os, sys
mark, names = sys.stdin.read(), {"__name__": "candidate"}
names["SEED"] = int(os.environ["RINGTRUE_SEED"])
for part in ("candidate", "tests"):
    with open(os.environ["RINGTRUE_" + part.upper()], encoding="utf-8") as file:
        exec(compile(file.read(), file.name, "exec"), names)
print(mark, file=sys.__stdout__)
"""


class CommandVerifier:
    """Exit status 0 passes. The candidate is on standard input, and in $RINGTRUE_CANDIDATE."""

    def __init__(self, process: Process) -> None:
        command, self._process = process.command, process
        self.name = command if isinstance(command, str) else shlex.join(command)

    async def check(self, candidate: Candidate, seed: int) -> Verdict:
        files = {"candidate": candidate.text, "task": candidate.task}
        files["history"] = as_text(candidate.history)
        ended = await self._process.run(as_lines(candidate.text), files, seed=seed)
        return Verdict(not ended.failure, ended.failure, ended.abnormal)


class TestsVerifier:
    """Runs the candidate as Python and then `tests`, in an empty folder."""

    name = "python tests"

    def __init__(self, tests: str, limits: Process) -> None:
        self._tests = tests
        self._process = replace(limits, command=[sys.executable, "-I", "-c", _RUNNER], folder=None)

    async def check(self, candidate: Candidate, seed: int) -> Verdict:
        # Without this mark, code that exits with status 0 before the tests would pass them.
        mark = secrets.token_hex()
        files = {"candidate": code_in(candidate.text), "tests": self._tests}
        ended = await self._process.run(mark, files, seed=seed)
        if not ended.failure and mark not in ended.output:
            return Verdict(False, "The code exited before the tests ended.")
        # Temporary paths would make the reason, and so the next prompt, differ between runs.
        reason = re.sub(r'File "[^"]*/(candidate|tests)"', r'File "\1"', ended.failure)
        return Verdict(not ended.failure, reason, ended.abnormal)


def code_in(reply: str) -> str:
    """The first fenced block, or else the whole reply."""
    fenced = _FENCED.search(reply)
    return fenced[1] if fenced else reply
