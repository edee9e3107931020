"""The court at full size and in colour, for people."""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from .court import Court
from .motion import CONTACT, WALL

BACKGROUND, BAR, NET, BALL, LEFT, RIGHT, CAPTION = range(7)
COLOURS = [
    (16, 20, 28),
    (32, 38, 52),
    (52, 60, 78),
    (255, 255, 255),
    (86, 180, 233),
    (240, 160, 50),
    (160, 168, 184),
]
HEADER, LINE, NAME_ROOM = 36, 12, 96
# Blends of each text colour with the bar, so that text is smooth in a palette image.
SHADES = [
    tuple(
        round(bar + (ink - bar) * step / 6) for bar, ink in zip(COLOURS[BAR], colour, strict=True)
    )
    for colour in COLOURS[BALL:]
    for step in range(1, 6)
]


class Scene(NamedTuple):
    """One game at one moment, in court coordinates."""

    x: float
    y: float
    vx: float
    vy: float
    left: float
    right: float
    left_height: float
    right_height: float
    shapes: tuple[float, ...] = ()  # a variant's rectangles: x, y, width and height of each in turn

    @classmethod
    def of(cls, court: Court, game: int = 0) -> "Scene":
        return cls.from_row(cls.columns(court)[:, game].tolist())

    @classmethod
    def from_row(cls, row: Sequence[float]) -> "Scene":
        return cls._make([*row[:8], tuple(row[8:])])

    @staticmethod
    def columns(court: Court, side: int = 0) -> np.ndarray:
        """Return every game's scene as an array [field, games], with this side on the left."""
        mirror, order = np.array([1 - 2 * side, 1], np.float32), slice(None, None, 1 - 2 * side)
        shapes = (court.shapes() * [*mirror, 1, 1]).reshape(court.games, -1).T
        ball, paddles = court.ball * np.tile(mirror, 2)[:, None], court.paddles[order]
        return np.concatenate(
            [ball, paddles, court.paddle_heights[order], shapes], dtype=np.float32
        )


def leaving(scene: Scene) -> Iterator[Scene]:
    """Yield the frames in which a missed ball flies on past the paddle and out of the court.

    A variant may end a point elsewhere, or with a ball that would take long to leave.
    """
    while CONTACT <= abs(scene.x) < 132 and scene.x * scene.vx > abs(scene.x) / 2:
        y, vy = scene.y + scene.vy, scene.vy
        if abs(y) > WALL:
            y, vy = (2 * float(WALL) - abs(y)) * (1 if y > 0 else -1), -vy
        scene = scene._replace(x=scene.x + scene.vx, y=y, vy=vy)
        yield scene


@functools.cache
def font_of(size: int) -> ImageFont.ImageFont | ImageFont.FreeTypeFont:
    try:
        # this font has accented letters, and Pillow's own has few
        return ImageFont.truetype("DejaVuSans.ttf", size - 1)
    except OSError:
        return ImageFont.load_default(size)


