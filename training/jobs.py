"""Independent jobs, such as a sweep's runs or a tournament's matches, spread over workers."""

import contextlib
import queue
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

from ..utils.errors import RunFailed
from ..utils.machine import cores
from . import ray_cluster
from .workers import RETRIES, LocalWorker, WorkerLost, request, result

Outcomes = Iterator[tuple[int, Any]]


def _job(held: dict[str, Any], function: Callable[..., Any], args: tuple) -> Any:
    return function(*args)


def run_jobs(
    function: Callable[..., Any], jobs: Sequence[tuple], workers: int, ray_address: str | None
) -> Outcomes:
    """Yield each job's index and its result, or the exception that ended it, as they finish.

    `workers` is 0 for one per core. A job whose worker is lost is run again.
    """
    count = min(workers or cores(), len(jobs))
    if ray_address:
        yield from _on_ray(function, jobs, ray_address, workers or len(jobs))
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


def _on_processes(function: Callable[..., Any], jobs: Sequence[tuple], count: int) -> Outcomes:
    idle: queue.SimpleQueue[LocalWorker] = queue.SimpleQueue()
    stopping = False

    def run(args: tuple) -> Any:
        message, worker = request(_job, function, args), idle.get()
        try:
            for _ in range(RETRIES + 1):
                worker.send(message)
                with contextlib.suppress(WorkerLost):
                    return result(worker.receive())[0]
                if stopping:
                    break
                worker.restart()
            raise RunFailed(f"its worker was lost {RETRIES + 1} times. Is memory running out?")
        finally:
            idle.put(worker)

    workers, pool = [LocalWorker() for _ in range(count)], ThreadPoolExecutor(count)
    try:
        for worker in workers:
            idle.put(worker)
        futures = {pool.submit(run, args): index for index, args in enumerate(jobs)}
        for future in as_completed(futures):
            yield futures[future], _outcome(future.result)
    finally:
        stopping = True
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.close()


def _on_ray(
    function: Callable[..., Any], jobs: Sequence[tuple], address: str, at_once: int
) -> Outcomes:
    with ray_cluster.joined(address) as ray:
        at_once = min(at_once, 2 * ray_cluster.cluster_cpus(ray))
        waiting, running = list(enumerate(jobs))[::-1], {}
        while waiting or running:
            while waiting and len(running) < at_once:
                index, args = waiting.pop()
                running[ray_cluster.submit(ray, request(_job, function, args))] = index
            (done,), _ = ray.wait(list(running))
            yield running.pop(done), _outcome(lambda done=done: result(ray.get(done))[0])
