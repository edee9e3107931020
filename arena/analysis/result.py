"""What `analyze` returns."""

from dataclasses import dataclass
from typing import Any

from ...players.store.loading import Entrant
from ...pong_env.rules import Rules
from ...utils.aids import aids_json
from ...utils.files.text_tables import ShownAsTables, TextTable, percent
from .blunders import MISTAKES, JudgedPoint
from .chances import NO_ESTIMATE


@dataclass(frozen=True, repr=False)
class Analysis(ShownAsTables):
    """The verdict on the first player or, for `RUN:epoch=all`, on its last epoch."""

    players: tuple[Entrant, Entrant]
    rules: Rules
    depth: int
    points: list[JudgedPoint]
    statistics: dict[str, Any]  # what `--json` gives
    epochs: list[dict[str, Any]]  # for `epoch=all`: the statistics of each, with its `epoch`

    @property
    def blunder_rate(self) -> float:
        """Blunders per flight of the ball."""
        return self.statistics["blunder_rate"]

    @property
    def mistakes(self) -> dict[str, int]:
        """How often it made each kind of blunder that it made, the usual one first."""
        counts = sorted(self.statistics["mistakes"].items(), key=lambda pair: -pair[1])
        return {name: count for name, count in counts if count}

    @property
    def answer(self) -> str:
        """Its usual mistake, and how it did."""
        stats, (own, other) = self.statistics, (player.label for player in self.players)
        result = f"It won {stats['win_rate']:.1%} of {stats['points']:,} points against {other}."
        for name, count in self.mistakes.items():
            share = f"{count:,} of its {stats['blunders']:,} blunders"
            return f"When {own} goes wrong, it most often {MISTAKES[name]}: {share}. {result}"
        return f"No blunder of {own} was found. {result}"

    @property
    def counts_in_words(self) -> str:
        stats = self.statistics
        low, high = stats["interval"]
        text = (
            f"It blundered in {self.blunder_rate:.1%} of flights, which are crossings of the ball "
            f"(95% interval {low:.1%} to {high:.1%}). "
        )
        if count := stats["unavoidable"]:
            text += (
                f"In {count:,} more, its frameskip or a sticky paddle left it no better choice. "
            )
        held, slipped = stats["wins_held"], stats["wins_thrown_away"]
        return text + (
            f"It saw a sure win through in {held:,} of its points, and let one slip in "
            f"{slipped:,} of its flights."
        )

    @property
    def summary(self) -> str:
        """The result in plain words."""
        meaning = "A blunder is a decision that gives up a sure win or walks into a sure loss."
        return f"{self.answer}\n{meaning} {self.counts_in_words}"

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
