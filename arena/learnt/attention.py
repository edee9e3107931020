"""What a player attends to: the parts of an observation whose change would change its move.

This asks the player itself, so it needs no network and works for any kind.
"""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import FigureBase
from matplotlib.patches import Rectangle
from matplotlib.ticker import PercentFormatter

from ...engine.traces import Trace, court_for, serves_for, trace
from ...players.core.policy import Policy
from ...players.store.loading import Entrant, load_entrant
from ...pong_env.drawing import Scene
from ...pong_env.memory import Memory
from ...pong_env.observations.foresight import PLAIN, known_physics, with_foresight
from ...pong_env.rules import Rules
from ...pong_env.turn import Turn
from ...utils.errors import UserError
from ...utils.storage.run_folder import spread
from ...viewer.panels import STATE_NAMES
from .picture import Picture

POINTS, MOST_FRAMES, MOST_MOMENTS, SHOWN_MOMENTS = 8, 400, 40, 3
OTHER_VALUES, MOST_VALUES = 12, 24  # that each of a state's values is set to; that a state may have
SHIFTS = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)  # by which a patch is moved, as shares of the height
HEAT = colormaps["inferno"]


class Moment(NamedTuple):
    game: int
    frame: int
    obs: np.ndarray
    memory: Memory


class _Recorder(Policy):
    """Plays as another policy does, and keeps what that is given at each decision."""

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy.frameskip, policy.view)
        self.policy, self.moments = policy, list[Moment]()

    def initial_memory(self) -> Memory:
        return self.policy.initial_memory()

    def decide(self, obs: np.ndarray, turn: Turn) -> np.ndarray:
        for row in np.flatnonzero(turn.frames < MOST_FRAMES):
            memory = {name: array[row].copy() for name, array in turn.memory.items()}
            self.moments.append(Moment(turn.rows[row], turn.frames[row], obs[row].copy(), memory))
        return self.policy.decide(obs, turn)


class Attention(NamedTuple):
    point: Trace
    moments: list[Moment]
    # The share of the changes to each part that change the move: [moments, values] for a state,
    # and [moments, height, width] for an image.
    shares: np.ndarray


Changes = Iterator[tuple[object, list[np.ndarray]]]  # a part's index, and changed observations


def _changed_values(obs: np.ndarray, usual: np.ndarray) -> Changes:
    """Set each value to others that it takes in play. The earlier ones of a stack move with it."""
    for column, others in enumerate(usual.T):
        changed = np.repeat(obs[None], len(others), axis=0).astype(obs.dtype)
        rows = changed.reshape(len(others), -1, obs.shape[-1])
        rows[..., column] = rows[..., column] - rows[:, -1:, column] + others[:, None]
        yield column, list(changed)


