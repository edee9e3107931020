"""Running torch on a GPU with results that repeat."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from ..errors import UserError
from ..lazy import torch


def check_device(device: str) -> None:
    if device == "cpu":
        return
    kind, _, index = device.partition(":")
    present = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": torch.mps.is_available()}
    if int(index or 0) >= present[kind]:
        raise UserError(f"torch finds no '{device}' device on this machine. Use --device cpu.")
    if kind == "cuda":
        torch.cuda.init()  # start CUDA now, so that its generator is seeded from the first draw on


@contextlib.contextmanager
def repeatable(device: str, cudnn: bool = True) -> Iterator[None]:
    """Have CUDA choose the same kernels every time, at full precision, and put that back after."""
    if not device.startswith("cuda"):
        yield
        return
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # read when cuBLAS is first used
    with contextlib.ExitStack() as stack:
        stack.callback(torch.set_deterministic_debug_mode, torch.get_deterministic_debug_mode())
        # A layer that has no repeatable kernel, such as adaptive pooling, trains with a warning.
        torch.set_deterministic_debug_mode("warn")
        backend = torch.backends.cudnn
        for name, value in (("enabled", cudnn), ("benchmark", False), ("deterministic", True)):
            stack.callback(setattr, backend, name, getattr(backend, name))
            setattr(backend, name, value)
        _switch_off_tf32(stack)
        yield


def _switch_off_tf32(stack: contextlib.ExitStack) -> None:
    """torch has older and newer switches for TF32, and refuses to run if they disagree."""
    backends: Any = torch.backends
    cudnn = backends.cudnn
    newer = backends.cuda.matmul, cudnn.conv, cudnn.rnn
    for owner in (*newer, backends.mkldnn.matmul):
        stack.callback(setattr, owner, "fp32_precision", owner.fp32_precision)
    # Reading an older switch fails once the user has set a newer one. It then has its first value.
    precision, allowed = "highest", True
    with contextlib.suppress(RuntimeError):
        precision = torch.get_float32_matmul_precision()
    with contextlib.suppress(RuntimeError):
        allowed = cudnn.allow_tf32
    stack.callback(torch.set_float32_matmul_precision, precision)
    stack.callback(setattr, cudnn, "allow_tf32", allowed)
    torch.set_float32_matmul_precision("highest")
    cudnn.allow_tf32 = False
    for owner in newer:
        owner.fp32_precision = "ieee"
