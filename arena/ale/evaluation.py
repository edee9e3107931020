"""Whole games of Atari's Pong, spread over workers, and their result."""

import collections
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ...engine.matches import contestants
from ...engine.parallel.jobs import run_jobs
from ...players.core.policy import Policy
from ...players.store.loading import Entrant, load_entrant
from ...players.store.player_spec import PlayerLike
from ...pong_env.rules import Rules
from ...utils.aids import aids_json
from ...utils.errors import import_extra
from ...utils.files.text_tables import ShownAsTables, TextTable
from ...utils.machine.resources import one_thread
from ...utils.notes import note
from ...utils.progress import ProgressBar
from ...utils.seeds import derive, seeded_globals
from ...utils.statistics.intervals import mean_and_radius
from ...utils.user_code.files import blaming_user_files
from ...viewer.video import check_video_path, write_video
from ..settings import AtariSettings
from .bridge import Bridge
from .console import FRAMES_PER_SECOND, FRAMES_PER_STEP, Console

BATCH = 5  # games that are played together; fixed, so that the workers do not matter
GIF_SECONDS, TOP_SCORE = 45, 21
COLOURS = [(144, 72, 17), (236, 236, 236), (92, 186, 92), (213, 130, 74)]


class Game(NamedTuple):
    points: int
    computer_points: int
    frames: int  # Atari's
    is_finished: bool  # or else it was cut off at the cap


@dataclass(frozen=True, repr=False)
class AtariResult(ShownAsTables):
    """The games that a player has played against Atari's computer."""

    player: Entrant
    games: list[Game]
    sticky: float
    max_frames: int
    gif: Path | None

    @property
    def scores(self) -> list[int]:
        """Each game's points less the computer's, from -21 to 21."""
        return [game.points - game.computer_points for game in self.games]

    @property
    def mean_score(self) -> float:
        """The mean of `scores`."""
        return float(np.mean(self.scores))

    @property
    def interval(self) -> list[float] | None:
        """The mean's 95% Student interval, which one game does not have."""
        mean, radius = mean_and_radius(np.array(self.scores, float), step=1)
        ends = np.clip([mean - radius, mean + radius], -TOP_SCORE, TOP_SCORE)
        return ends.tolist() if len(self.games) > 1 else None

    @property
    def sees(self) -> str:
        return "screen" if self.player.policy().view.kind == "pixels" else "ram"

    @property
    def decides_every(self) -> int:
        """Atari's frames from one decision to the next."""
        return FRAMES_PER_STEP * self.player.policy().frameskip

    @property
    def remarks(self) -> list[str]:
        aids = ["reads the RAM"] * (self.sees == "ram")
        aids += [f"decides on every {self.decides_every} frames"] * (self.decides_every < 4)
        unfinished = sum(not game.is_finished for game in self.games)
        cases = {
            f"{self.player.label} {' and '.join(aids)}, so its score is not comparable with "
            "published ones from pixels on every fourth frame.": aids,
            f"{unfinished} game(s) reached the cap of {self.max_frames:,} frames, and count as "
            "they stood.": unfinished,
            "without sticky actions, a player that never draws at random plays one game over and "
            "over.": not self.sticky and len(self.games) > 1 and len(set(self.games)) == 1,
        }
        return [text for text, applies in cases.items() if applies]

    def tables(self) -> list[TextTable]:
        spread = (
            " (95% interval {:+.1f} to {:+.1f})".format(*self.interval) if self.interval else ""
        )
        caption = (
            f"{self.player.label} scored {self.mean_score:+.1f} on average over {len(self.games)} "
            f"game(s) of Atari's Pong{spread}. A score is its points less the computer's, from "
            "-21 to +21."
        )
        row = [
            self.player.label,
            str(sum(score > 0 for score in self.scores)),
            f"{min(self.scores):+d}",
            f"{max(self.scores):+d}",
            f"{np.mean([game.frames for game in self.games]):,.0f}",
        ]
        return [
            TextTable(caption, ["player", "games led", "worst", "best", "frames a game"], [row])
        ]

    def as_json(self) -> dict[str, Any]:
        names = "mean_score", "interval", "scores", "sticky", "max_frames", "sees", "decides_every"
        return (
            {name: getattr(self, name) for name in (*names, "remarks", "gif")}
            | {"games": [game._asdict() for game in self.games]}
            | aids_json({self.player.label: self.player.aids})
        )


