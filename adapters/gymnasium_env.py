"""`Pongbox-v1`: one side of the game, against any player. An episode is one point."""

import inspect
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ..engine.matches import contestants
from ..players.store.named_code import Code
from ..players.store.player_spec import PlayerLike
from ..pong_env.court import DRAWN, LEFT_WON, LIVE, RIGHT_WON, checked_actions, end_flags
from ..pong_env.observations.transforms import Transform
from ..pong_env.rules import FRAMES_PER_SECOND, RulesLike, side_index
from ..utils.errors import UserError, unknown
from .seeding import GeneratorWatch, game_seed
from .stepped_games import (
    RENDER_MODES,
    InvalidAction,
    SteppedGames,
    checked_action,
    checked_frameskip,
    view_of,
)

__all__ = ["PongboxEnv", "PongboxVectorEnv"]


class UnknownOption(UserError, TypeError):
    """Both a ValueError, as any mistake is, and the TypeError that Python raises for a keyword."""


class _Agent:
    """The options of both environments, and the games that they describe."""

    def __init__(
        self,
        games: int,
        render_mode: str | None,
        /,
        *,
        opponent: PlayerLike = "tracker",
        side: str = "left",
        obs: str = "state",
        frameskip: int = 1,
        size: int = 32,
        stack: int | None = None,
        delay: int = 0,
        hide: str | None = None,
        noise: float = 0.0,
        flicker: float = 0.0,
        sticky: float = 0.0,
        transform: Transform | None = None,
        rules: RulesLike = None,
        code: Code = (),
        **others: Any,
    ) -> None:
        for name in others:
            valid = inspect.signature(_Agent).parameters.keys() - {"games", "others"}
            raise UnknownOption(unknown("option", name, sorted(valid)))
        self.side, self.frameskip = side_index(side), checked_frameskip(frameskip)
        self.view = view_of(obs, size, stack, transform, delay, hide, noise, flicker, sticky)
        (rival,), agreed = contestants([opponent], rules, 0, code)
        self.watch, self.view = GeneratorWatch(), self.view.under(agreed)
        self.space = self.view.space(agreed)
        policies = (rival.policy(), self.view) if self.side else (self.view, rival.policy())
        names = (rival.label, "agent") if self.side else ("agent", rival.label)
        self.games = SteppedGames(games, agreed, policies, [self.frameskip], names, render_mode)

    def observe(self) -> np.ndarray:
        return self.games.observe(self.side, self.view)


def _check_options(options: dict[str, Any] | None, *valid: str) -> None:
    if others := list((options or {}).keys() - set(valid)):
        raise unknown("reset option", str(others[0]), valid or ["(there are none)"])


class PongboxEnv(gymnasium.Env):
    """Options: opponent, side, obs, frameskip, size, stack, transform, rules, code, handicaps."""

    metadata = {"render_modes": RENDER_MODES, "render_fps": FRAMES_PER_SECOND}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self._agent, self.render_mode = _Agent(1, render_mode, **options), render_mode
        self.observation_space = self._agent.space
        self.action_space = gymnasium.spaces.Discrete(3)
        self.metadata = self.metadata | {"render_fps": FRAMES_PER_SECOND / self._agent.frameskip}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        _check_options(options)
        super().reset(seed=seed)
        self._agent.games.reset([self._agent.watch.new_seed(self.np_random, seed is not None)])
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        agent = self._agent
        court = agent.games.loop.court
        if court.status.item() != LIVE:
            raise gymnasium.error.ResetNeeded("The point is over. Call reset().")
        court.actions[agent.side, 0] = checked_action(action)
        reward = agent.games.play(agent.frameskip).item(agent.side)
        status = court.status.item()
        info = {} if status == LIVE else {"is_success": status == LEFT_WON + agent.side}
        return self._observe(), reward, status in (LEFT_WON, RIGHT_WON), status == DRAWN, info

    def _observe(self) -> Any:
        if self.render_mode == "human":
            self.render()
        return self._agent.view.present(self._agent.observe()[0])

    def render(self) -> Any:
        return self._agent.games.render(self._agent.frameskip)

    def close(self) -> None:
        self._agent.games.close()


