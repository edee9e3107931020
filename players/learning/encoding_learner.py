"""The base of the built-in learners whose observations go through the input encoding."""

from ...pong_env.rules import Rules
from ..core.learner import Learner
from ..inputs.encoder import Encoder
from ..inputs.pooling import BANDS_WITH_SHAPES, Pooling
from .fields import AlgorithmSettings


class EncodingLearner(Learner):
    """`build` makes its `encoder`, and its `pooling` if it has any."""

    settings: AlgorithmSettings
    encoder: Encoder
    pooling: Pooling | None
    rebuilt = ("encoder",)

    def build_for(self, rules: Rules) -> None:
        super().build_for(rules)
        if rules.traits.shapes:
            pooled = (name for name in ("bands", "key_bands") if getattr(self.settings, name, 0))
            self.adopt_defaults(dict.fromkeys(pooled, BANDS_WITH_SHAPES))

    @property
    def has_sign(self) -> bool:
        """Whether it flips its observations, and is told when it has."""
        return self.settings.symmetry and self._flip == "told"

    @property
    def is_symmetric(self) -> bool:
        return self.is_built_in() and self.settings.symmetry and self._flip == "untold"
