"""Searching one learner's settings, and reporting the winner on seeds that did not choose it."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from matplotlib.figure import Figure

from ...engine.parallel.jobs import JobPool
from ...players.store.specs import Spec
from ...training.curves.figures import ShownFigure, colour, save_figure, styled, use_log_x
from ...utils.atomic import write_text
from ...utils.csv_file import write_csv
from ...utils.errors import note, say_nothing, tell
from ...utils.settings import as_text
from ...utils.text_tables import ShownAsTables, TextTable
from ...utils.user_code import blaming_user_files
from ..settings import TuneSettings
from .protocol import Protocol
from .significance import as_percent, differences, in_words, mean_and_interval
from .tuner import Tuner


@dataclass(frozen=True, repr=False)
class Tuning(ShownAsTables):
    """What `tune` found. Its scores are from seeds that had no part in choosing the winner."""

    path: Path
    tuner: Tuner
    scores: list[float]  # the winner's, by seed
    default_scores: list[float]
    points: int  # that each score rests on
    protocol: str
    remarks: list[str]

    @property
    def best(self) -> str:
        """The winner, as a spec to paste."""
        return str(self.tuner.best.spec)

    @property
    def score(self) -> float:
        return fmean(self.scores)

    @property
    def default_score(self) -> float:
        return fmean(self.default_scores)

    @property
    def verdict(self) -> str:
        if self.tuner.best.number == 0:
            return "No trial scored higher than the defaults."
        scores = {"the winner": self.scores, "the default": self.default_scores}
        return in_words(differences(scores, self.points)[0])

    @property
    def trials(self) -> list[dict[str, Any]]:
        return [
            {"trial": one.number, "spec": str(one.spec), **one.values}
            | {"score": one.score, "problem": one.problem}
            for one in self.tuner.candidates
        ]

    def tables(self) -> list[TextTable]:
        rows = [
            [title, as_percent(*mean_and_interval(scores, self.points)), spec]
            for title, scores, spec in (
                ("winner", self.scores, self.best),
                ("default", self.default_scores, str(self.tuner.spec)),
            )
        ]
        header = ["", f"score on {len(self.scores)} fresh seed(s)", "spec"]
        return [TextTable(self.verdict[0].upper() + self.verdict[1:], header, rows)]

    def plot(self) -> Figure:
        """Return a figure of each trial's score against each setting."""
        space, candidates, best = self.tuner.space, self.tuner.candidates, self.tuner.best
        across = min(len(space), 3)
        down = -(-len(space) // across)
        with styled():
            figure = ShownFigure((1 + 2.8 * across, 0.4 + 2.3 * down), layout="constrained")
            for index, (name, searched) in enumerate(space.items()):
                axes = figure.add_subplot(down, across, index + 1, xlabel=name, ylim=(-0.03, 1.03))
                axes.set_ylabel("" if index % across else "score in tuning")
                if searched.is_log and candidates[0].values[name]:
                    use_log_x(axes)
                if searched.choices:
                    axes.xaxis.update_units(list(searched.choices))
                for number, (title, mark, shown) in enumerate(
                    (
                        ("trials", "o", candidates),
                        ("default", "s", candidates[:1]),
                        ("winner", "*", [best]),
                    )
                ):
                    xs = [one.values[name] for one in shown]
                    xs = [*map(as_text, xs)] if searched.choices else xs
                    ink = {"color": colour(number), "label": None if index else title}
                    axes.plot(xs, [one.score for one in shown], mark, ms=4 + 3 * number, **ink)
            figure.legend(loc="outside lower center", ncols=3)
        return figure

    @property
    def figure(self) -> Path:
        return self.path / "tuning.png"

    def as_json(self) -> dict[str, Any]:
        names = "best", "score", "default_score", "scores", "default_scores", "verdict", "trials"
        return {name: getattr(self, name) for name in (*names, "figure", "protocol", "remarks")} | {
            "interval": mean_and_interval(self.scores, self.points)[1],
            "default_interval": mean_and_interval(self.default_scores, self.points)[1],
            "space": {name: str(one) for name, one in self.tuner.space.items()},
            "folder": self.path,
        }


@blaming_user_files()
def tune(left: Any = None, right: Any = None, *, quiet: bool = False, **settings: Any) -> Tuning:
    """Search the settings of a learner's spec or class. The settings are the command's flags."""
    players = {side: one for side, one in (("left", left), ("right", right)) if one is not None}
    s = TuneSettings.parse(settings | players, "tune")
    name = str(spec := Spec.parse(s.left))
    with JobPool(s.workers, s.ray, s.device) as pool:
        protocol = Protocol("tune", {name: spec}, s, pool)
        bench = protocol.bench(finalists=2, say=say_nothing if quiet else tell)
        protocol.tune(bench)
        finalists = [(name, one, str(one)) for one in (protocol.winner(name), spec)]
        played = protocol.on_fresh_seeds(bench, finalists, protocol.scoring)
    winner, default = ([outcome.score() for _, outcome in own] for own in played)
    remarks = protocol.edge_remarks(name)
    tuner = protocol.tuners[name]
    result = Tuning(protocol.path, tuner, winner, default, s.points, protocol.describe(), remarks)
    for remark in remarks:
        note(remark)
    write_csv(result.path / "trials.csv", result.trials)
    write_text(
        result.path / "summary.md", f"{result.tables()[0].as_markdown()}\n{result.protocol}\n"
    )
    save_figure(result.plot(), result.figure)
    return result
