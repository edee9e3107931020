"""Random streams keyed by a seed and a purpose."""

import contextlib
import functools
import hashlib
import random
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np


def derive(seed: int, *purpose: object) -> int:
    """Return a 63-bit seed that is independent of those derived for any other purpose."""
    digest = hashlib.blake2b(repr((int(seed), *purpose)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1


@functools.cache
def _has_mps() -> bool:
    return sys.modules["torch"].backends.mps.is_available()


class _MpsGenerator:
    """The generator of Apple's GPU, which torch offers only through functions."""

    def __init__(self, mps: Any) -> None:
        self.get_state, self.set_state = mps.get_rng_state, mps.set_rng_state
        self.manual_seed = mps.manual_seed


@contextlib.contextmanager
def seeded_torch(seed: int) -> Iterator[None]:
    """Seed torch's global generators, one for each device in use, and put them back afterwards."""
    import torch

    # CUDA has no generators until it has been started.
    generators = [torch.default_generator, *torch.cuda.default_generators]
    generators += [_MpsGenerator(torch.mps)] if _has_mps() else []
    before = [generator.get_state() for generator in generators]
    for generator in generators:
        generator.manual_seed(seed)
    try:
        yield
    finally:
        for generator, state in zip(generators, before, strict=True):
            generator.set_state(state)


def seed_globals(seed: int) -> None:
    """Seed the global generators of Python, numpy and, if it is loaded, torch on the CPU."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)


@contextlib.contextmanager
def seeded_globals(seed: int, with_torch: bool = True) -> Iterator[None]:
    """Seed the global generators of Python, numpy and torch, which a user's code may draw from.

    Without `with_torch`, torch is not imported for this, and is seeded only if it is loaded.
    """
    with contextlib.ExitStack() as stack:
        if with_torch or "torch" in sys.modules:
            stack.enter_context(seeded_torch(seed))
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        seed_globals(seed)
        yield
