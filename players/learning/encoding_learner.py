"""The base of the built-in learners whose observations go through the input encoding."""

from ..core.learner import Learner
from ..inputs.encoder import Encoder
from ..inputs.pooling import Pooling
from .fields import AlgorithmSettings


class EncodingLearner(Learner):
    """`build` makes its `encoder`, and its `pooling` if it has any."""

    settings: AlgorithmSettings
    encoder: Encoder
    pooling: Pooling | None
    rebuilt = ("encoder",)

    @property
    def has_sign(self) -> bool:
        """Whether it flips its observations, and is told when it has."""
        return self.settings.symmetry and self._flip == "told"

    @property
    def is_symmetric(self) -> bool:
        return self.is_built_in() and self.settings.symmetry and self._flip == "untold"
