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
from ...utils.machine import cores
from ...utils.user_code import imported_sources
from . import ray_cluster
from .calls import RETRIES, request, result, run_job
from .processes import ONE_THREAD, exit_with

Outcomes = Iterator[tuple[int, Any]]


def _job(held: dict[str, Any], function: Callable[..., Any], args: tuple) -> Any:
    return function(*args)


def run_jobs(
    function: Callable[..., Any],
    jobs: Sequence[tuple],
    workers: int,
    ray_address: str | None,
    device: str = "cpu",
) -> Outcomes:
    """Yield each job's index and its result, or the exception that ended it, as they finish.

    `workers` is 0 for one per core. A job whose worker is lost is run again.
    """
    count = min(workers or cores(), len(jobs))
    if ray_address:
        yield from _on_ray(function, jobs, ray_address, workers or len(jobs), device)
    elif count > 1:
        yield from _on_processes(function, jobs, count)
    else:
        for index, args in enumerate(jobs):
            yield index, _outcome(lambda args=args: function(*args))


def _outcome(get: Callable[[], Any]) -> Any:
    try:
        return get()
    except Exception as error:
        return error


def _start_process(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    os.dup2(2, 1)  # a player that prints must not spoil --json
    exit_with(parent)


def _on_processes(function: Callable[..., Any], jobs: Sequence[tuple], count: int) -> Outcomes:
    """Run jobs in processes.

    A lost process breaks its whole executor, so each process has its own.
    """
    waiting, losses, running = list(range(len(jobs)))[::-1], Counter[int](), {}

    def new_executor() -> ProcessPoolExecutor:
        executor = ProcessPoolExecutor(
            1, initializer=_start_process, initargs=(os.getpid(),), env=ONE_THREAD
        )
        stack.callback(executor.shutdown, kill_workers=True)
        return executor

    with contextlib.ExitStack() as stack:
        idle = [new_executor() for _ in range(count)]
        while waiting or running:
            while waiting and idle:
                index, executor = waiting.pop(), idle.pop()
                message = request(_job, function, jobs[index])
                running[executor.submit(run_job, imported_sources(), message)] = index, executor
            done = wait(running, return_when=FIRST_COMPLETED).done.pop()
            index, executor = running.pop(done)
            lost = isinstance(done.exception(), BrokenProcessPool)
            idle.append(new_executor() if lost else executor)
            losses[index] += lost
            if not lost:
                yield index, _outcome(lambda done=done: result(done.result())[0])
            elif losses[index] <= RETRIES:
                waiting.append(index)
            else:
                yield (
                    index,
                    RunFailed(f"its worker was lost {losses[index]} times. Is memory running out?"),
                )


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