def _bridge(policy: Policy, rules: Rules, side: int, numbers: range, s: AtariSettings) -> Bridge:
    seeds = [derive(s.seed, "atari", number) for number in numbers]
    consoles = [Console(seed, s.sticky, s.max_frames) for seed in seeds]
    return Bridge(policy, rules, side, seeds, consoles)


def _play(policy: Policy, rules: Rules, side: int, numbers: range, s: AtariSettings) -> list[Game]:
    bridge = _bridge(policy, rules, side, numbers, s)
    with one_thread(), seeded_globals(derive(s.seed, numbers.start), with_torch=False):
        for _ in bridge.play():
            pass
    return [Game(*one.points, one.frames, one.is_won_or_lost) for one in bridge.consoles]


def _film(bridge: Bridge, path: Path) -> None:
    """Film the first game in real time: the whole of it as a video, and its end as a GIF."""
    console, palette = bridge.consoles[0], Image.new("P", (1, 1))
    palette.putpalette([channel for colour in COLOURS for channel in colour])
    fps = FRAMES_PER_SECOND // FRAMES_PER_STEP

    def images() -> Iterator[Image.Image]:
        for _ in bridge.play():
            image = Image.fromarray(console.picture())
            image = image.quantize(palette=palette, dither=Image.Dither.NONE)
            yield image.resize((3 * image.width, 2 * image.height))  # Atari's pixels are wide
            if console.is_over:
                return

    if path.suffix.lower() == ".mp4":
        write_video(path, images(), fps)
    else:  # a GIF's frames last whole hundredths of a second, so it has 25 of every 30
        end = collections.deque(images(), GIF_SECONDS * fps)
        write_video(path, (image for n, image in enumerate(end) if n % 6 != 5), 25)


@blaming_user_files()
def atari(player: PlayerLike, *, quiet: bool = False, **settings: Any) -> AtariResult:
    """Play whole games against the computer of Atari's Pong. The settings are the command's."""
    s = AtariSettings.parse(settings, "atari")
    import_extra("ale_py", "atari")
    if s.gif:
        check_video_path(s.gif)
    entrant = load_entrant(player, seed=derive(s.seed, "player", 0), code=s.code)
    known = (entrant.rules or Rules()).without_variant().physics()  # Atari's game has no variant
    (entrant,), rules = contestants([entrant.spec], known, s.seed)
    policy, side = entrant.policy(), entrant.player.assumed_rules[1]
    if (own := policy.view.handicaps.sticky) > s.sticky:
        note(f"{entrant.label}'s own sticky={own:g} takes the place of the emulator's.")
        s = s.model_copy(update={"sticky": own})
    batches = [range(start, min(start + BATCH, s.games)) for start in range(0, s.games, BATCH)]
    jobs, played = [(policy, rules, side, numbers, s) for numbers in batches], {}
    with ProgressBar(s.games, quiet) as bar:
        bar.say(f"Playing {s.games} game(s) of Atari's Pong…")
        for index, games in run_jobs(_play, jobs, s.workers, s.ray):
            if isinstance(games, Exception):
                raise games
            played |= dict(zip(batches[index], games, strict=True))
            results = ", ".join(f"{game.points}–{game.computer_points}" for game in games)
            bar.show(len(played), results, keep=True)
    if s.gif:
        with one_thread(), seeded_globals(derive(s.seed, 0), with_torch=False):
            _film(_bridge(*jobs[0]), s.gif)
    result = AtariResult(
        entrant, [played[n] for n in range(s.games)], s.sticky, s.max_frames, s.gif
    )
    for remark in result.remarks:
        note(remark)
    return result
