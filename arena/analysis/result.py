"""What `analyze` returns."""

from dataclasses import dataclass
from typing import Any

from ...players.store.loading import Entrant
from ...pong_env.rules import Rules
from ...utils.aids import aids_json
from ...utils.files.text_tables import ShownAsTables, TextTable, percent
from .blunders import JudgedPoint
from .chances import NO_ESTIMATE


@dataclass(frozen=True, repr=False)
class Analysis(ShownAsTables):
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

    @property
    def summary(self) -> str:
        """The result in plain words."""
        stats, (own, other) = self.statistics, (player.label for player in self.players)
        low, high = stats["interval"]
        return (
            f"{own} won {stats['win_rate']:.1%} of {stats['points']:,} points against {other}.\n"
            f"It blundered in {self.blunder_rate:.1%} of flights (95% interval {low:.1%} to "
            f"{high:.1%}). A flight is one crossing of the ball. A blunder is a move that gives up "
            "a sure win or walks into a sure loss.\n"
            f"It saw a sure win through in {stats['wins_held']:,} points. It let one slip "
            f"{stats['wins_thrown_away']:,} times, which can happen several times in one point."
        )

    @property
    def estimate_table(self) -> TextTable:
        """What the estimates say, and how they compare with what happened."""
        if not (estimates := self.statistics["estimates"]):
            return TextTable(NO_ESTIMATE, [], [])
        low, high = estimates["interval"]
        caption = (
            "An estimate, and no proof: in an average point its moves gave away "
            f"{100 * estimates['given_away_per_point']:.0f} percentage points of its chance of "
            f"winning (95% interval {100 * low:.0f} to {100 * high:.0f}). The chances assume that "
            "both sides play well from then on. Here they are beside what happened:"
        )
        rows = [
            [
                f"{row['from']:.0%} to {row['to']:.0%}",
                f"{row['flights']:,}",
                percent(row["estimated"], 0),
                percent(row["won"], 0),
            ]
            for row in estimates["calibration"]
        ]
        return TextTable(caption, ["chance at a flight's start", "flights", "mean", "it won"], rows)

    def tables(self) -> list[TextTable]:
        kinds = ["flights", "sure wins given up", "sure losses walked into", "blunders per flight"]

        def table(caption: str, key: str, title: str, rows: list[dict[str, Any]]) -> TextTable:
            cells = [
                [
                    *(str(row[name]) for name in (key, "flights", "attack", "defence")),
                    percent(row["blunder_rate"]),
                ]
                for row in rows
                if row["flights"]
            ]
            return TextTable(caption, [title, *kinds], cells)

        tables = [
            table(self.summary, "returns", "returns so far", self.statistics["by_rally_length"])
        ]
        tables += [table("Over training:", "epoch", "epoch", self.epochs)] * bool(self.epochs)
        return [*tables, self.estimate_table]

    def as_json(self) -> dict[str, Any]:
        about = {"depth": self.depth, "rules": self.rules.model_dump()}
        about |= aids_json({"first": self.players[0].aids, "second": self.players[1].aids})
        return self.statistics | about | ({"epochs": self.epochs} if self.epochs else {})
