"""The one bridge from synchronous callers to the asynchronous code."""

import asyncio
import functools
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


@functools.cache
def _loop(process: int) -> asyncio.AbstractEventLoop:
    """A loop in its own thread, so that it also works where one is running, as in a notebook."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="ringtrue", daemon=True).start()
    return loop


_starting = threading.Lock()


def blocking(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """Ctrl-C cancels the coroutine, waits for it to tidy up, and is then raised."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        with _starting:
            loop = _loop(os.getpid())
        if asyncio._get_running_loop() is loop:
            raise RuntimeError("Async code that ringtrue calls must await `ringtrue.aio` instead.")
        ended: Future[asyncio.Task[T]] = Future()
        tasks: list[asyncio.Task[T]] = []

        def start() -> None:
            tasks.append(loop.create_task(coroutine))
            tasks[0].add_done_callback(ended.set_result)

        coroutine = function(*args, **kwargs)
        loop.call_soon_threadsafe(start)
        try:
            wait([ended])
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(lambda: tasks[0].cancel())
            wait([ended])
            raise
        return ended.result().result()

    return call
