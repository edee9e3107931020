"""Running torch on a GPU with results that repeat."""

import contextlib
import os
from collections.abc import Iterator

import torch

from .errors import UserError


def check_device(device: str) -> None:
    kind, _, index = device.partition(":")
    present = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": torch.mps.is_available()}
    if int(index or 0) >= present[kind]:
        raise UserError(f"torch finds no '{device}' device on this machine. Use --device cpu.")
    if kind == "cuda":
        torch.cuda.init()  # so that its generator is seeded from the first draw on


@contextlib.contextmanager
def repeatable(device: str, cudnn: bool = True) -> Iterator[None]:
    """Have CUDA choose the same kernels every time, at full precision, and put that back after."""
    if not device.startswith("cuda"):
        yield
        return
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # read when cuBLAS is first used
    mode = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("error")
    try:
        with torch.backends.cudnn.flags(
            enabled=cudnn, benchmark=False, deterministic=True, allow_tf32=False
        ):
            yield
    finally:
        torch.set_deterministic_debug_mode(mode)
