"""All that touches pygame: a window that shows images and reports keys."""

import os
from collections.abc import Sequence
from typing import Any

from PIL import Image

from ..pong_env.drawing import BALL, BAR, CAPTION, COLOURS
from ..utils.errors import UserError

FOOTER = 26


def open_display() -> Any:
    """Return pygame with its display started.

    A driver that shows nothing counts only if it was asked for.
    """
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    import pygame

    try:
        pygame.display.init()
        blind = pygame.display.get_driver() in ("dummy", "offscreen", "evdev")
        if not blind or os.environ.get("SDL_VIDEODRIVER"):
            return pygame
        pygame.display.quit()
    except pygame.error:
        pass
    raise UserError("There is no display for a window. `pongbox gif A B` records without one.")


class Screen:
    """A window that the user may resize. Its picture keeps its shape, and fills what it can."""

    def __init__(self, size: tuple[int, int]) -> None:
        self.pygame = pygame = open_display()
        pygame.font.init()
        pygame.display.set_caption("pongbox")
        self.surface = pygame.display.set_mode((size[0], size[1] + FOOTER), pygame.RESIZABLE)
        self.is_full, self._windowed = False, self.surface.get_size()
        self.held: set[str] = set()
        self._fonts: dict[int, Any] = {}
        self._clock = pygame.time.Clock()

    def pressed(self) -> list[str]:
        """Return the names of the keys pressed since the last call.

        Closing the window is `escape`.
        """
        pygame, keys = self.pygame, []
        for event in pygame.event.get():
            if event.type == pygame.QUIT:
                keys.append("escape")
            elif event.type == pygame.KEYDOWN:
                keys.append(pygame.key.name(event.key))
                self.held.add(keys[-1])
            elif event.type == pygame.KEYUP:
                self.held.discard(pygame.key.name(event.key))
        return keys

    @property
    def room(self) -> tuple[int, int]:
        """The pixels that there are for the picture."""
        width, height = self.surface.get_size()
        return max(width, 1), max(height - FOOTER, 1)

    def switch_fullscreen(self) -> None:
        display = self.pygame.display
        if self.is_full:
            self.surface = display.set_mode(self._windowed, self.pygame.RESIZABLE)
        else:
            self._windowed = self.surface.get_size()
            self.surface = display.set_mode(display.get_desktop_sizes()[0], self.pygame.FULLSCREEN)
            display.set_window_position((0, 0))  # only a window manager would do that unasked
        self.is_full = not self.is_full

    def widen(self, pixels: int) -> None:
        """Make the window wider or narrower at both ends, so that the court stays where it is."""
        if not self.is_full:
            display, (width, height) = self.pygame.display, self.surface.get_size()
            x, y = display.get_window_position()
            self.surface = display.set_mode(
                (max(width + pixels, 64), height), self.pygame.RESIZABLE
            )
            display.set_window_position((max(x - pixels // 2, 0), y))

    def present(
        self, images: Sequence[Image.Image], footer: str, message: Sequence[str] = ()
    ) -> None:
        """Show images of one height in a row, above a line of text and under a message's lines."""
        pygame, left = self.pygame, 0
        picture = pygame.Surface((sum(image.width for image in images), images[0].height))
        for image in images:
            pixels = pygame.image.frombytes(image.convert("RGB").tobytes(), image.size, "RGB")
            picture.blit(pixels, (left, 0))
            left += image.width
        place = picture.get_rect().fit(pygame.Rect((0, 0), self.room))
        if place.size != picture.get_size():
            picture = pygame.transform.smoothscale(picture, place.size)
        self.surface.fill(COLOURS[BAR])
        self.surface.blit(picture, place)
        self._write(footer, 20, CAPTION, self.room[1] + FOOTER // 2)
        for number, line in enumerate(message):
            size = place.height // (22 if number else 14)
            self._write(
                line,
                size,
                CAPTION if number else BALL,
                place.centery + (number + 1) * place.height // 14,
            )
        pygame.display.flip()

    def _write(self, line: str, size: int, colour: int, y: int) -> None:
        """Write a centred line, smaller if the window is too narrow for it."""
        width, size = self.room[0], max(size, 8)
        if size not in self._fonts:
            self._fonts[size] = self.pygame.font.Font(None, size)
        text = self._fonts[size].render(f" {line} ", True, COLOURS[colour], COLOURS[BAR])
        if text.get_width() > width:
            text = self.pygame.transform.smoothscale_by(text.convert(32), width / text.get_width())
        self.surface.blit(text, text.get_rect(center=(width // 2, y)))

    def wait(self, rate: float) -> None:
        self._clock.tick(rate)

    def close(self) -> None:
        self.pygame.display.quit()
