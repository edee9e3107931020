"""What `analyze` returns."""

from dataclasses import dataclass
from typing import Any

from ...engine.matches import foresight_json
from ...players.store.loading import Entrant
from ...pong_env.rules import Rules
from .blunders import JudgedPoint


@dataclass(frozen=True)
class Analysis:
    """The verdict on the first player or, for `RUN:epoch=all`, on its last epoch."""

    players: tuple[Entrant, Entrant]
    rules: Rules
    depth: int
    points: list[JudgedPoint]
    statistics: dict[str, Any]
    epochs: list[dict[str, Any]]  # for `epoch=all`: the statistics of each, with its `epoch`

    @property
    def blunder_rate(self) -> float:
        """Blunders per flight of the ball."""
        return self.statistics["blunder_rate"]

    def as_json(self) -> dict[str, Any]:
        about = {"depth": self.depth, "rules": self.rules.model_dump()}
        named = zip(("first", "second"), self.players, strict=True)
        about |= foresight_json([name for name, entrant in named if entrant.has_foresight])
        return self.statistics | about | ({"epochs": self.epochs} if self.epochs else {})
