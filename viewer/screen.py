"""All that touches pygame: a window that shows images and reports keys."""

import os
from collections.abc import Sequence
from typing import Any

from PIL import Image

from ..pong_env.drawing import BAR, CAPTION, COLOURS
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
    def __init__(self, size: tuple[int, int]) -> None:
        self.pygame = pygame = open_display()
        pygame.font.init()
        pygame.display.set_caption("pongbox")
        self.surface = pygame.display.set_mode((size[0], size[1] + FOOTER))
        self.held: set[str] = set()
        self._font, self._clock = pygame.font.Font(None, 20), pygame.time.Clock()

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

    def present(self, images: Sequence[Image.Image], footer: str) -> None:
        """Show images of one height in a row, above a line of text."""
        pygame, left = self.pygame, 0
        width, height = sum(image.width for image in images), images[0].height
        if self.surface.get_width() != width:
            x, y = pygame.display.get_window_position()
            x -= (width - self.surface.get_width()) // 2  # so that the court stays where it is
            self.surface = pygame.display.set_mode((width, height + FOOTER))
            pygame.display.set_window_position((max(x, 0), y))
        self.surface.fill(COLOURS[BAR])
        for image in images:
            pixels = pygame.image.frombytes(image.convert("RGB").tobytes(), image.size, "RGB")
            self.surface.blit(pixels, (left, 0))
            left += image.width
        text = self._font.render(footer, True, COLOURS[CAPTION])
        self.surface.blit(text, text.get_rect(center=(width // 2, height + FOOTER // 2)))
        pygame.display.flip()

    def wait(self, rate: float) -> None:
        self._clock.tick(rate)

    def close(self) -> None:
        self.pygame.display.quit()
