"""Gives concurrent requests their turns with the models, and re-ranks those that wait together."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from attrirank.inference.replies import Hit
from attrirank.inference.trained_run import TrainedRun
from attrirank.types import Passage

MOST_WAITING = 256
_BATCH_PASSAGES = 512  # enough to fill a GPU; a larger batch would only keep its first request waiting

Ranking = list[tuple[int, float]]
IsGone = Callable[[], Awaitable[bool]]
"""Says whether a client has hung up."""


@dataclass(eq=False)
class _Job:
    question: str
    passages: Sequence[Passage]
    is_gone: IsGone
    outcome: Ranking | Exception | None = None


class Scheduler:
    """Runs the models in one thread, in order of arrival. A request that finds them idle waits for no other."""

    def __init__(self, run: TrainedRun) -> None:
        self._run, self._thread = run, ThreadPoolExecutor(1)
        self._lock, self._waiting = asyncio.Lock(), 0
        self._jobs: deque[_Job] = deque()

    async def search(self, question: str, top: int, is_gone: IsGone) -> list[Hit]:
        """`TrainedRun.search`."""
        async with self._place(), self._lock:
            if await is_gone():
                raise ClientDisconnect
            return await self._in_thread(lambda: self._run.search(question, top))

    async def rerank(self, question: str, passages: Sequence[Passage], is_gone: IsGone) -> Ranking:
        """`TrainedRun.rerank_passages`. The request whose turn it is takes those behind it into its batch."""
        async with self._place():
            self._jobs.append(job := _Job(question, passages, is_gone))
            async with self._lock:
                while job.outcome is None:
                    await self._rank(await self._next_batch())
        if isinstance(job.outcome, Exception):
            raise job.outcome
        return job.outcome

    @asynccontextmanager
    async def _place(self) -> AsyncIterator[None]:
        if self._waiting >= MOST_WAITING:
            raise HTTPException(429, f"{MOST_WAITING} requests are waiting already. Try again.", {"Retry-After": "1"})
        self._waiting += 1
        try:
            yield
        finally:
            self._waiting -= 1

    async def _next_batch(self) -> list[_Job]:
        batch: list[_Job] = []
        room = _BATCH_PASSAGES
        while self._jobs and (not batch or len(self._jobs[0].passages) <= room):
            job = self._jobs.popleft()
            if await job.is_gone():  # a client that times out and tries again would otherwise double the work
                job.outcome = ClientDisconnect()
            else:
                batch.append(job)
                room -= len(job.passages)
        return batch

    async def _rank(self, batch: list[_Job]) -> None:
        pools = [(job.question, job.passages) for job in batch]
        try:
            rankings = await self._in_thread(lambda: self._run.rerank_many(pools)) if batch else []
        except Exception as error:
            if len(batch) == 1:
                batch[0].outcome = error
                return
            for job in batch:  # so that only the request that caused it fails
                await self._rank([job])
            return
        for job, ranking in zip(batch, rankings, strict=True):
            job.outcome = ranking

    async def _in_thread[T](self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(work))
