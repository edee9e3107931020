"""Random streams keyed by a seed and a purpose."""

import contextlib
import hashlib
import random
from collections.abc import Iterator

import numpy as np


def derive(seed: int, *purpose: object) -> int:
    """A 63-bit seed that is independent of those derived for any other purpose."""
    digest = hashlib.blake2b(repr((int(seed), *purpose)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1


@contextlib.contextmanager
def seeded_torch(seed: int) -> Iterator[None]:
    """Seed torch's global generators, one for each device in use, and put them back afterwards."""
    import torch

    generators = [torch.default_generator, *torch.cuda.default_generators]  # none until it starts
    before = [generator.get_state() for generator in generators]
    for generator in generators:
        generator.manual_seed(seed)
    try:
        yield
    finally:
        for generator, state in zip(generators, before, strict=True):
            generator.set_state(state)


@contextlib.contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """The same for Python's and numpy's too, which a user's code may draw from."""
    with seeded_torch(seed), contextlib.ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        random.seed(seed)
        np.random.seed(seed % 2**32)
        yield
