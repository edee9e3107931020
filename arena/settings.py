"""The settings of the commands that play matches. Their flags are made from these classes."""

import time
from pathlib import Path
from typing import Any

from pydantic import Field

from ..training.config import TrainConfig
from ..utils.settings import Settings, setting


class GameSettings(Settings):
    seed: int = setting(TrainConfig, "seed", 0)
    rules: Any = Field(None, description="key=value,… or default (default: the players' own)")
    code: list[Any] = setting(TrainConfig, "code", [])


class MatchSettings(GameSettings):
    points: int = Field(2000, ge=1, le=10**8, description="points to play, half on each side")


class SpreadSettings(Settings):
    workers: int = setting(TrainConfig, "workers", 0)
    ray: str | None = setting(TrainConfig, "ray", None)


class TournamentSettings(SpreadSettings, MatchSettings):
    points: int = Field(1000, ge=1, le=10**8, description="points that each pair plays")
    timeout: float = Field(
        10, gt=0, le=10**6, description="seconds for which one call to an entry's code may run"
    )


class ExploitSettings(SpreadSettings, MatchSettings):
    points: int = Field(2000, ge=1, le=10**8, description="points on which an attacker is scored")
    attacker: list[Any] = Field(
        [],
        description="a learner, solver or simulation; repeatable (default: ac, ppo and those two)",
    )
    frames: int | None = Field(
        None, ge=1, description="frames that each attacker trains for (default: 60 million)"
    )
    seconds: float | None = Field(None, gt=0, description="training time for each attacker instead")
    out: Path | None = Field(None, description="folder for the attackers' runs and the GIF")


class AnalyzeSettings(MatchSettings):
    points: int = Field(400, ge=1, le=100_000, description="points to judge, half on each side")
    depth: int = Field(4, ge=0, le=9, description="returns that the judge searches ahead")
    out: Path | None = Field(None, description="the page (default: analysis.html; in Python, none)")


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
