"""What pongbox finds out about a variant by playing it. The defaults are the standard game's."""

from typing import NamedTuple


class VariantInputs(NamedTuple):
    """The numbers that a variant adds to a state observation."""

    source: str  # the name of the class whose `inputs` gives them
    # The factor of each in an observation that is flipped. Only older saves have any but 1.
    signs: tuple[float, ...]


class Traits(NamedTuple):
    inputs: VariantInputs | None = None
    shapes: int = 0
    own_state: str | None = None  # something that it depends on and an observation does not hold

    @property
    def input_count(self) -> int:
        return len(self.inputs.signs) if self.inputs else 0

    def supplies(self, inputs: VariantInputs) -> bool:
        """Return whether the game has the inputs that a player learnt with."""
        source = self.inputs and self.inputs.source
        return (source, self.input_count) == (inputs.source, len(inputs.signs))
