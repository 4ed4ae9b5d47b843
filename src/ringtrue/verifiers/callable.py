"""A Python function as a verifier, and how users' functions are called."""

import asyncio
import contextvars
import inspect
import threading
from collections import ChainMap
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future
from typing import Any

import numpy as np

from ringtrue.core.errors import InputError, Stopped
from ringtrue.verifiers.verifier import Candidate, Verdict, broken


class Function:
    """A user's function, sync or async. A parameter gets the value that has its name."""

    def __init__(self, function: Callable[..., Any], names: Collection[str] | None = None) -> None:
        """With `names`, refuses a function that needs more than those and one main value."""
        self.name: str = getattr(function, "__name__", type(function).__name__)
        self._function = function
        try:
            listed = list(inspect.signature(function).parameters.values())
        except ValueError:  # Some built-ins have no signature.
            listed = [inspect.Parameter("value", inspect.Parameter.POSITIONAL_ONLY)]
        self._parameters = [p for p in listed if p.kind is not p.VAR_KEYWORD]
        self.required = [
            p.name
            for p in self._parameters
            if p.default is p.empty and p.kind is not p.VAR_POSITIONAL
        ]
        if names is not None and len(unknown := [n for n in self.required if n not in names]) > 1:
            raise InputError(
                f"Nothing can be given for the parameter {unknown[1]!r} of {self.name}. After its "
                f"first, a parameter needs a default or one of these names: {', '.join(names)}."
            )

    def bound(self, main: Any, named: Mapping[str, Any]) -> Callable[[], Any]:
        """`main` goes to the required parameter whose name is not in `named`."""
        args, kwargs = [], {}
        for index, p in enumerate(self._parameters):
            if p.name in self.required or (index == 0 and p.name not in named):
                value = named[p.name] if p.name in named else main  # noqa: SIM401
                if p.kind is p.KEYWORD_ONLY:
                    kwargs[p.name] = value
                elif p.default is p.empty or p.kind is p.POSITIONAL_ONLY:
                    args.append(value)
            elif p.name in named and p.kind in (p.KEYWORD_ONLY, p.POSITIONAL_OR_KEYWORD):
                kwargs[p.name] = named[p.name]
        return lambda: self._function(*args, **kwargs)

    async def __call__(self, main: Any, named: Mapping[str, Any]) -> Any:
        call = self.bound(main, named)
        result = call() if inspect.iscoroutinefunction(self._function) else await _in_thread(call)
        return await result if inspect.isawaitable(result) else result


async def _in_thread(call: Callable[[], Any]) -> Any:
    """A daemon thread, so that a function that never returns cannot keep the process alive."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(call())
        # These three would end the event loop, or never reach it.
        except KeyboardInterrupt:
            future.set_exception(Stopped("Interrupted."))
        except (SystemExit, StopIteration) as error:
            future.set_exception(RuntimeError(repr(error)))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    return await asyncio.wrap_future(future)


class CallableVerifier:
    """The function returns True or False, such a value with a reason, or a `Verdict`."""

    def __init__(self, function: Function, timeout: float | None = None) -> None:
        self.name, self._function, self.timeout = function.name, function, timeout

    async def check(self, candidate: Candidate, seed: int) -> Verdict:
        try:
            async with asyncio.timeout(self.timeout) as limit:
                return _verdict(await self._function(candidate.value, _named(candidate, seed)))
        except Exception as error:
            late = limit.expired()
            return broken(f"The check timed out after {self.timeout:g} s.") if late else _of(error)

    def check_here(self, candidate: Candidate, seed: int, wait: Callable[[Any], Any]) -> Verdict:
        """In this thread, with no time limit. `wait` finishes what an async function returns."""
        try:
            return _verdict(wait(self._function.bound(candidate.value, _named(candidate, seed))()))
        except (Exception, SystemExit) as error:
            return _of(error)


def _named(candidate: Candidate, seed: int) -> Mapping[str, Any]:
    return ChainMap({"seed": seed, "task": candidate.task}, candidate.given)  # type: ignore[arg-type]


def _of(error: BaseException) -> Verdict:
    from langgraph.errors import GraphBubbleUp

    if isinstance(error, Stopped | GraphBubbleUp):
        raise error
    if isinstance(error, AssertionError):
        return Verdict(False, str(error) or "An assertion failed.")
    return broken(f"The check crashed: {error!r}")


def _verdict(result: Any) -> Verdict:
    """Truthiness is not enough: the text "wrong" and an exit status of 1 are both true."""
    if isinstance(result, Verdict):
        return result
    passed, reason = result if isinstance(result, tuple) and len(result) == 2 else (result, "")
    if isinstance(passed, bool | np.bool_):
        return Verdict(bool(passed), str(reason or ""))
    return broken(f"The check returned {result!r:.80}, not True, False or (False, reason).")
