"""Independent jobs, such as a sweep's runs or a tournament's matches, spread over workers."""

import contextlib
import os
import signal
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor

from ...utils.errors import RunFailed
from ...utils.machine.processes import ONE_THREAD, exit_with
from ...utils.machine.resources import cores
from ...utils.user_code.files import imported_sources
from . import ray_cluster
from .calls import RETRIES, request, result, run_job

Outcomes = Iterator[tuple[int, Any]]


def _job(held: dict[str, Any], function: Callable[..., Any], args: tuple) -> Any:
    return function(*args)


class JobPool:
    """Workers for several batches of jobs. A process that has been started serves them all."""

    def __init__(self, workers: int, ray_address: str | None, device: str = "cpu") -> None:
        """`workers` is 0 for one per core."""
        self.workers, self.ray_address, self.device = workers, ray_address, device
        self._stack, self._idle = contextlib.ExitStack(), list[ProcessPoolExecutor]()

    def __enter__(self) -> "JobPool":
        if self.ray_address:
            self._stack.enter_context(ray_cluster.joined(self.ray_address))
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def run(self, function: Callable[..., Any], jobs: Sequence[tuple]) -> Outcomes:
        """Yield each job's index and its result, or the exception that ended it, as they finish.

        A job whose worker is lost is run again.
        """
        count = min(self.workers or cores(), len(jobs))
        if self.ray_address and jobs:
            yield from _on_ray(
                function, jobs, self.ray_address, self.workers or len(jobs), self.device
            )
        elif count > 1 or self._idle:
            self._idle += [self._new_executor() for _ in range(count - len(self._idle))]
            yield from self._on_processes(function, jobs)
        else:
            for index, args in enumerate(jobs):
                yield index, _outcome(lambda args=args: function(*args))

    def _new_executor(self) -> ProcessPoolExecutor:
        """Start a process. A lost one breaks its whole executor, so each has its own."""
        executor = ProcessPoolExecutor(
            1, initializer=_start_process, initargs=(os.getpid(),), env=ONE_THREAD
        )
        self._stack.callback(executor.shutdown, kill_workers=True)
        return executor

    def _on_processes(self, function: Callable[..., Any], jobs: Sequence[tuple]) -> Outcomes:
        waiting, losses, running = list(range(len(jobs)))[::-1], Counter[int](), {}
        while waiting or running:
            while waiting and self._idle:
                index, executor = waiting.pop(), self._idle.pop()
                message = request(_job, function, jobs[index])
                running[executor.submit(run_job, imported_sources(), message)] = index, executor
            done = wait(running, return_when=FIRST_COMPLETED).done.pop()
            index, executor = running.pop(done)
            lost = isinstance(done.exception(), BrokenProcessPool)
            self._idle.append(self._new_executor() if lost else executor)
            losses[index] += lost
            if not lost:
                yield index, _outcome(lambda done=done: result(done.result())[0])
            elif losses[index] <= RETRIES:
                waiting.append(index)
            else:
                reason = f"its worker was lost {losses[index]} times. Is memory running out?"
                yield index, RunFailed(reason)


def run_jobs(
    function: Callable[..., Any], jobs: Sequence[tuple], workers: int, ray_address: str | None
) -> Outcomes:
    """Run one batch of jobs, as `JobPool.run` does."""
    with JobPool(workers, ray_address) as pool:
        yield from pool.run(function, jobs)


def _outcome(get: Callable[[], Any]) -> Any:
    try:
        return get()
    except Exception as error:
        return error


def _start_process(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    os.dup2(2, 1)  # a player that prints must not spoil --json
    exit_with(parent)


def _on_ray(
    function: Callable[..., Any], jobs: Sequence[tuple], address: str, at_once: int, device: str
) -> Outcomes:
    with ray_cluster.joined(address) as ray:
        at_once = min(at_once, 2 * ray_cluster.cluster_cpus(ray))
        gpus = ray_cluster.gpu_share(ray, device, at_once)
        waiting, running = list(enumerate(jobs))[::-1], {}
        while waiting or running:
            while waiting and len(running) < at_once:
                index, args = waiting.pop()
                running[ray_cluster.submit(ray, request(_job, function, args), gpus)] = index
            (done,), _ = ray.wait(list(running))
            yield running.pop(done), _outcome(lambda done=done: result(ray.get(done))[0])
