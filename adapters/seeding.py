"""Making the games follow an environment's `np_random`, as Gymnasium's own environments do."""

from typing import Any

import numpy as np


def game_seed(sequence: Any) -> int:
    """Return a court's seed, given a numpy SeedSequence."""
    return int(sequence.generate_state(1, np.uint64)[0])


class GeneratorWatch:
    """The games have streams of their own, which start anew when the generator has been touched."""

    def __init__(self) -> None:
        self._left_at: str | None = None

    def new_seed(self, generator: np.random.Generator, seeded: bool = False) -> int | None:
        """Return a seed for the games at a reset.

        It is None if nobody has touched the generator since the last reset.
        """
        bits: Any = generator.bit_generator
        seed = None
        if seeded or repr(bits.state) != self._left_at:
            is_unused = bits.seed_seq and repr(type(bits)(bits.seed_seq).state) == repr(bits.state)
            seed = game_seed(bits.seed_seq) if is_unused else int(generator.integers(2**63))
        bits.random_raw()
        self._left_at = repr(bits.state)
        return seed
