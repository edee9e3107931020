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
def seeded_globals(seed: int) -> Iterator[None]:
    """Seed the global generators for a user's code, and put them back afterwards."""
    import torch

    with contextlib.ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        random.seed(seed)
        np.random.seed(seed % 2**32)
        torch.default_generator.manual_seed(seed)
        yield
