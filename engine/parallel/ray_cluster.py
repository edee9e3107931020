"""The same workers on a Ray cluster that already exists. Nothing here ever starts one."""

import contextlib
import logging
import math
import socket
import threading
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from ...utils.errors import UserError, import_extra
from ...utils.user_code.files import imported_sources
from .calls import RETRIES, Responder, WorkerLost, run_job

JOIN_SECONDS = 20
CLIENT_JOIN_SECONDS = 90  # the head starts a process for each client, which is slow when it is busy


def check_reachable(address: str) -> None:
    """Refuse an address early.

    Ray would start a cluster of its own for some, and retry others for minutes.
    """
    if address == "auto":
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not parts.hostname or not parts.port:
            raise ValueError
        socket.create_connection((parts.hostname, parts.port), timeout=5).close()
    except ValueError:
        raise UserError(
            f"--ray takes a running cluster's HOST:PORT or ray://HOST:PORT, not '{address}'."
        ) from None
    except OSError as error:
        raise _unreachable(address, error) from None


def _unreachable(address: str, reason: object) -> UserError:
    first, *more = str(reason).strip().splitlines()  # the head's traceback ends with the cause
    return UserError(
        f"Cannot reach a Ray cluster at '{address}': {' '.join([first, *more[-1:]])}. "
        "HOST:PORT works on a machine that is a node of the cluster. From any other, give its "
        "client port as ray://HOST:10001, which needs `pip install ray[client]`."
    )


@contextlib.contextmanager
def joined(address: str) -> Iterator[Any]:
    """Yield the `ray` module, connected. A connection that the caller made is used and left."""
    ray = import_extra("ray", "ray")
    if ray.is_initialized():
        yield ray
        return
    check_reachable(address)
    if is_client := address.startswith("ray://"):
        import_extra("grpc", "ray", "ray[client]")
    outcome: list[object] = []

    def join() -> None:
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
            outcome.append(None)
        except Exception as error:
            outcome.append(f"{type(error).__name__}: {error}")

    thread = threading.Thread(target=join, daemon=True)  # `init` has no time limit of its own
    thread.start()
    thread.join(CLIENT_JOIN_SECONDS if is_client else JOIN_SECONDS)
    if outcome != [None]:
        raise _unreachable(address, outcome[0] if outcome else "no answer")
    try:
        yield ray
    finally:
        ray.shutdown()


def cluster_cpus(ray: Any) -> int:
    if not (cpus := int(ray.cluster_resources().get("CPU", 0))):
        raise UserError("The Ray cluster has no CPUs. Add a worker node to it.")
    return cpus


def gpu_share(ray: Any, device: str, workers: int) -> float:
    """Return the share of a GPU that each worker reserves.

    Ray hides the GPUs from one that reserves none.
    """
    if not device.startswith("cuda"):
        return 0.0
    if device not in ("cuda", "cuda:0"):
        raise UserError("Ray chooses each worker's GPU, so give --device cuda without a number.")
    if not (gpus := int(ray.cluster_resources().get("GPU", 0))):
        raise UserError("The Ray cluster has no GPUs. Add a node with one, or use --device cpu.")
    return math.floor(1000 / math.ceil(workers / gpus)) / 1000


class RayWorker:
    """A worker that is a Ray actor.

    Ray places it, restarts it elsewhere if it is lost, and retries its calls.
    """

    def __init__(self, ray: Any, gpus: float) -> None:
        self._ray = ray
        # Each actor takes a quarter of a CPU, so that the actors of a lost node fit on those that
        # remain.
        options = {"num_cpus": 0.25, "scheduling_strategy": "SPREAD", "max_task_retries": RETRIES}
        self._actor = (
            ray.remote(Responder)
            .options(max_restarts=-1, num_gpus=gpus, **options)
            .remote(imported_sources())
        )

    def send(self, message: bytes) -> None:
        self._reply = self._actor.handle.remote(message)

    def receive(self) -> bytes:
        try:
            return self._ray.get(self._reply)
        except self._ray.exceptions.RayError as error:
            raise WorkerLost(str(error)) from error

    def restart(self) -> None:
        """Do nothing, since Ray has already restarted the actor."""

    def close(self) -> None:
        self._ray.kill(self._actor)


def submit(ray: Any, message: bytes, gpus: float) -> Any:
    """Run one self-contained job as a Ray task."""
    task = ray.remote(run_job).options(
        max_retries=RETRIES, num_gpus=gpus, scheduling_strategy="SPREAD"
    )
    return task.remote(imported_sources(), message)