def _changed_patches(obs: np.ndarray) -> Changes:
    """Erase each patch that shows anything, and move it up and down. Patches overlap by half."""
    height, width = obs.shape[-2:]
    side = max(height // 8, 2)
    corners = (range(0, size - side // 2, side // 2) for size in (height, width))
    for top, left in itertools.product(*corners):
        rows, columns = slice(top, top + side), slice(left, left + side)
        if not (patch := obs[..., rows, columns]).any():
            continue
        changed = [erased := obs.copy()]
        erased[..., rows, columns] = 0
        for shift in (*SHIFTS, *(-one for one in SHIFTS)):
            start = min(max(top + round(shift * height), 0), height - patch.shape[-2])
            changed.append(moved := erased.copy())
            target = moved[..., start : start + patch.shape[-2], columns]
            target[...] = np.where(abs(patch) > abs(target), patch, target)
        yield (rows, columns), changed


def _changes_move(
    policy: Policy, rules: Rules, point: Trace, moment: Moment, changed: np.ndarray
) -> np.ndarray:
    """Return which of some observations get another move, with the same memory and noise."""
    side, count, moves = point.serve.side, len(changed), []
    if policy.view.foresight:
        changed = with_foresight(changed[..., :PLAIN].copy(), known_physics(rules, side))
    court = court_for([point.serve] * count, rules)
    games, court.ages[:] = court.serve(), moment.frame
    for obs in (changed, np.repeat(moment.obs[None], count, axis=0)):
        memory = {name: np.repeat(one[None], count, axis=0) for name, one in moment.memory.items()}
        moves.append(np.array(policy.decide(obs, Turn(court, side, games, memory))))
    return moves[0] != moves[1]


def attention_of(player: Entrant, rules: Rules) -> Attention:
    """Measure it over the longest of a few points against predictor."""
    recorder = _Recorder(policy := player.policy())
    serves = serves_for(POINTS, 0, player.home_side(rules) or 0)
    points = trace(recorder, load_entrant("predictor").policy(), serves, rules)
    point = points[game := int(np.argmax([len(one.actions) for one in points]))]
    moments = spread([one for one in recorder.moments if one.game == game], MOST_MOMENTS)
    shape = [*moments[0].obs.shape]
    if policy.view.kind == "pixels" and len(shape) > 1 and min(shape[-2:]) >= 4:
        shape, changes_of = shape[-2:], _changed_patches
    elif (width := PLAIN if policy.view.foresight else shape[-1]) <= MOST_VALUES:
        seen = np.array([*(one.obs for one in recorder.moments), *policy.view.samples(9)])
        levels, values = np.linspace(0, 1, OTHER_VALUES), seen.reshape(-1, shape[-1])[:, :width]
        usual = np.quantile(values, levels, axis=0, method="nearest")
        shape, changes_of = [width], functools.partial(_changed_values, usual=usual)
    else:
        raise UserError(f"Its transform gives {width} values, which are too many to show.")
    sums, counts = np.zeros((2, len(moments), *shape))
    for number, moment in enumerate(moments):
        if parts := [*changes_of(moment.obs)]:
            changed = np.array([one for _, some in parts for one in some])
            differs = _changes_move(policy, rules, point, moment, changed)
            for (part, _), own in zip(parts, differs.reshape(len(parts), -1), strict=True):
                sums[number][part] += own.mean()
                counts[number][part] += 1
    return Attention(point, moments, sums / np.maximum(counts, 1))


def _draw_state(axes: Axes, point: Trace, frame: int, inks: np.ndarray) -> None:
    """Draw the court. Each of the eight values has its mark, in its own colour."""
    scene, obs = Scene.from_row(point.scenes[frame].tolist()), point.obs[frame]
    boxes = [
        (0, 0, 256, 256, "#10141c"),
        *((*one, "grey") for one in np.reshape(scene.shapes, (-1, 4))),
    ]
    boxes += [(-112, scene.left, 8, scene.left_height, inks[4])]
    boxes += [(112, scene.right, 8, scene.right_height, inks[6])]
    for x, y, width, height, ink in boxes:
        corner = x - width / 2, y - height / 2
        axes.add_patch(Rectangle(corner, width, height, fc=ink, ec="#8a93a6", lw=0.5))
    axes.plot([scene.x] * 2, [-128, 128], color=inks[0], lw=1.5, zorder=1)
    axes.plot([-128, 128], [scene.y] * 2, color=inks[1], lw=1.5, zorder=1)
    axes.add_patch(Rectangle((scene.x - 5, scene.y - 5), 10, 10, fc="white", ec="grey", zorder=4))
    arrows = {2: (scene.x, scene.y, obs[2], 0), 3: (scene.x, scene.y, 0, obs[3])}
    arrows |= {5: (-96, scene.left, 0, obs[5]), 7: (96, scene.right, 0, obs[7])}
    for column, (x, y, *direction) in arrows.items():
        if any(direction):
            along = 26 * np.sign(direction)
            axes.arrow(x, y, *along, width=3, fc=inks[column], ec="#8a93a6", lw=0.4, zorder=3)
    axes.set(xlim=(-128, 128), ylim=(128, -128), aspect=1)


def _draw_image(axes: Axes, obs: np.ndarray, shares: np.ndarray, scale: Normalize) -> None:
    image = abs(obs.astype(float)).reshape(-1, *shares.shape).max(axis=0)
    light = (image / max(image.max(), 1e-9))[..., None]
    heat = HEAT(scale(shares))[..., :3]
    axes.imshow(heat + 0.55 * light * (1 - heat), interpolation="none")


def _draw_moment(figure: FigureBase, found: Attention, number: int) -> None:
    moment, shares = found.moments[number], found.shares[number]
    scale = Normalize(0, found.shares.max())
    axes = figure.add_subplot(title=f"frame {moment.frame}")
    axes.set_axis_off()
    if shares.ndim == 2:
        _draw_image(axes, moment.obs, shares, scale)
    else:
        _draw_state(axes, found.point, moment.frame, HEAT(scale(shares)))
    figure.colorbar(ScalarMappable(scale, HEAT), ax=axes, format=PercentFormatter(1, 0), shrink=0.8)


def _finding_in_image(shares: np.ndarray) -> str:
    """Say in which columns of its images, [height, width], the attention lies."""
    columns, edge = shares.sum(axis=0) / shares.sum(), max(shares.shape[1] // 8, 1)
    parts = {
        "its own end of the court": columns[:edge].sum(),
        "the court between the paddles": columns[edge:-edge].sum(),
        "the far end": columns[-edge:].sum(),
    }
    ranked = [f"{parts[name]:.0%} on {name}" for name in sorted(parts, key=lambda n: -parts[n])]
    return f"Its attention is {ranked[0]}, {ranked[1]} and {ranked[2]}."


def _draw_values(figure: FigureBase, found: Attention, names: list[str]) -> None:
    axes, frames = figure.add_subplot(xlabel="frame"), [one.frame for one in found.moments]
    extent = 0, frames[-1] + 1, len(names) - 0.5, -0.5
    image = axes.imshow(found.shares.T, HEAT, vmin=0, aspect="auto", interpolation="none")
    image.set_extent(extent)
    axes.set_yticks(range(len(names)), names)
    figure.colorbar(image, format=PercentFormatter(1, 0))


def attention_pictures(player: Entrant, rules: Rules) -> list[Picture]:
    found = attention_of(player, rules)
    view, means = player.policy().view, found.shares.mean(axis=0)
    if not means.any():
        about = "There is no picture, since no change to what it sees altered its move."
        return [Picture("attention", "What it attends to", about)]
    # From each part of the point comes the moment at which the most changes altered its move.
    parts = np.array_split(np.arange(len(found.moments)), min(SHOWN_MOMENTS, len(found.moments)))
    shown = [max(part, key=lambda number: found.shares[number].sum()) for part in parts]
    panels = [functools.partial(_draw_moment, found=found, number=number) for number in shown]
    about = f"The longest of {POINTS} points against predictor, with this player on the left. "
    if means.ndim == 2:
        about += (
            "These are the images that it saw. Each patch was erased, and moved up and down. The "
            "brighter the colour, the more of those changes altered its move."
        )
        about = about if view.transform else f"{_finding_in_image(means)} {about}"
    else:
        is_plain = len(means) == view.width and view.kind != "pixels"
        names = [*STATE_NAMES] if is_plain else []
        names += [f"input {number + 1}" for number in range(len(means) - len(names))]
        about += (
            "Each value that it sees was set to others. The brighter the colour, the more of those "
            "changes altered its move."
        ) + " The lines stand for the ball's x and y, and the arrows for velocities." * is_plain
        panels = [*panels * is_plain, functools.partial(_draw_values, found=found, names=names)]
        if top := [names[one] for one in np.argsort(-means)[:2] if means[one]]:
            about = f"It attends most to {' and '.join(top)}. {about}"
    return [Picture("attention", "What it attends to", about, panels, 2.6)]
