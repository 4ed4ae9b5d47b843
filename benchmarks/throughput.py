"""How close the gateway comes to the ideal rate, and how it grows with the number of requests.

The calls go through the real SDKs and the SQLite log to the tests' loopback server, which runs in
a thread of this process.
"""

import argparse
import asyncio
import resource
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ringtrue.core.calls import Generate, Prompt, Reply
from ringtrue.core.ledger import CallLog
from ringtrue.core.model import Model
from ringtrue.providers.budget import Limits
from ringtrue.providers.gateway import Gateway
from ringtrue.providers.specs import resolve
from ringtrue.storage.log.database import Database
from ringtrue.storage.log.run import RunLog
from ringtrue.storage.table import Table
from tests.loopback import Answer, Loopback

CALLS, LATENCY, CONCURRENCY = 2000, 0.5, 64
SYSTEM = "Is this review positive or negative? " * 20
ANSWER = Answer("positive", {"positive": -0.1} | {f"token {i}": -5.0 - i for i in range(19)})


class Instant(Model):
    async def generate(self, request: Generate) -> Reply:
        return Reply("positive", tokens_in=150, tokens_out=1)


@contextmanager
def fresh_log() -> Iterator[CallLog]:
    with tempfile.TemporaryDirectory() as folder, Database(Path(folder, "log"), create=True) as db:
        log = RunLog(db, "benchmark")
        log.create("benchmark", {}, {}, Table({"text": []}))
        yield log.calls


async def measure(model: Model, count: int) -> tuple[float, float]:
    """Seconds on the clock, and of this thread's CPU, with every call reserved and logged."""
    logprobs = "top_logprobs" in model.abilities
    requests = [
        Generate(Prompt(f"row {i}", SYSTEM), 8, top_logprobs=logprobs) for i in range(count)
    ]
    await model.open()
    with fresh_log() as log:
        gateway = Gateway(log, Limits(max_calls=count), concurrency=CONCURRENCY)
        start, cpu = time.perf_counter(), time.thread_time()
        await gateway.call(model, requests, "benchmark")
        spent = time.perf_counter() - start, time.thread_time() - cpu
        assert log.spend().calls == count
    await model.close()
    return spent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sources", nargs="+", default=["openai", "anthropic"])
    parser.add_argument("--scale", nargs="+", type=int, help="time these many instant calls")
    arguments = parser.parse_args()
    for count in arguments.scale or ():
        _, cpu = asyncio.run(measure(Instant(), count))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{count:,} calls: {1e3 * cpu / count:.2f} ms of CPU each, peak {peak:,.0f} MB")
    for source in () if arguments.scale else arguments.sources:
        with Loopback(source, lambda seen: ANSWER, latency=LATENCY) as server:
            model = resolve(f"{source}:any", base_url=server.url)
            seconds, cpu = asyncio.run(measure(model, CALLS))
        share = CALLS * LATENCY / CONCURRENCY / seconds
        print(
            f"{source}: {seconds:.1f} s, {share:.1%} of ideal, {1e3 * cpu / CALLS:.1f} ms CPU each"
        )


if __name__ == "__main__":
    main()
