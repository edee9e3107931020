"""Running a function on every shard, wherever each one lives.

A worker keeps its shards between calls, so that only policies and results travel. To survive its
loss, the pool keeps a copy of them and the calls made since: shards are deterministic, so replaying
those calls on the copy gives exactly what was lost.
"""

import contextlib
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import cloudpickle

from ...utils.errors import RunFailed
from ...utils.machine.jit import CompileClock, compile_clock
from ...utils.machine.resources import cores
from ..shard import Shard
from . import ray_cluster
from .calls import RETRIES, Worker, WorkerLost, import_players, request, result
from .local_workers import LocalWorker

Result = TypeVar("Result")
ShardSets = Sequence[list[Shard]]  # the shards of a set play at the same time
JOURNAL_BYTES, JOURNAL_SECONDS = 64e6, 20.0


def _load(held: dict[str, Any], shards: bytes, number: int) -> None:
    import_players()
    held.update(shards=pickle.loads(shards), number=number)


def _call(
    held: dict[str, Any], number: int, function: Callable[..., Any], args: tuple, only: range | None
) -> list:
    # the worker was restarted since the last call, or was given this call twice
    if held.get("number") != number:
        raise WorkerLost
    held["number"] += 1
    return [function(shard, *args) for shard in _among(held["shards"], only)]


def _among(shards: list[Shard], only: range | None) -> list[Shard]:
    return [shard for shard in shards if only is None or shard.index in only]


def _copy(held: dict[str, Any], number: int) -> bytes:
    if held.get("number") != number:
        raise WorkerLost
    return cloudpickle.dumps(held["shards"])


def shares(count: int, parts: int) -> list[range]:
    """Cut `range(count)` into `parts` nearly equal pieces."""
    return [range(count * i // parts, count * (i + 1) // parts) for i in range(parts)]


class WorkerPool:
    def __init__(
        self, sets: ShardSets, workers: Sequence[Worker], join_in: bool, clock: CompileClock
    ) -> None:
        """Each set is spread over the workers. With `join_in`, this process is the first."""
        groups: list[list[Shard]] = [[] for _ in range(len(workers) + join_in)]
        for shards in sets:
            for group, share in zip(groups, shares(len(shards), len(groups)), strict=True):
                group += [shards[i] for i in share]
        self.local = groups.pop(0) if join_in else []
        self.workers, self.clock = workers, clock
        self.retries = self.bytes_sent = self.bytes_received = 0
        self._copies = [cloudpickle.dumps(group) for group in groups]
        self.calls = 0
        self._start_journal()
        self._waited = 0.0
        self._is_loaded = False

    def _load_workers(self) -> None:
        """Send the workers their shards.

        This waits for the first call, since a new worker is busy importing.
        """
        messages, self._is_loaded = [request(_load, copy, 0) for copy in self._copies], True
        for worker, message in zip(self.workers, messages, strict=True):
            worker.send(message)
        started = time.perf_counter()
        for index, message in enumerate(messages):
            self._collect(index, message)
        self._waited += time.perf_counter() - started

    @property
    def compile_seconds(self) -> float:
        """Time lost to compiling, here or while waiting for a worker that was."""
        return self.clock.seconds + self._waited

    def on_shards(
        self, function: Callable[..., Result], *args: Any, only: range | None = None
    ) -> list[Result]:
        """Call `function(shard, *args)` for all shards, or `only` these.

        The results of a set are in order.
        """
        if not self.workers:
            return [function(shard, *args) for shard in _among(self.local, only)]
        if not self._is_loaded:
            self._load_workers()
        message, before = request(_call, self.calls, function, args, only), self.clock.seconds
        for worker in self.workers:
            worker.send(message)
        results = [function(shard, *args) for shard in _among(self.local, only)]
        replies = [self._collect(index, message) for index in range(len(self.workers))]
        self._waited += max(max(late for _, late in replies) - (self.clock.seconds - before), 0)
        self.bytes_sent += len(message) * len(self.workers)
        self.calls += 1
        self._journal.append(message)
        self._journal_bytes += len(message)
        if self._journal_bytes > JOURNAL_BYTES or time.monotonic() > self._journal_deadline:
            self._refresh_copies()
        return results + [value for values, _ in replies for value in values]

    def _start_journal(self) -> None:
        self._journal: list[bytes] = []
        self._journal_bytes, self._journal_deadline = 0, time.monotonic() + JOURNAL_SECONDS

    def _refresh_copies(self) -> None:
        message = request(_copy, self.calls)
        for worker in self.workers:
            worker.send(message)
        self._copies = [self._collect(index, message)[0] for index in range(len(self.workers))]
        self._start_journal()

    def _collect(self, index: int, message: bytes) -> tuple[Any, float]:
        """Return the reply to `message`, which has been sent.

        A lost worker is rebuilt and asked again.
        """
        worker, lost = self.workers[index], None
        for attempt in range(RETRIES + 1):
            try:
                if attempt:
                    self.retries += 1
                    worker.restart()
                    load = request(_load, self._copies[index], self.calls - len(self._journal))
                    for past in (load, *self._journal):
                        worker.send(past)
                        result(worker.receive())
                    worker.send(message)
                reply = worker.receive()
                self.bytes_received += len(reply)
                return result(reply)
            except WorkerLost as error:
                lost = error
        raise RunFailed(
            f"A worker was lost {RETRIES + 1} times in a row. It may be running out of memory, "
            f"or lack a package that a player needs. {lost}"
        )


@contextlib.contextmanager
def head_start(count: int, ray_address: str | None) -> Iterator[list[Worker]]:
    """Start a worker that is likely to be wanted, so that it imports while the run is planned."""
    if ray_address or (count or cores()) < 2:
        yield []
    else:
        with contextlib.closing(LocalWorker(count <= cores(), trains=True)) as worker:
            yield [worker]


@contextlib.contextmanager
def worker_pool_for(
    sets: ShardSets,
    count: int,
    ray_address: str | None,
    started: Sequence[Worker] = (),
    device: str = "cpu",
) -> Iterator[WorkerPool]:
    """Start `count` workers, or one per core if that is 0.

    Without Ray, this process is the first.
    """
    with contextlib.ExitStack() as stack:
        workers: list[Worker] = []
        most = max(map(len, sets))
        if ray_address:
            ray = stack.enter_context(ray_cluster.joined(ray_address))
            cpus = ray_cluster.cluster_cpus(ray)
            count = min(count or cpus, most, 4 * cpus)
            gpus = ray_cluster.gpu_share(ray, device, count)
            workers += [ray_cluster.RayWorker(ray, gpus) for _ in range(count)]
        else:
            count = min(count or cores(), most)
            workers += started[: count - 1]
            workers += [
                LocalWorker(count <= cores(), trains=True) for _ in range(count - 1 - len(workers))
            ]
            for spare in started[count - 1 :]:
                spare.close()
        for worker in workers:
            stack.callback(worker.close)
        yield WorkerPool(sets, workers, not ray_address, stack.enter_context(compile_clock()))
