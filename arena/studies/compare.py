"""Tuning several learners equally, and measuring them against the yardsticks and each other."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ...engine.matches import play_match
from ...players.store.specs import Spec
from ...pong_env.rules import Rules
from ...training.config import TrainConfig
from ...training.curves.figures import NARROW, heat_map, save_figure
from ...utils.errors import UserError
from ...utils.files.csv_file import write_csv
from ...utils.files.text_tables import TextTable
from ...utils.machine.resources import one_thread
from ...utils.seeds import derive
from ...utils.statistics.intervals import as_percent
from ...utils.statistics.significance import LEVEL, differences, gap_in_words, head_to_head, holm
from ...utils.user_code.files import blaming_user_files
from ..pages import render_page
from ..settings import CompareSettings
from .model_selection import ModelSelection
from .protocol import against_in_words, listed
from .results import Group, Results, flat_tests
from .scoring import entrant_under
from .terms import YARDSTICKS, scoring_for

MOST_LEARNERS = 20
Meetings = dict[tuple[str, str], np.ndarray]  # the first's share of the points, by both's seeds


@blaming_user_files()
def compare(*learners: Any, quiet: bool = False, **settings: Any) -> "Comparison":
    """Compare learners' specs or classes, given one by one or as a list.

    The settings are the command's flags.
    """
    s = CompareSettings.parse(settings, "compare")
    is_list = len(learners) == 1 and isinstance(learners[0], list | tuple)
    given = learners[0] if is_list else learners
    specs = {
        str(spec.options.get("label", spec)).removeprefix("<python>:"): spec
        for spec in map(Spec.parse, given)
    }
    if not 2 <= len(specs) == len(given) <= MOST_LEARNERS:
        raise UserError(
            f"compare takes 2 to {MOST_LEARNERS} learners, each with its own spec or label=."
        )
    page = s.out.expanduser() if s.out and s.out.suffix.lower() == ".html" else None
    s = s.model_copy(update={"out": page.with_suffix("")}) if page else s
    search = ModelSelection("compare", specs, s, quiet)
    if page and page.exists() and not search.study.record.exists():
        raise UserError(f"'{page}' already exists and is never overwritten. Give another --out.")
    with_yardsticks = scoring_for(search.plans, s, YARDSTICKS)
    with search.opened():
        search.tune()
        search.scoring = with_yardsticks
        groups = search.on_fresh_seeds({name: (name, search.winner(name)) for name in specs})
        search.study.bar.say("Playing the learners against each other…")
        path, each = search.study.path, max(s.points // s.seeds, 2)
        meetings = _meetings(search, groups, each)
        page = page or path / "compare.html"
        result = Comparison(path, groups, search.scoring, search.trials, page, meetings, each)
        result.write_files()
    return result


def _meetings(search: ModelSelection, groups: Sequence[Group], points: int) -> Meetings:
    pairs, jobs, meetings = list(itertools.combinations(groups, 2)), [], {}
    for pair in pairs:
        runs = [
            [
                None if one.problem else run.path.absolute()
                for run, one in zip(g.runs, g.outcomes, strict=True)
            ]
            for g in pair
        ]
        code = [
            one
            for group in pair
            for one in TrainConfig.parse(group.runs[0].settings, "train").named_code()
        ]
        seed = derive(search.s.seed, "meeting", pair[0].name, pair[1].name)
        jobs.append((*runs, points, seed, search.rules, code))
    for index, shares in search.pool.run(_meet, jobs):
        if isinstance(shares, Exception):
            raise shares
        meetings[pairs[index][0].name, pairs[index][1].name] = shares
    return meetings


def _meet(
    first: Sequence[Path | None],
    second: Sequence[Path | None],
    points: int,
    seed: int,
    rules: Rules,
    code: list[Any],
) -> np.ndarray:
    """Return the first learner's share of the points, [its seeds, the second's]. A draw is half.

    A run that diverged or failed is None, and forfeits.
    """
    own, others = (
        [run and entrant_under(Spec(str(run)), rules, code).policy() for run in runs]
        for runs in (first, second)
    )
    shares = np.zeros((len(own), len(others)))
    with one_thread():
        for (i, one), (j, other) in itertools.product(enumerate(own), enumerate(others)):
            shares[i, j] = (1 + bool(one) - bool(other)) / 2
            if one and other:
                result = play_match(one, other, points, derive(seed, i, j), rules)
                shares[i, j] = (result.wins + result.draws / 2) / points
    return shares


@dataclass(frozen=True, repr=False)
class Comparison(Results):
    page: Path
    meetings: Meetings
    meeting_points: int  # that each pair of seeds played

    @cached_property
    def protocol(self) -> str:
        return (
            f"{super().protocol} Every seed of a learner met every seed of each other learner for "
            f"{self.meeting_points:,} points, half on each side"
            + ", and a run that diverged or failed forfeited"
            * bool(self.failures)
            + ". Scores are compared by Welch's test, and those shares are tested against a half "
            "in the same way. Both families of tests are adjusted by Holm's method, so that each "
            "calls any equal learners different at most about 5% of the time."
        )

    @property
    def _ranked(self) -> list[Group]:
        return sorted(self.groups, key=lambda group: -fmean(group.scores))

    @cached_property
    def summary(self) -> list[dict[str, Any]]:
        """A row for each learner, best first."""
        return [
            {"learner": one.name, "spec": one.spec}
            | self.figures_of(one)
            | {
                f"vs_{name}": fmean(o.rate_against(name) for o in one.outcomes)
                for name in YARDSTICKS
            }
            | {"scores": one.scores, "runs": [str(run.path) for run in one.runs]}
            for one in self._ranked
        ]

    @cached_property
    def differences(self) -> list[dict[str, Any]]:
        """A row for each pair, which says whether their scores differ by more than noise."""
        return differences({one.name: one.scores for one in self._ranked}, self.points)

    @property
    def beats(self) -> dict[str, dict[str, float]]:
        """The probability that a run of one learner scores higher than a run of another."""
        return self.probabilities_of_beating({one.name: one.scores for one in self._ranked})

    @cached_property
    def head_to_head(self) -> list[dict[str, Any]]:
        """A row for each pair, with the first one's share of the points that they played."""
        pairs = [(row["first"], row["second"]) for row in self.differences]
        tables = [
            self.meetings[a, b] if (a, b) in self.meetings else 1 - self.meetings[b, a].T
            for a, b in pairs
        ]
        estimates = [head_to_head(table, self.points) for table in tables]
        adjusted = holm([estimate.p_value(0.5) for estimate in estimates])
        return [
            {
                "first": a,
                "second": b,
                "share": one.mean,
                "interval": one.interval,
                "p": p,
                "different": p < LEVEL,
            }
            for (a, b), one, p in zip(pairs, estimates, adjusted, strict=True)
        ]

    @property
    def verdict(self) -> str:
        """The main result in plain words."""
        best = self.summary[0]["learner"]
        rows = [row for row in self.differences if row["first"] == best]
        if len(rows) == 1 or rows[0]["interval"] is None:
            return gap_in_words(rows[0])
        close = [row["second"] for row in rows if not row["different"]]
        lead = f"{best} scores higher than each of the others."
        if close:
            lead = (
                f"{best} has the highest score, but its lead over {listed(close)} is within noise."
            )
        return f"{lead} {gap_in_words(rows[0])}"

    def tables(self) -> list[TextTable]:
        rules = [self.groups[0].records[0].rules]
        more = {
            f"vs {against_in_words([name], rules)}": [
                f"{row[f'vs_{name}']:.1%}" for row in self.summary
            ]
            for name in YARDSTICKS
            if [name] != self.against  # or else it is the score
        }
        if any(one.spec != one.name for one in self.groups):
            more["spec"] = [one.spec for one in self._ranked]
        pairs = [
            [
                f"{gap['first']} against {gap['second']}",
                f"{100 * gap['difference']:+.1f}"
                + "".join(
                    f" [{100 * ends[0]:+.1f}, {100 * ends[1]:+.1f}]"
                    for ends in [gap["interval"]]
                    if ends
                ),
                "higher" if gap["different"] else "within noise",
                as_percent(met["share"], met["interval"]),
                ("wins" if met["share"] > 0.5 else "loses") if met["different"] else "within noise",
            ]
            for gap, met in zip(self.differences, self.head_to_head, strict=True)
        ]
        header = [
            "pair",
            "lead in score",
            "its score is",
            "share of points when they meet",
            "result of meeting",
        ]
        about = (
            "Each pair, from the first one's view, with 95% intervals. A verdict also allows for "
            "the number of pairs. Within noise does not mean equal."
        )
        return [
            self.score_table(self.verdict, "learner", self._ranked, more),
            TextTable(about, header, pairs),
        ]

    def plot(self) -> Figure:
        return self.scores_figure()

    @property
    def shares(self) -> np.ndarray:
        """Each learner's share of the points against each other, best first."""
        names = [one.name for one in self._ranked]
        shares = np.full((len(names), len(names)), np.nan)
        for row in self.head_to_head:
            i, j = names.index(row["first"]), names.index(row["second"])
            shares[i, j], shares[j, i] = row["share"], 1 - row["share"]
        return shares

    def figures(self) -> dict[str, Figure]:
        meetings = heat_map([one.label for one in self._ranked], self.shares, "learner")
        return {"scores": self.plot(), "head_to_head": meetings, "curves": self.curves_figure()}

    def write_files(self) -> None:
        super().write_files()
        for name in ("summary", "differences", "head_to_head"):
            write_csv(self.path / f"{name}.csv", map(_flat, getattr(self, name)))
        for name, figure in self.figures().items():
            save_figure(figure, self.path / f"{name}.pdf")
        render_page(
            "studies/page.html",
            self.page,
            title=f"{len(self.groups)} learners compared",
            result=self,
            tables=self.tables(),
            labels=[one.label for one in self._ranked],
            figures=[self.scores_figure(NARROW), self.curves_figure(NARROW)],
        )

    def as_json(self) -> dict[str, Any]:
        names = "summary", "beats", "differences", "head_to_head", "verdict", "page"
        return {name: getattr(self, name) for name in names} | super().as_json()


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    flat = {key: value for key, value in row.items() if not isinstance(value, list | dict | None)}
    flat |= flat_tests(row)
    for key, start in (
        ("interval", ""),
        ("frames_range", "frames_"),
        ("seconds_range", "seconds_"),
    ):
        if key in row:
            flat[f"{start}low"], flat[f"{start}high"] = row[key] or (None, None)
    return flat | ({"aids": " ".join(row["aids"])} if "aids" in row else {})
