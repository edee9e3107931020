"""Finding out whether a teacher gives the same advice upside down."""

import numpy as np

from ....pong_env.court import LIVE, Court
from ....pong_env.memory import GameMemory
from ....pong_env.observations.observer import Observer
from ....pong_env.rules import Rules
from ....pong_env.streams import TEACHER
from ....pong_env.turn import Turn
from ....utils.seeds import seeded_globals
from ...core.policy import Policy, decide_with
from ...inputs.symmetry import FRAMES, GAMES, mirrored_courts, play_mirrored

# A student that is flipped disagrees with its teacher on at least half of this share of its moves.
MOST_LOPSIDED = 0.03


def lopsidedness(teacher: Policy, rules: Rules, side: int) -> float:
    """Return the share of a teacher's advice that changes when the game is turned upside down.

    What changes by chance, when it is asked about the same games again, is not counted.
    """
    upright, flipped = mirrored_courts(rules, teacher.view.handicaps.delay)
    askers = [(Observer(side), GameMemory(GAMES)) for _ in range(3)]
    has_past = teacher.view.stack > 1 or teacher.initial_memory()
    stride = teacher.frameskip if has_past else 4
    rng, changes = np.random.default_rng(0), []

    def advice(number: int, court: Court, games: np.ndarray) -> np.ndarray:
        observer, memory = askers[number]
        keys = court.point_keys.copy()
        court.point_keys[:] += np.uint64(number)  # so that each asker has its own luck
        obs, turn = (
            observer.observe(court, teacher.view, games),
            Turn(court, side, games, {}, TEACHER),
        )
        given = decide_with(teacher, obs, turn, memory, advises=True)
        court.point_keys[:] = keys
        return given

    with seeded_globals(0, with_torch=False):
        for _ in range(FRAMES // stride):
            if not len(games := np.flatnonzero(upright.status == LIVE)):
                break
            first, again = advice(0, upright, games), advice(1, upright, games)
            upside_down = advice(2, flipped, games)[:, [0, 2, 1]]
            changes.append((abs(first - upside_down) - abs(first - again)).sum(axis=1) / 2)
            play_mirrored(upright, flipped, stride, rng)
    return float(np.concatenate(changes).mean())
