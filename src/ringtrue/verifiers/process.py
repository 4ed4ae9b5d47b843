"""A child process with limits on time, memory and file size, and no keys. It is not a sandbox."""

import asyncio
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ringtrue.core.errors import InputError

MAX_OUTPUT = 2**24
_MAX_FILE_BLOCKS = 2**22
_REASON_BYTES = 2000
# A list of what may pass: no pattern can tell which other variables hold keys.
_INHERITED = ("PATH", "HOME", "USER", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR")
_INHERITED_FOR_PYTHON = ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH")


def as_lines(text: str) -> str:
    """With a final newline, without which `read` and `wc` miss the last line."""
    return text + "\n" if text and not text.endswith("\n") else text


class Ended(NamedTuple):
    output: str
    failure: str
    """Empty after exit status 0. Otherwise how it ended, with the last of what it printed."""
    abnormal: bool
    """It timed out, was killed or could not start."""


@dataclass(frozen=True)
class Process:
    command: str | Sequence[str]
    """Text is read by the shell. No candidate is ever written into it."""
    folder: Path | None = None
    timeout: float = 60.0
    memory_mb: int = 4096
    env: Sequence[str] = ()
    """Further variables to pass on."""

    def __post_init__(self) -> None:
        if os.name != "posix":
            raise InputError("Commands need a POSIX shell. On Windows, use WSL or a function.")

    async def run(self, stdin: str, files: Mapping[str, str], **values: object) -> Ended:
        """RINGTRUE_NAME holds each of `values`, and the path of a file with each of `files`."""
        words = ["/bin/sh", "-c", self.command] if isinstance(self.command, str) else self.command
        limits = f"ulimit -d {self.memory_mb * 1024}; ulimit -f {_MAX_FILE_BLOCKS}"
        names = (*_INHERITED, *_INHERITED_FOR_PYTHON, *self.env)
        env = {name: os.environ[name] for name in names if name in os.environ}
        # Python would take a rewrite of equal length within a second for the file that it cached.
        env["PYTHONDONTWRITEBYTECODE"] = "1"
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            paths = {name: Path(scratch, name) for name in ("in", "out", "err", *files)}
            for name, text in {"in": stdin, **files}.items():
                paths[name].write_text(text, "utf-8", "replace")
            given = {**values, **{name: paths[name] for name in files}}
            env |= {f"RINGTRUE_{name.upper()}": str(value) for name, value in given.items()}
            with (
                paths["in"].open("rb") as source,
                paths["out"].open("w+b") as out,
                paths["err"].open("w+b") as err,
            ):
                child = await asyncio.create_subprocess_exec(
                    *("/bin/sh", "-c", f'{{ {limits}; }} 2>/dev/null; exec "$@"', "sh", *words),
                    stdin=source,
                    stdout=out,
                    stderr=err,
                    cwd=self.folder or scratch,
                    env=env,
                    start_new_session=True,
                )
                status = await self._wait(child)
                size, printed = out.seek(0, os.SEEK_END), b""
                for stream in (out, err):
                    stream.seek(max(0, stream.seek(0, os.SEEK_END) - _REASON_BYTES))
                    printed += stream.read(_REASON_BYTES)
                out.seek(0)
                output = out.read(MAX_OUTPUT).decode(errors="replace")
        if status is None:
            return Ended(output, f"Timed out after {self.timeout:g} s.", True)
        if size > MAX_OUTPUT:
            return Ended("", f"Printed more than {MAX_OUTPUT >> 20} MiB.", True)
        failure = f"Exit status {status}. {printed.decode(errors='replace').strip()}".strip()
        return Ended(output, failure if status else "", not 0 <= status < 126)

    async def _wait(self, child: asyncio.subprocess.Process) -> int | None:
        try:
            return await asyncio.wait_for(child.wait(), self.timeout)
        except TimeoutError:
            return None
        finally:
            # The whole group, so that nothing that it started lives on.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            await child.wait()
