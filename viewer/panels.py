"""The window's side panels: what a player sees, and what it makes of it."""

import copy

import numpy as np
from PIL import Image, ImageDraw

from ..engine.loop import Loop
from ..pong_env.drawing import BALL, BAR, CAPTION, COLOURS, LEFT, NET, font_of

PANEL_WIDTH, MARGIN, LINE = 220, 14, 22
STATE_NAMES = "ball x", "ball y", "ball vx", "ball vy", "own y", "own vy", "other y", "other vy"


class _Panel:
    def __init__(self, size: tuple[int, int], colour: tuple[int, int, int]) -> None:
        self.image, self.colour = Image.new("RGB", size, COLOURS[BAR]), colour
        self.draw, self.top = ImageDraw.Draw(self.image), MARGIN

    def heading(self, text: str) -> None:
        self.draw.text((MARGIN, self.top + 8), text, COLOURS[BALL], font_of(16))
        self.top += LINE + 12

    def bar(self, name: str, value: float, low: float, high: float) -> None:
        def at(amount: float) -> float:
            return 82 + 78 * (min(max(amount, low), high) - low) / (high - low)

        draw, top = self.draw, self.top
        draw.text((MARGIN, top), name, COLOURS[CAPTION], font_of(14))
        draw.rectangle((at(low), top + 3, at(high), top + 13), COLOURS[NET])
        draw.rectangle((at(min(value, 0)), top + 3, at(max(value, 0)), top + 13), self.colour)
        draw.text((PANEL_WIDTH - 10, top), f"{value:.2f}", COLOURS[BALL], font_of(14), "ra")
        self.top += LINE

    def picture(self, stack: np.ndarray) -> None:
        """Draw a stack of images as one, with the older ones dimmer."""
        side = PANEL_WIDTH - 2 * MARGIN
        fades = np.linspace(1, 0.4, len(stack))[::-1, None, None]
        grey = Image.fromarray((stack * fades).max(axis=0).astype(np.uint8))
        self.image.paste(grey.resize((side, side), Image.Resampling.NEAREST), (MARGIN, self.top))
        self.top += side + 8


def draw_panel(loop: Loop, side: int, size: tuple[int, int]) -> Image.Image:
    own = loop.sides[side]
    policy = own.lineup.policies[0]
    # Look through a copy of the observer, since looking adds an image to a pixel stack.
    obs = copy.deepcopy(own.observer).observe(loop.court, policy.view)
    memory = own.memory.recall(policy.initial_memory(), np.arange(1), loop.court.ages == 0)
    try:
        probabilities, value = policy.explain_with(obs, memory) if memory else policy.explain(obs)
    except NotImplementedError:  # a policy with `decide` alone: show what it is doing
        probabilities, value = np.eye(3)[loop.court.actions[side, 0]], None
    obs = obs[:, -1] if obs.ndim == 3 else obs  # the newest of a stack of states

    panel = _Panel(size, COLOURS[LEFT + side])
    panel.heading("sees (mirrored)" if side else "sees")
    if obs.ndim == 4:
        panel.picture(obs[0])
    else:
        obs = obs[..., : len(STATE_NAMES)] if policy.view.foresight else obs
        is_state = obs.size == policy.view.width
        for index, number in enumerate(obs.reshape(-1)[:12].tolist()):
            panel.bar(
                STATE_NAMES[index] if is_state and index < 8 else f"input {index}", number, -1, 1
            )
    panel.heading("would do")
    for name, probability in zip(("stay", "up", "down"), probabilities.tolist(), strict=True):
        panel.bar(name, probability, 0, 1)
    if value is not None:
        panel.heading("expects")
        panel.bar("value", value, -1, 1)
    return panel.image
