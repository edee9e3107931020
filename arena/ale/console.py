"""One emulated Atari 2600 with Pong in it, and its RAM read as positions on our court."""

from typing import NamedTuple

import numpy as np

from ...pong_env.motion import CONTACT, WALL
from ...utils.errors import import_extra

# Atari's paddles move on every second frame, and over two frames its ball flies about as far as
# our serve does in one. So one frame of ours is two of Atari's.
FRAMES_PER_STEP = 2
FRAMES_PER_SECOND = 60
JOYSTICK = (0, 3, 4)  # stay, up and down, all without the fire button

# Addresses in the RAM. The agent has the right paddle, and the computer the left.
BALL_X, BALL_Y, BALL_VX, BALL_VY, AGENT_Y, COMPUTER_Y = 49, 54, 58, 56, 51, 50
COMPUTER_SCORE, AGENT_SCORE = 13, 14
# The ball turns round at these values of BALL_X and BALL_Y, which become our lines and walls.
COMPUTER_LINE, AGENT_LINE, TOP, BOTTOM = 68, 188, 44, 207
# Add this to a paddle's byte to get the BALL_Y that is level with its centre on the screen.
PADDLE_CENTRES = {AGENT_Y: 6.5, COMPUTER_Y: 5.0}
X_SCALE = 2 * float(CONTACT) / (AGENT_LINE - COMPUTER_LINE)
Y_SCALE = 2 * float(WALL) / (BOTTOM - TOP)


def court_x(ball_x: float | np.ndarray) -> float | np.ndarray:
    """Convert a BALL_X to our pixels. The court is mirrored, so that the agent is on the left."""
    return ((COMPUTER_LINE + AGENT_LINE) / 2 - ball_x) * X_SCALE


def court_y(ball_y: float | np.ndarray) -> float | np.ndarray:
    return (ball_y - (TOP + BOTTOM) / 2) * Y_SCALE


class Position(NamedTuple):
    """Atari's game in our pixels and frames, with the agent on the left."""

    x: float
    y: float
    vx: float
    vy: float
    own: float
    opponent: float


class Console:
    def __init__(self, seed: int, sticky: float, max_frames: int) -> None:
        ale_py = import_extra("ale_py", "atari")
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        self._ale = ale_py.ALEInterface()
        self._ale.setInt("random_seed", seed % 2**31)
        self._ale.setFloat("repeat_action_probability", sticky)
        self._ale.loadROM(ale_py.roms.get_rom_path("pong"))
        self._ale.reset_game()
        self.max_frames, self.frames = max_frames, 0
        self._ram = self._ale.getRAM().tolist()

    @property
    def is_won_or_lost(self) -> bool:
        return self._ale.game_over()

    @property
    def is_over(self) -> bool:
        return self.is_won_or_lost or self.frames >= self.max_frames

    @property
    def has_ball(self) -> bool:
        """Whether a point is being played. Between points the ball is gone for about a second."""
        return self._ram[BALL_Y] != 0 and self._ram[BALL_VX] != 0

    @property
    def points(self) -> tuple[int, int]:
        """The agent's points and the computer's."""
        return self._ram[AGENT_SCORE], self._ram[COMPUTER_SCORE]

    def step(self, action: int) -> None:
        """Hold one of our actions for one of our frames."""
        for _ in range(FRAMES_PER_STEP):
            if not self.is_over:
                self._ale.act(JOYSTICK[action])
                self.frames += 1
        self._ram = self._ale.getRAM().tolist()

    def position(self) -> Position:
        """Read the RAM. A ball that has passed a paddle is shown on its line, as in our game."""
        ram = self._ram
        leftward, downward = ((ram[address] + 128) % 256 - 128 for address in (BALL_VX, BALL_VY))
        return Position(
            float(court_x(min(max(ram[BALL_X], COMPUTER_LINE), AGENT_LINE))),
            float(court_y(min(max(ram[BALL_Y], TOP), BOTTOM))),
            leftward * FRAMES_PER_STEP * X_SCALE,
            downward * FRAMES_PER_STEP * Y_SCALE,
            *(
                min(max(float(court_y(ram[address] + centre)), -128.0), 128.0)
                for address, centre in PADDLE_CENTRES.items()
            ),
        )

    def screen(self) -> np.ndarray:
        """Return the screen as numbers in Atari's palette, uint8 [210, 160]."""
        return self._ale.getScreen()

    def picture(self) -> np.ndarray:
        """Return the screen in colour, uint8 [210, 160, 3]."""
        return self._ale.getScreenRGB()
