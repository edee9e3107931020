"""Maps of what a player would do and expects, over its paddle's and the ball's places."""

import dataclasses
import functools
from statistics import fmean

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import FigureBase

from ...players.core.policy import Policy
from ...players.core.score_policy import ScoringPolicy
from ...players.store.loading import Entrant
from ...pong_env.court import Court
from ...pong_env.memory import GameMemory
from ...pong_env.observations.observer import Observer
from ...pong_env.physics import Physics
from ...pong_env.rules import DRAWN_RULES, Rules
from ...pong_env.turn import Turn
from ...utils.machine.resources import one_thread
from .picture import Picture

RUN_UP = 8  # decisions for which the player sees the ball come before a map is taken
# The maps show a ball at these distances from the paddle's line, and at this speed.
DISTANCES, SPEED, GRID = (160, 80, 24), 8, 31
MOVES = LinearSegmentedColormap.from_list("moves", ["#0072B2", "#d9dde5", "#E69F00"])


def responses(policy: Policy, rules: Rules, distance: float) -> tuple[np.ndarray, np.ndarray]:
    """Return action probabilities [paddle, ball, 3] and values [paddle, ball], which may be NaN."""
    court, observer = Court(GRID**2, 0, rules), Observer(0)
    games, game, spread = court.serve(), Physics.of(rules), np.linspace(-1, 1, GRID)
    court.drawn[:] = [[fmean(rules.bounds(name))] for name in DRAWN_RULES]
    court.paddles[0] = np.repeat(game.own.edge * spread, GRID)
    view = dataclasses.replace(policy.view, handicaps=policy.view.handicaps.without_chance())
    memory = GameMemory(court.games)

    def look(earlier: int) -> tuple[np.ndarray, Turn]:
        x = min(distance - game.contact + SPEED * policy.frameskip * earlier, game.contact)
        court.ball[:] = np.broadcast_arrays(x, np.tile(game.wall * spread, GRID), -SPEED, 0)
        recalled = memory.recall(policy.initial_memory(), games, court.ages == 0)
        return observer.observe(court, view), Turn(court, 0, games, recalled)

    for earlier in range(RUN_UP, 0, -1):  # so that its stack and its memory have seen the ball come
        obs, turn = look(earlier)
        if turn.memory:
            policy.decide(obs, turn)
            memory.store(policy.initial_memory(), games, turn.memory)
        court.ages[:] += policy.frameskip
    obs, turn = look(0)
    if isinstance(policy, ScoringPolicy) and policy.plays_by_its_scores:
        own = ({name: array[[row]] for name, array in turn.memory.items()} for row in games)
        probs, values = zip(
            *(policy.explain_with(obs[[row]], next(own)) for row in games), strict=True
        )
    else:
        probs, values = np.eye(3)[policy.decide(obs, turn)], [None] * len(games)
    return np.reshape(probs, (GRID, GRID, 3)), np.array(values, float).reshape(GRID, GRID)


def draw_map(
    figure: FigureBase, cells: np.ndarray, most_value: float | None, **about: object
) -> None:
    """Draw moves, from -1 for up to 1 for down, or else values. `about` describes the axes."""
    axes, size, extent = figure.add_subplot(), most_value or 1, about.pop("extent", None)
    colours = "PiYG" if most_value else MOVES
    image = axes.imshow(cells, colours, vmin=-size, vmax=size, aspect="auto", interpolation="none")
    if isinstance(extent, tuple):
        image.set_extent(extent)
    axes.set(**about)
    scale = figure.colorbar(image)
    if not most_value:
        scale.set_ticks([-1, 0, 1], labels=["up", "stay", "down"])
        scale.ax.invert_yaxis()


def map_pictures(player: Entrant, rules: Rules) -> list[Picture]:
    """Return the policy's maps and, if it has values, theirs."""
    rules = rules.seen_from(player.home_side(rules) or 0)
    with one_thread():
        found = [responses(player.policy(), rules, distance) for distance in DISTANCES]
    probs, values = map(np.array, zip(*found, strict=True))
    game = Physics.of(rules)

    def panels(maps: np.ndarray, most_value: float | None) -> list[functools.partial]:
        frame = {"extent": (-game.wall, game.wall, game.own.edge, -game.own.edge)}
        draw = functools.partial(draw_map, xlabel="ball y", ylabel="own paddle y", **frame)
        return [
            functools.partial(
                draw, cells=one, most_value=most_value, title=f"{distance} pixels away"
            )
            for one, distance in zip(maps, DISTANCES, strict=True)
        ]

    about = (
        f"Its mean move when a level ball comes at {SPEED} pixels a frame, at three distances. The "
        "top of the court is at y = −128. The opponent is in the middle, and there is no delay or "
        "noise. A player that follows the ball goes down above the diagonal, and up below it."
    )
    pictures = [Picture("policy", "What it would do", about, panels(probs @ [0, -1, 1], None))]
    if (is_known := np.isfinite(values)).any():
        about = "Its value in the same positions: the reward that it expects from there on."
        most = max(abs(values[is_known]).max(), 1e-6)
        pictures.append(Picture("value", "What it expects", about, panels(values, most)))
    return pictures
