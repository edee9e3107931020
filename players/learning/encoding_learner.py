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

    def stop_flipping(self) -> bool:
        had_flip, self.encoder = self.settings.symmetry, self.encoder.without_flip()
        self.pooling = self.encoder.pooling
        self.settings = self.settings.model_copy(update={"symmetry": False})
        return super().stop_flipping() or had_flip
