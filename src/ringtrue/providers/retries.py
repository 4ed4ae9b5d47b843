"""Getting one call through a service that fails, stalls and rate-limits."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, wait_random_exponential

from ringtrue.core.calls import Reply, Request
from ringtrue.core.errors import EmptyReply, Stopped, TransientError
from ringtrue.core.model import Model
from ringtrue.providers.secrets import redact

FIRST_WAIT, LONGEST_WAIT = 0.25, 15.0
OUTAGE = 90.0
"""Seconds without any reply after which a run stops."""
NEVER_ANSWERED = 20.0
"""The same for a service that has not answered yet, where a wrong address is likelier."""
LONGEST_RETRY_AFTER = 300.0
FEWEST_ATTEMPTS, MOST_ATTEMPTS = 3, 20
TIMEOUT, TIMEOUT_PER_TOKEN = 60.0, 0.05
LONGEST_GAP = 0.006
_TIMER_RESOLUTION = 0.001

logger = logging.getLogger(__name__)


class Abandoned(Exception):
    """The call goes back to the queue: the run is stopping, or it must reserve more tokens."""


class Throttle:
    """A semaphore that shrinks when the service pushes back and grows with each reply."""

    def __init__(self, ceiling: int) -> None:
        self.ceiling = ceiling
        self.limit = float(ceiling)
        self._active = 0
        self._cuts = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def enter(self) -> int:
        while self._active >= int(self.limit):
            self._waiting.append(turn := asyncio.get_running_loop().create_future())
            await turn
        self._active += 1
        return self._cuts

    def leave(self, entered: int, *, answered: bool, throttled: bool) -> None:
        self._active -= 1
        if answered:
            self.limit = min(self.ceiling, self.limit + 0.25)
        elif throttled and entered == self._cuts:
            # Calls that were already under way at the last cut report the same congestion.
            self._cuts += 1
            self.limit = max(1.0, self.limit * 0.7)
        for _ in range(min(int(self.limit) - self._active, len(self._waiting))):
            if not (turn := self._waiting.popleft()).done():
                turn.set_result(None)


class Retrier:
    """Sends one model's calls, and knows how its service has been doing."""

    def __init__(self, concurrency: int, timeout: float | None) -> None:
        self.throttle = Throttle(concurrency)
        self.stopping = asyncio.Event()
        self._timeout = timeout
        self._last_reply: float | None = None
        self._gap: float | None = None
        self._next_start = 0.0

    async def run(self, model: Model, batch: Sequence[Request], room: int | None) -> list[Reply]:
        """`room` is `room_for` as it stood when the call's budget was reserved."""
        retrying = AsyncRetrying(
            retry=retry_if_exception(_worth_waiting),
            wait=_wait,
            stop=self._hopeless,
            sleep=self._sleep,
            reraise=True,
        )
        try:
            async for attempt in retrying:
                number = attempt.retry_state.attempt_number
                with attempt:
                    replies = await self._attempt(model, batch, room, number)
        except EmptyReply:
            raise
        except TransientError as error:
            reason = redact(str(error)).rstrip(".")
            if (error.retry_after or 0) > LONGEST_RETRY_AFTER:
                reason += f"; it asks for a wait of {error.retry_after:,.0f} s"
        else:
            return replies
        raise Stopped(f"{model.name} keeps failing ({reason}). Resume when it is back.")

    async def _attempt(
        self, model: Model, batch: Sequence[Request], room: int | None, number: int
    ) -> list[Reply]:
        seconds = self._seconds_for(room, number)
        await self._spread_out()
        entered = await self.throttle.enter()
        start = time.monotonic()
        answered = throttled = False
        try:
            if self.stopping.is_set() or room_for(model, batch[0]) != room:
                raise Abandoned
            async with asyncio.timeout(seconds):
                replies = await model.run(batch)
            answered, self._last_reply = True, time.monotonic()
            if room is not None:
                even = (self._last_reply - start) / self.throttle.ceiling
                self._gap = min(self._gap or LONGEST_GAP, even / 2)
            return replies
        except TimeoutError:
            raise TransientError("no reply in time") from None
        except TransientError as error:
            throttled = error.throttled
            logger.info("%s, attempt %d: %s", model.name, number, redact(str(error)))
            raise
        finally:
            self.throttle.leave(entered, answered=answered, throttled=throttled)

    async def _spread_out(self) -> None:
        """Calls that start together end together, and then each waits for the others' CPU work.

        The gap is at most half of what the quickest call would allow, so it never sets the rate.
        """
        now = time.monotonic()
        wait = self._next_start - now
        self._next_start = max(now, self._next_start) + (self._gap or 0.0)
        if wait > _TIMER_RESOLUTION:
            await asyncio.sleep(wait)

    def _seconds_for(self, room: int | None, attempt: int) -> float | None:
        if room is None:
            return None
        if self._timeout is not None:
            return self._timeout
        # Later attempts get longer, so that a slow server is not mistaken for a dead one.
        return (TIMEOUT + TIMEOUT_PER_TOKEN * room) * min(attempt, FEWEST_ATTEMPTS)

    def _hopeless(self, state: RetryCallState) -> bool:
        error = _error(state)
        if state.attempt_number >= MOST_ATTEMPTS or (error.retry_after or 0) > LONGEST_RETRY_AFTER:
            return True
        silence = time.monotonic() - max(state.start_time, self._last_reply or state.start_time)
        patience = OUTAGE if self._last_reply is not None or error.throttled else NEVER_ANSWERED
        return state.attempt_number >= FEWEST_ATTEMPTS and silence > patience

    async def _sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.stopping.wait()


def room_for(model: Model, request: Request) -> int | None:
    """The most tokens in a reply. None for a model that runs here in batches and is never timed."""
    return None if model.batch_size > 1 else model.most_tokens(request)[1]


def _worth_waiting(error: BaseException) -> bool:
    return isinstance(error, TransientError) and not isinstance(error, EmptyReply)


def _error(state: RetryCallState) -> TransientError:
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, TransientError)
    return error


def _wait(state: RetryCallState) -> float:
    jitter = wait_random_exponential(multiplier=FIRST_WAIT, max=LONGEST_WAIT)(state)
    return (_error(state).retry_after or 0.0) + jitter
