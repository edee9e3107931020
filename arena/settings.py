"""The settings of the commands that play matches. Their flags are made from these classes."""

import time
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from ..pong_env.scores import ScoreName
from ..training.config import TrainConfig
from ..utils.settings import OneOrMany, Settings, as_text, setting


class GameSettings(Settings):
    seed: int = setting(TrainConfig, "seed", 0)
    rules: Any = Field(None, description="key=value,… or default (default: the players' own)")
    code: OneOrMany = setting(TrainConfig, "code", [])


class MatchSettings(GameSettings):
    points: int = Field(2000, ge=1, le=10**8, description="points to play, half on each side")


class RankingSettings(Settings):
    score: ScoreName | None = Field(
        None,
        description="wins, reward or returns (default: wins, or reward if the game is not about "
        "winning)",
    )


class SpreadSettings(Settings):
    workers: int = setting(TrainConfig, "workers", 0)
    ray: str | None = setting(TrainConfig, "ray", None)


class TournamentSettings(SpreadSettings, MatchSettings):
    points: int = Field(1000, ge=1, le=10**8, description="points that each pair plays")
    timeout: float = Field(
        10, gt=0, le=10**6, description="seconds for which one call to an entry's code may run"
    )


class ExploitSettings(SpreadSettings, RankingSettings, MatchSettings):
    points: int = Field(2000, ge=1, le=10**8, description="points on which an attacker is scored")
    attacker: list[Any] = Field(
        [],
        description="a learner, solver or simulation; repeatable (default: ac, ppo and those two)",
    )
    frames: int | None = Field(
        None,
        ge=1,
        description="frames that each attacker trains for, up to the end of an update "
        "(default: 60 million)",
    )
    seconds: float | None = Field(None, gt=0, description="training time for each attacker instead")
    out: Path | None = Field(None, description="folder for the attackers' runs and the GIF")


class ScoringSettings(RankingSettings):
    against: OneOrMany = Field(
        [],
        description="who scores final players; repeatable (default: the fixed opponent, or "
        "else tracker, predictor and planner)",
    )
    points: int = Field(
        2000, ge=1, le=10**7, description="fresh points against each scoring opponent"
    )
    test_rules: OneOrMany = Field(
        [], description="other rules to score the final players under, as a column; repeatable"
    )


class StudySettings(SpreadSettings, ScoringSettings):
    right: Any = Field(
        "tracker", description="whom each run trains against: a spec, self or league"
    )
    frames: int | None = Field(None, ge=1, description="each run's budget in frames")
    seconds: float | None = Field(None, gt=0, description="or in seconds of its own processor time")
    trials: int = Field(
        20, ge=0, le=10_000, description="settings tried for a learner, its defaults first"
    )
    seeds: int = Field(5, ge=1, le=1000, description="fresh seeds on which the winner is reported")
    tune_seeds: int = Field(2, ge=1, le=100, description="seeds on which each trial is scored")
    batch: int = Field(4, ge=1, le=1000, description="trials that are chosen, and can run, at once")
    space: list[Any] = Field(
        [],
        description="a setting to search, as lr=1e-4..1e-1 or steps=8,16; repeatable "
        "(default: the learner's own)",
    )
    rules: Any = setting(TrainConfig, "rules", None)
    games: int | None = setting(TrainConfig, "games", None)
    seed: int = Field(
        0, ge=0, lt=2**62, description="the first fresh seed; it also seeds the search"
    )
    out: Path | None = Field(
        None, description="the folder for runs and results (default: one in saves/)"
    )
    code: OneOrMany = setting(TrainConfig, "code", [])
    device: str = setting(TrainConfig, "device", "cpu")

    @field_validator("space", mode="before")
    @classmethod
    def _as_list(cls, value: Any) -> Any:
        if isinstance(value, dict):
            lists = {
                k: ";".join(map(as_text, v))
                for k, v in value.items()
                if isinstance(v, list | tuple)
            }
            return [f"{key}={text}" for key, text in (value | lists).items()]
        return value if isinstance(value, list | tuple) else [value]

    @model_validator(mode="after")
    def _has_one_budget(self) -> Self:
        if (self.frames is None) == (self.seconds is None):
            raise ValueError("Give each run one budget, such as --frames 5e6 or --seconds 10.")
        return self


class TuneSettings(StudySettings):
    left: Any = Field("ac", description="the learner; settings in its spec are not searched")
    trials: int = Field(20, ge=2, le=10_000, description="settings to try, the defaults first")


class CompareSettings(StudySettings):
    trials: int = Field(
        12,
        ge=0,
        le=10_000,
        description="settings tried for each learner; 0 or 1 keeps the defaults",
    )


class AnalyzeSettings(MatchSettings):
    points: int = Field(400, ge=1, le=100_000, description="points to judge, half on each side")
    depth: int = Field(4, ge=0, le=9, description="returns that the judge searches ahead")
    out: Path | None = Field(None, description="the page (default: analysis.html; in Python, none)")


class RecordSettings(MatchSettings):
    points: int = Field(1000, ge=1, le=10**7, description="points to record, half on each side")
    out: Path | None = Field(
        None, description="an .npz file (default: points.npz; in Python, none)"
    )


class AtariSettings(SpreadSettings):
    games: int = Field(20, ge=1, le=10_000, description="whole games, each to 21 points")
    sticky: float = Field(
        0.25, ge=0, le=1, description="chance on each frame that the emulator repeats an action"
    )
    max_frames: int = Field(108_000, ge=1, le=10**7, description="a game ends after these frames")
    gif: Path | None = Field(
        None, description="film the first game: its end as a .gif, or all of it as an .mp4"
    )
    seed: int = setting(TrainConfig, "seed", 0)
    code: OneOrMany = setting(TrainConfig, "code", [])


class ShareSettings(GameSettings):
    out: Path | None = Field(None, description="the page (default: NAME.html)")
    against: Any = Field(
        None, description="the opponent in recorded points (default: the run's own, and planner)"
    )
    points: int = Field(8, ge=0, le=200, description="points to record of each player, for review")
    epochs: int = Field(12, ge=1, le=100, description="the most of a run's saved epochs to include")
    title: str | None = Field(None, description="the page's heading")


class GifSettings(GameSettings):
    out: Path | None = Field(None, description="a .gif or .mp4 file (default: A_vs_B.gif)")
    points: int | None = Field(None, ge=1, le=100, description="points to show, within 45 s")
    scale: int = Field(
        1, ge=1, le=8, description="times larger than 256 pixels; 4 suits a projector"
    )
    grid: int | None = Field(
        None, ge=2, le=16, description="show this many of a run's epochs side by side"
    )


class WatchSettings(GameSettings):
    fps: float = Field(50, ge=1, le=2000, description="frames per second")
    fullscreen: bool = Field(False, description="fill the screen; F switches this too")


class PlaySettings(WatchSettings):
    fps: float = setting(WatchSettings, "fps", 30)
    seed: int = Field(default_factory=time.time_ns, ge=0, description="repeats a game's serves")
    points: int = Field(11, ge=1, le=1000, description="points that win the game")