class PongboxVectorEnv(VectorEnv):
    """Many games in one set of arrays. A game that ends is reset by the next step."""

    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        *,
        max_episode_steps: int | None = None,
        disable_env_checker: bool | None = None,
        **options: Any,
    ) -> None:
        """The last two are `gymnasium.make`'s own. No checker runs on a vector environment."""
        if max_episode_steps not in (None, -1) and not (
            isinstance(max_episode_steps, int | np.integer) and max_episode_steps > 0
        ):
            raise UserError(f"max_episode_steps should be 1 or more, not {max_episode_steps!r}.")
        self._most_steps = np.inf if max_episode_steps in (None, -1) else max_episode_steps
        self._agent = _Agent(num_envs, render_mode, **options)
        self.num_envs, self.render_mode = num_envs, render_mode
        self.metadata = PongboxEnv.metadata | {
            "autoreset_mode": AutoresetMode.NEXT_STEP,
            "render_fps": FRAMES_PER_SECOND / self._agent.frameskip,
        }
        self.single_observation_space = self._agent.space
        self.single_action_space = gymnasium.spaces.Discrete(3)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        """`seed` is a list with one for each game, or the first of consecutive ones."""
        _check_options(options, "reset_mask")
        count, mask = self.num_envs, np.asarray((options or {}).get("reset_mask", True), np.bool_)
        if mask.shape not in ((), (count,)):
            raise UserError(f"reset_mask should have shape ({count},), not {mask.shape}.")
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            seed = range(seed, seed + count)
        drawn = self._agent.watch.new_seed(self.np_random)
        if seed is None and drawn is not None:
            seed = range(drawn, drawn + count)
        if seed is not None and len(seed) != count:
            raise UserError(f"A list of seeds should have one for each of the {count} games.")
        seeds = [
            None if one is None else game_seed(np.random.SeedSequence(one))
            for one in ([None] * count if seed is None else seed)
        ]
        self._agent.games.reset(seeds, np.flatnonzero(np.broadcast_to(mask, count)))
        return self._observe(), {}

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        agent = self._agent
        court = agent.games.loop.court
        try:
            court.actions[agent.side] = checked_actions(actions, self.num_envs, "The")
        except UserError as error:
            raise InvalidAction(str(error)) from None
        over = np.flatnonzero(court.status)
        rewards = agent.games.play(agent.frameskip)[agent.side].copy()
        if len(over):
            agent.games.serve(over)
        terminated, truncated = end_flags(court.status)
        info = {}
        if (ended := terminated | truncated).any():
            info = {"is_success": court.status == LEFT_WON + agent.side, "_is_success": ended}
        obs = self._observe()
        if self._most_steps < np.inf:
            out_of_steps = np.ceil(court.ages / agent.frameskip) >= self._most_steps
            truncated |= out_of_steps
            court.abandon_points(np.flatnonzero(out_of_steps))
        return obs, rewards, terminated, truncated, info

    def _observe(self) -> Any:
        if self.render_mode == "human":
            self.render()
        return self._agent.view.present(self._agent.observe())

    def render(self) -> Any:
        if self.render_mode == "rgb_array":
            return tuple(self._agent.games.image(game) for game in range(self.num_envs))
        return self._agent.games.render(self._agent.frameskip)

    def close_extras(self, **kwargs: Any) -> None:
        self._agent.games.close()


# Gymnasium finds an environment only if importing its module registers it.
if "Pongbox-v1" not in gymnasium.registry:
    gymnasium.register(
        "Pongbox-v1",
        entry_point=f"{__name__}:PongboxEnv",
        vector_entry_point=f"{__name__}:PongboxVectorEnv",
    )
