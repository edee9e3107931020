"""Two workers against one, and what travels between them in a round.

python benchmarks/workers.py
"""

from concurrent.futures import Executor, ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median

from common import BARE, bare_run, benchmark, report, seconds_of

from pongbox import sweep
from pongbox.engine.parallel.worker_pool import worker_pool_for
from pongbox.training.epochs.trainer import Trainer, make_shards
from pongbox.training.planning.building import build
from pongbox.training.planning.resolving import resolve
from pongbox.utils.machine.resources import one_thread


def training_seconds(spec: str, frames: float, workers: int) -> float:
    return bare_run(spec, frames=frames, workers=workers).seconds


def speed_ups(spec: str, frames: float, pool: Executor) -> tuple[float, float]:
    """From a second worker, and from doing two separate runs at once: the most that it could be."""
    one, two = (training_seconds(spec, frames, workers) for workers in (1, 2))
    apart = max(pool.map(training_seconds, [spec] * 2, [frames] * 2, [1] * 2))
    return one / two, 2 * one / apart


def sweep_speed_up() -> float:
    def run(workers: int) -> None:
        settings = BARE | {"epochs": 50, "workers": workers, "out": f"sweep-{workers}"}
        sweep({"left.lr": [4e-3, 8e-3]}, seeds=2, **settings)

    return seconds_of(lambda: run(1)) / seconds_of(lambda: run(2))


def traffic(spec: str) -> str:
    """For one worker with one shard, per time that the learner is due."""
    scheme = build(resolve({"left": spec}))
    shards = make_shards(scheme.spec)
    with one_thread(), worker_pool_for(shards, 2, None) as workers:
        trainer, learnt = Trainer(scheme, workers), []
        plain = trainer.rounds["left"]._learn
        trainer.rounds["left"]._learn = lambda name: learnt.append(plain(name))
        for _ in range(2):  # the second is past compiling and warming up
            learnt.clear()
            workers.bytes_sent = workers.bytes_received = 0
            calls = workers.calls
            seconds = seconds_of(trainer.play_epoch)
    out, back = (size / len(learnt) / 1e3 for size in (workers.bytes_sent, workers.bytes_received))
    calls, milliseconds = (workers.calls - calls) / len(learnt), 1e3 * seconds / len(learnt)
    return f"{out:,.0f} kB out, {back:,.0f} kB back, {calls:.0f} calls, {milliseconds:.0f} ms"


def main() -> None:
    with benchmark("Workers"):
        with ProcessPoolExecutor(2, get_context("spawn")) as pool:
            for spec, frames in (("ac", 2e7), ("es", 2e8)):
                shared, apart = zip(*(speed_ups(spec, frames, pool) for _ in range(7)), strict=True)
                report(f"{spec}, two workers against one", f"{median(shared):.2f}x")
                report(f"{spec}, two separate runs at once", f"{median(apart):.2f}x")
        ratio = sweep_speed_up()
        report("a sweep of four runs, two workers against one", f"{ratio:.2f}x")
        for spec in ("ac", "ac:obs=pixels", "vpg", "ppo", "es", "ga", "dqn", "mfec", "two-memory"):
            report(spec, traffic(spec))


if __name__ == "__main__":
    main()
