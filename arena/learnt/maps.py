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
from ...players.tabular import TablePolicy
from ...pong_env.court import Court
from ...pong_env.memory import GameMemory
from ...pong_env.observations.observer import Observer
from ...pong_env.physics import Physics
from ...pong_env.rules import DRAWN_RULES, Rules
from ...pong_env.turn import Turn
from ...utils.machine.resources import one_thread
from .picture import Picture

RUN_UP = 8  # decisions for which the player sees the ball come before a map is taken
# The maps show a ball at these distances from the paddle's line, and at this speed. It sinks a
# little, since no ball in play is quite level, and a table has learnt nothing of one that is.
DISTANCES, SPEED, SINKING, GRID = (160, 80, 24), 6, 1, 31
UNVISITED = " Its table has learnt nothing where a map is hatched."
MOVES = LinearSegmentedColormap.from_list("moves", ["#0072B2", "#d9dde5", "#E69F00"])


def responses(policy: Policy, rules: Rules, distance: float) -> tuple[np.ndarray, np.ndarray]:
    """Return action probabilities [paddle, ball, 3] and values [paddle, ball], or NaN for none."""
    court, observer = Court(GRID**2, 0, rules), Observer(0)
    games, game, spread = court.serve(), Physics.of(rules), np.linspace(-1, 1, GRID)
    court.drawn[:] = [[fmean(rules.bounds(name))] for name in DRAWN_RULES]
    court.paddles[0] = np.repeat(game.own.edge * spread, GRID)
    view = dataclasses.replace(policy.view, handicaps=policy.view.handicaps.without_chance())
    memory = GameMemory(court.games)

    def look(earlier: int) -> tuple[np.ndarray, Turn]:
        x = min(distance - game.contact + SPEED * policy.frameskip * earlier, game.contact)
        y = np.maximum(game.wall * spread - SINKING * policy.frameskip * earlier, -game.wall)
        court.ball[:] = np.broadcast_arrays(x, np.tile(y, GRID), -SPEED, SINKING)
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
        probs, values = None, [None] * len(games)
    if probs is None or not policy.is_random:
        probs = np.eye(3)[policy.decide(obs, turn)]
    probs, values = np.array(probs, float), np.array(values, float)
    if isinstance(policy, TablePolicy):
        is_unvisited = ~policy.scores(obs)[0].any(axis=1)
        probs[is_unvisited] = values[is_unvisited] = np.nan
    return probs.reshape(GRID, GRID, 3), values.reshape(GRID, GRID)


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
    axes.patch.set(hatch="///" if np.isnan(cells).any() else "", edgecolor="#999999")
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
        f"Its mean move when a nearly level ball comes at {SPEED} pixels a frame, at three "
        "distances. The top of the court is at y = −128. The opponent is in the middle, and there "
        "is no delay or noise. A player that follows the ball goes down above the diagonal, and up "
        "below it."
    )
    moves = probs @ [0, -1, 1]
    about += UNVISITED if np.isnan(moves).any() else ""
    if np.ptp(np.nan_to_num(moves)) > 0.01:
        pictures = [Picture("policy", "What it would do", about, panels(moves, None))]
    else:
        about = "There is no map, since it does the same wherever a nearly level ball comes."
        pictures = [Picture("policy", "What it would do", about)]
    if (is_known := np.isfinite(values)).any() and np.ptp(values[is_known]):
        about = "Its value in the same positions: how well it expects to be paid from there on."
        most = max(abs(values[is_known]).max(), 1e-6)
        pictures.append(Picture("value", "What it expects", about, panels(values, most)))
    return pictures