class Painter:
    """Draws scenes as palette images, under a bar with the names, the score and a caption."""

    def __init__(
        self, names: tuple[str, str] = ("", ""), caption: str = "", scale: int = 1
    ) -> None:
        self.names, self.caption, self.scale = names, caption, scale
        # a line under each name, which makes the bar taller
        self.details: tuple[str, str] = "", ""
        self._backdrop: tuple[object, Image.Image] | None = None

    @property
    def header(self) -> int:
        return HEADER + LINE if any(self.details) else HEADER

    @property
    def size(self) -> tuple[int, int]:
        return 256 * self.scale, (256 + self.header) * self.scale

    def draw(self, scene: Scene, score: tuple[int, int] | None = (0, 0)) -> Image.Image:
        text = (score, self.names, self.details, self.caption)
        if self._backdrop is None or self._backdrop[0] != text:
            self._backdrop = text, self._draw_backdrop(score)
        image = self._backdrop[1].copy()
        for x, y, width, height in np.reshape(scene.shapes, (-1, 4)).clip(-1e4, 1e4).tolist():
            self._fill_in_court(image, x, y, width, height, CAPTION)
        self._fill_in_court(image, -112, scene.left, 8, scene.left_height, LEFT)
        self._fill_in_court(image, 112, scene.right, 8, scene.right_height, RIGHT)
        self._fill(image, scene.x, scene.y, 8, 8, BALL)
        return image

    def _fill_in_court(
        self, image: Image.Image, x: float, y: float, width: float, height: float, colour: int
    ) -> None:
        hidden = max(height / 2 - 128 - y, 0)  # what overhangs the top wall would cover the bar
        self._fill(image, x, y + hidden / 2, width, max(height - hidden, 0), colour)

    def _fill(
        self, image: Image.Image, x: float, y: float, width: float, height: float, colour: int
    ) -> None:
        left = round((x - width / 2 + 128) * self.scale)
        top = round((y - height / 2 + 128 + self.header) * self.scale)
        right, bottom = left + round(width * self.scale), top + round(height * self.scale)
        image.paste(colour, (left, top, right, bottom))

    def _draw_backdrop(self, score: tuple[int, int] | None) -> Image.Image:
        image = Image.new("P", self.size, BACKGROUND)
        image.putpalette([channel for colour in (*COLOURS, *SHADES) for channel in colour])
        self._fill(image, 0, -128 - self.header / 2, 256, self.header, BAR)
        for y in range(-120, 128, 16):
            self._fill(image, 0, y, 2, 8, NET)
        self._write_name(image, self.names[0], 5, "lm", LEFT)
        self._write_name(image, self.names[1], 251, "rm", RIGHT)
        self._write(image, f"{score[0]} : {score[1]}" if score else "", 128, 12, "mm", BALL, 15, 56)
        self._write(image, self.details[0], 5, 28, "lm", LEFT, 11, 120)
        self._write(image, self.details[1], 251, 28, "rm", RIGHT, 11, 120)
        self._write(image, self.caption, 128, self.header - 7, "mm", CAPTION, 11, 248)
        return image

    def _write_name(self, image: Image.Image, name: str, x: int, anchor: str, colour: int) -> None:
        """Write a name in the largest size that fits, on two lines if need be."""
        name = " ".join(name.split())
        for size in (13, 12, 11):
            if font_of(size * self.scale).getlength(name) <= NAME_ROOM * self.scale:
                return self._write(image, name, x, 12, anchor, colour, size, NAME_ROOM)
        breaks = [found.start() for found in re.finditer(r"[ +_(/-]", name)] or [len(name) // 2]
        cut = min(breaks, key=lambda place: abs(place - len(name) / 2))
        for line, y in ((name[:cut], 7), (name[cut:], 17)):
            self._write(image, line, x, y, anchor, colour, 10, NAME_ROOM)
        return None

    def _write(
        self,
        image: Image.Image,
        text: str,
        x: int,
        y: int,
        anchor: str,
        colour: int,
        size: int,
        room: int,
    ) -> None:
        font, text = font_of(size * self.scale), " ".join(text.split())[:80]
        whole, kept = text, len(text)
        while font.getlength(text) > room * self.scale:  # names often differ only at their ends
            kept -= 1
            text = f"{whole[: kept // 2]}…{whole[len(whole) - (kept - kept // 2) :]}"
        cover = Image.new("L", (self.size[0], self.header * self.scale))
        ImageDraw.Draw(cover).text((x * self.scale, y * self.scale), text, 255, font, anchor)
        first = len(COLOURS) + 5 * (colour - BALL)
        ramp = [BAR, *range(first, first + 5), colour]
        shades = cover.point([ramp[round(6 * level / 255)] for level in range(256)])
        mask = cover.point([0] + [255] * 255)
        image.paste(Image.frombytes("P", shades.size, shades.tobytes()), (0, 0), mask)
