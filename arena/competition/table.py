"""The results of a round robin, and the ratings that follow from them."""

import html
import itertools
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...pong_env.rules import Rules
from ...utils.aids import Aids, aids_json, in_words
from ...utils.files.csv_file import write_csv
from ...utils.files.text_tables import ShownAsTables, TextTable
from ...utils.statistics.intervals import wilson
from ...utils.statistics.nash import nash_weights
from ...utils.statistics.ratings import cycling, elo

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Tournament(ShownAsTables):
    """The results of a round robin.

    Tables are [players, players], from the view of the row's player.
    """

    names: list[str]  # the players, in the order of the tables' rows
    wins: np.ndarray  # the points that each row won against each column
    points: int  # how many points each pair played
    rules: Rules
    anchor: int | None = None
    aids: dict[str, Aids] = field(default_factory=dict)  # by name
    originals: tuple[int, ...] = ()  # for each player, the first one of which it is an exact copy
    labels: dict[str, str] = field(default_factory=dict)  # the users' own, by name
    failed: dict[str, str] = field(default_factory=dict)  # why each entry was left out, by name
    caveats: dict[str, str] = field(default_factory=dict)  # what is said beside a name
    parts: dict[str, str] = field(default_factory=dict)  # the entry that each other file belongs to
    printed: dict[str, list[str]] = field(default_factory=dict)  # each entry's first few lines

    @property
    def draws(self) -> np.ndarray:
        return (self.points - self.wins - self.wins.T) * (1 - np.eye(len(self.names), dtype=int))

    @property
    def scores(self) -> np.ndarray:
        """Wins, and half of the draws. Copies of one player are even, whatever their luck."""
        originals = np.array(self.originals or range(len(self.names)))
        are_copies = (originals[:, None] == originals) & ~np.eye(len(originals), dtype=bool)
        return np.where(are_copies, self.points / 2, self.wins + self.draws / 2)

    def among(self, names: list[str]) -> "Tournament":
        rows = [self.names.index(name) for name in names]
        return Tournament(names, self.wins[np.ix_(rows, rows)], self.points, self.rules)

    @property
    def win_rates(self) -> np.ndarray:
        """Each row's win rate against each column, with NaN on the diagonal."""
        return np.where(np.eye(len(self.names)), np.nan, self.wins / self.points)

    @cached_property
    def ratings(self) -> dict[str, float]:
        """Each player's Elo rating, by name."""
        return self._named(elo(self.scores, self.anchor))

    @cached_property
    def nash_weights(self) -> dict[str, float]:
        """Each player's weight in the maximum-entropy equilibrium, by name."""
        return self._named(nash_weights(self._payoff))

    @property
    def nash_averages(self) -> dict[str, float]:
        """Wins less losses per point against the equilibrium: 0 for the best, else below."""
        return self._named(self._payoff @ list(self.nash_weights.values()))

    @property
    def cycling(self) -> float:
        """The share of the table that no ranking explains: from 0, to 1 for rock-paper-scissors."""
        return cycling(self.scores).share

    @property
    def _payoff(self) -> np.ndarray:
        return (self.scores - self.scores.T) / self.points

    def _named(self, values: np.ndarray) -> dict[str, float]:
        return dict(zip(self.names, (values.round(9) + 0.0).tolist(), strict=True))

    @property
    def ranking(self) -> list[str]:
        """The names, best first."""
        return sorted(self.names, key=lambda name: -self.ratings[name])

    def title(self, name: str) -> str:
        label = self.labels.get(name, name)
        title = name if label.lower() in name.lower() else f"{label} ({name})"
        return f"{title} ({self.caveats[name]})" if name in self.caveats else title

    def plot(self) -> "Figure":
        """Return a heat map of the win rates, best player first."""
        from ...training.curves.figures import heat_map

        own = list(self.labels.values())
        shown = {name: label for name, label in self.labels.items() if own.count(label) == 1}
        labels = [shown.get(name, name) for name in self.ranking]
        return heat_map(labels, self.among(self.ranking).win_rates)

    def tables(self, across: int = 12) -> list[TextTable]:
        """Return the ranking, and then the cross table in parts of `across` columns."""
        won = dict(zip(self.names, np.nanmean(self.win_rates, axis=1).tolist(), strict=True))
        ranking = [
            [
                f"{rank}. {self.title(name)}",
                f"{won[name]:.1%}",
                f"{self.ratings[name]:.0f}",
                f"{self.nash_weights[name]:.2f}",
                f"{round(self.nash_averages[name], 3) + 0.0:+.3f}",
            ]
            for rank, name in enumerate(self.ranking, 1)
        ]
        header = ["player", "points won", "Elo", "Nash weight", "Nash average"]
        caption = (
            f"{self.title(self.ranking[0])} is first. Each pair played {self.points:,} points."
            + "".join(f" {sentence}" for sentence in in_words(self.aids))
        )
        tables = [TextTable(caption, header, ranking)]
        cells = {
            (row["player"], row["opponent"]): "{:.1f} [{:.0f}, {:.0f}]".format(
                *(100 * row[key] for key in ("win_rate", "low", "high"))
            )
            for row in self.pairs()
        }
        caption = "How often the row's player beat the column's, in %, with the 95% interval:"
        for start in range(0, len(self.names), across):
            opponents = self.ranking[start : start + across]
            rows = [
                [str(rank), *(cells.get((name, other), "·") for other in opponents)]
                for rank, name in enumerate(self.ranking, 1)
            ]
            header = ["#", *(str(start + 1 + i) for i in range(len(opponents)))]
            tables.append(TextTable("" if start else caption, header, rows))
        if self.failed:
            rows = [list(pair) for pair in self.failed.items()]
            tables.append(TextTable("These entries were left out:", ["entry", "why"], rows))
        if self.printed:
            rows = [
                [name * (not i), line]
                for name, own in self.printed.items()
                for i, line in enumerate(own)
            ]
            tables.append(TextTable("What entries printed:", ["entry", "its first lines"], rows))
        files = defaultdict(list)
        for path, owner in self.parts.items():
            files[owner].append(Path(path).name)
        # A run's own files go without saying.
        if rows := [
            [name, ", ".join(own)]
            for name, own in files.items()
            if "config.toml" not in own and "protocol.txt" not in own
        ]:
            tables.append(TextTable("These count as parts of an entry:", ["entry", "parts"], rows))
        return tables

    def glossary(self) -> str:
        anchor = "the average player" if self.anchor is None else self.names[self.anchor]
        return (
            f"Elo is a rating within this tournament: {anchor} has 1000, and a lead of 100 wins "
            "about 64% of points.\n"
            "Nash weight is a player's share of the mix of players that nobody here beats.\n"
            "Nash average is its wins less its losses per point against that mix: 0 is the best.\n"
            f"Cycling, the share of the results that no ranking explains: {self.cycling:.0%}"
        )

    def _repr_html_(self) -> str:
        return super()._repr_html_() + f"<p>{html.escape(self.glossary())}</p>"

    def pairs(self) -> list[dict[str, Any]]:
        rows, draws = [], self.draws
        for i, j in itertools.permutations(range(len(self.names)), 2):
            wins = int(self.wins[i, j])
            low, high = wilson(wins, self.points)
            rows.append(
                {"player": self.names[i], "opponent": self.names[j], "wins": wins}
                | {"losses": int(self.wins[j, i]), "draws": int(draws[i, j])}
                | {"win_rate": wins / self.points, "low": low, "high": high}
            )
        return rows

    def as_json(self) -> dict[str, Any]:
        names = "points", "ratings", "nash_weights", "nash_averages"
        about = {"players": self.names, "rules": self.rules.model_dump(), "pairs": self.pairs()}
        about |= {"cycling": self.cycling, "labels": self.labels, "failed": self.failed}
        about |= {"parts": self.parts, "printed": self.printed}
        return {name: getattr(self, name) for name in names} | about | aids_json(self.aids)

    def write_csv(self, path: Path) -> None:
        """Write a row for each ordered pair, with the first player's ratings."""
        tables = {"elo": self.ratings, "nash_weight": self.nash_weights}
        tables["nash_average"] = self.nash_averages
        path.parent.mkdir(parents=True, exist_ok=True)
        write_csv(
            path,
            (
                row | {key: table[row["player"]] for key, table in tables.items()}
                for row in self.pairs()
            ),
        )
