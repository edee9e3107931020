"""Pictures of where a player meets the ball, where its shots land, and what it would do."""

import dataclasses
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ...players.core.policy import Policy
from ...players.core.score_policy import ScoringPolicy
from ...pong_env.court import Court
from ...pong_env.memory import GameMemory
from ...pong_env.observations.observer import Observer
from ...pong_env.observations.state_vector import in_pixels
from ...pong_env.physics import Physics
from ...pong_env.rules import DRAWN_RULES, Rules
from ...pong_env.turn import Turn
from ...training.curves.figures import colour, styled
from ...utils.machine.resources import one_thread
from .result import Analysis

ACTIONS = {"stay": "#d9dde5", "up": "#0072B2", "down": "#E69F00"}
RUN_UP = 8  # decisions for which the player sees the ball come before a map is taken
# The maps show a ball at these distances from the paddle's line, and at this speed.
DISTANCES, SPEED, GRID = (160, 80, 24), 8, 31


def shots_figure(analysis: Analysis) -> Figure:
    offsets, heights, landings, winners = [], [], [], []
    for point in analysis.points:
        game, ends = point.trace.physics, point.contacts
        for end, (x, y, _, _, own, _) in zip(ends, in_pixels(point.trace.obs[ends]), strict=True):
            is_miss = end == ends[-1] and point.trace.result != 0
            if x == -game.contact and not is_miss:
                offsets.append((y - own) / game.own.reach)
                heights.append(y)
            elif x == game.contact and end != ends[0]:  # a serve is nobody's shot
                (winners if is_miss else landings).append(y)
    wall = Physics.of(analysis.rules).wall
    with styled():
        figure = Figure((11, 3.3), layout="constrained")
        paddle, court, far = figure.subplots(1, 3)
        paddle.hist(
            offsets, np.linspace(-1, 1, 21).tolist(), orientation="horizontal", color=colour(0)
        )
        paddle.set(
            title="Where on the paddle",
            xlabel="returns",
            ylabel="offset: −1 is the top tip",
            ylim=(1, -1),
        )
        court.hist2d(offsets, heights, (12, 16), range=((-1, 1), (-wall, wall)), cmap="Blues")
        court.set(title="By the ball's height", xlabel="offset", ylabel="y", ylim=(wall, -wall))
        bins, names = np.linspace(-wall, wall, 25).tolist(), ["returned", "won the point"]
        far.hist(
            [landings, winners],
            bins,
            orientation="horizontal",
            stacked=True,
            color=["#b8c0cf", colour(2)],
            label=names,
        )
        far.set(title="Where its shots land", xlabel="shots", ylabel="y", ylim=(wall, -wall))
        figure.legend(loc="outside lower right", ncols=2)
    return figure


def _responses(policy: Policy, rules: Rules, distance: float) -> tuple[np.ndarray, np.ndarray]:
    """Return action probabilities [paddle, ball, 3] and values [paddle, ball], which may be NaN."""
    court, observer = Court(GRID**2, 0, rules), Observer(0)
    games, game, spread = court.serve(), Physics.of(rules), np.linspace(-1, 1, GRID)
    court.drawn[:] = [[fmean(rules.bounds(name))] for name in DRAWN_RULES]
    court.paddles[0] = np.repeat(game.own.edge * spread, GRID)
    view, memory = (
        dataclasses.replace(policy.view, handicaps=policy.view.handicaps.without_chance()),
        GameMemory(court.games),
    )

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
    if isinstance(policy, ScoringPolicy):
        own = ({name: array[[row]] for name, array in turn.memory.items()} for row in games)
        probs, values = zip(
            *(policy.explain_with(obs[[row]], next(own)) for row in games), strict=True
        )
    else:
        probs, values = np.eye(3)[policy.decide(obs, turn)], [None] * len(games)
    return np.reshape(probs, (GRID, GRID, 3)), np.array(values, float).reshape(GRID, GRID)


def policy_figure(analysis: Analysis) -> tuple[Figure, bool]:
    """Return the figure, and whether the player has values to show."""
    policy, game = analysis.players[0].policy(), Physics.of(analysis.rules)
    with one_thread():
        responses = [_responses(policy, analysis.rules, distance) for distance in DISTANCES]
    values = np.array([value for _, value in responses])
    has_values = bool(np.isfinite(values).any())
    inks = np.array([to_rgb(ink) for ink in ACTIONS.values()])
    frame: Any = {
        "extent": (-game.wall, game.wall, game.own.edge, -game.own.edge),
        "aspect": "auto",
    }
    with styled():
        figure = Figure((11, 3.4 * (1 + has_values)), layout="constrained")
        grid = figure.subplots(
            1 + has_values, len(DISTANCES), squeeze=False, sharex=True, sharey=True
        )
        for axes, (probs, _), distance in zip(grid[0], responses, DISTANCES, strict=True):
            axes.imshow((np.nan_to_num(probs) @ inks).clip(0, 1), **frame)
            axes.set_title(f"Policy, ball {distance} pixels away")
        if has_values:
            size = max(np.abs(values[np.isfinite(values)]).max(), 1e-6)
            images = [
                axes.imshow(one, cmap="PiYG", vmin=-size, vmax=size, **frame)
                for axes, one in zip(grid[1], values, strict=True)
            ]
            for axes in grid[1]:
                axes.set_title("Value")
            figure.colorbar(images[0], ax=grid[1])
        figure.supxlabel("ball y", size=9)
        figure.supylabel("own paddle y", size=9)
        figure.legend(
            handles=[Patch(color=ink, label=name) for name, ink in ACTIONS.items()],
            loc="outside upper right",
            ncols=3,
        )
    return figure, has_values


def training_figure(epochs: list[dict[str, Any]]) -> Figure:
    numbers = [row["epoch"] for row in epochs]
    with styled():
        figure = Figure((11, 2.8), layout="constrained")
        rates, wins = figure.subplots(1, 2)
        rates.plot(numbers, [row["blunder_rate"] for row in epochs], "o-", color=colour(4), ms=3)
        rates.fill_between(
            numbers,
            *np.transpose([row["interval"] for row in epochs]),
            color=colour(4),
            alpha=0.18,
            lw=0,
        )
        rates.set(title="Blunders per flight", xlabel="epoch", ylim=(0, None))
        wins.plot(numbers, [row["win_rate"] for row in epochs], "o-", color=colour(0), ms=3)
        wins.set(title="Win rate", xlabel="epoch", ylim=(-0.02, 1.02))
    return figure
