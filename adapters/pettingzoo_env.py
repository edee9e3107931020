"""Both sides of the game as a PettingZoo environment. An episode is one point."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np

from ..pong_env.court import DRAWN, LEFT_WON, RIGHT_WON
from ..pong_env.rules import FRAMES_PER_SECOND, Rules, RulesLike
from ..utils.errors import UserError, import_extra, unknown
from .seeding import GeneratorWatch
from .stepped_games import (
    RENDER_MODES,
    InvalidAction,
    SteppedGames,
    checked_action,
    checked_frameskip,
    view_of,
)

if not TYPE_CHECKING:
    import_extra("pettingzoo", "pettingzoo")

from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import parallel_to_aec

__all__ = ["env", "parallel_env"]
AGENTS = ("player_0", "player_1")  # left, right


def _per_agent(name: str, value: Any, default: Any) -> list[Any]:
    """Return a value for each agent, given one for both, a pair, or a dict by agent."""
    if isinstance(value, Mapping):
        if strangers := list(value.keys() - set(AGENTS)):
            raise unknown("agent", str(strangers[0]), AGENTS)
        return [value.get(agent, default) for agent in AGENTS]
    if isinstance(value, str) or not isinstance(value, Sequence):
        return [value, value]
    if len(value) != 2:
        raise UserError(f"{name} is one value, or one for each of the two agents, not {value!r}.")
    return list(value)


class PongboxParallelEnv(ParallelEnv):
    """A step plays up to the next frame on which either agent is due.

    `infos[agent]["due"]` says whether its next action counts; if not, it holds its last one.
    """

    def __init__(
        self,
        *,
        obs: Any = "state",
        frameskip: Any = 1,
        size: Any = 32,
        stack: Any = None,
        delay: Any = 0,
        hide: Any = None,
        noise: Any = 0.0,
        flicker: Any = 0.0,
        sticky: Any = 0.0,
        transform: Any = None,
        rules: RulesLike = None,
        max_cycles: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        """`max_cycles` truncates a point after that many steps, if the rules have not ended it."""
        self._skips = [checked_frameskip(skip) for skip in _per_agent("frameskip", frameskip, 1)]
        options = [
            ("obs", obs, "state"),
            ("size", size, 32),
            ("stack", stack, None),
            ("transform", transform, None),
        ]
        options += [
            ("delay", delay, 0),
            ("hide", hide, None),
            ("noise", noise, 0),
            ("flicker", flicker, 0),
            ("sticky", sticky, 0),
        ]
        columns = [_per_agent(*option) for option in options]
        agreed = Rules.of(rules)
        self._views = [view_of(*values).under(agreed) for values in zip(*columns, strict=True)]
        self._games = SteppedGames(1, agreed, self._views, self._skips, AGENTS, render_mode)
        self.metadata = {
            "name": "pongbox_v1",
            "render_modes": RENDER_MODES,
            "render_fps": FRAMES_PER_SECOND / min(self._skips),
            "is_parallelizable": True,
        }
        self.possible_agents, self.agents = list(AGENTS), []
        self.max_cycles, self.render_mode = max_cycles, render_mode
        spaces = [view.space(agreed) for view in self._views]
        self.observation_spaces = dict(zip(AGENTS, spaces, strict=True))
        self.action_spaces = {agent: gymnasium.spaces.Discrete(3) for agent in AGENTS}
        self.np_random, self._watch = np.random.default_rng(), GeneratorWatch()
        self._seen: dict[int, np.ndarray] = {}
        self._cycles = 0

    def observation_space(self, agent: str) -> gymnasium.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gymnasium.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        """There are no options, and PettingZoo's convention is to ignore unknown ones."""
        if seed is not None:
            self.np_random = np.random.default_rng(seed)
        self._games.reset([self._watch.new_seed(self.np_random, seed is not None)])
        self.agents, self._cycles = list(AGENTS), 0
        return self._observe(False), self._infos(False)

    def step(self, actions: dict[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        court = self._games.loop.court
        if not self.agents:
            if actions:
                raise gymnasium.error.ResetNeeded("The point is over. Call reset().")
            return {}, {}, {}, {}, {}
        for side, action in self._due_actions(actions).items():
            court.actions[side, 0] = action
        frames = min(skip - court.ages.item() % skip for skip in self._skips)
        rewards = self._games.play(frames)[:, 0].tolist()
        self._cycles += 1
        status = court.status.item()
        terminated = status in (LEFT_WON, RIGHT_WON)
        out_of_cycles = self.max_cycles is not None and self._cycles >= self.max_cycles
        truncated = not terminated and (status == DRAWN or out_of_cycles)
        if over := terminated or truncated:
            self.agents = []
        ends = dict.fromkeys(AGENTS, terminated), dict.fromkeys(AGENTS, truncated)
        return (
            self._observe(over),
            dict(zip(AGENTS, rewards, strict=True)),
            *ends,
            self._infos(over),
        )

    def _due_actions(self, actions: dict[str, Any]) -> dict[int, int]:
        if strangers := list(actions.keys() - set(AGENTS)):
            raise unknown("agent", str(strangers[0]), AGENTS)
        due = {side: agent for side, agent in enumerate(AGENTS) if self._is_due(side)}
        if missing := list(set(due.values()) - actions.keys()):
            raise InvalidAction(f"{missing[0]} is due, and has no action.")
        return {side: checked_action(actions[agent]) for side, agent in due.items()}

    def _is_due(self, side: int) -> bool:
        return self._games.loop.court.ages.item() % self._skips[side] == 0

    def _infos(self, over: bool) -> dict[str, dict]:
        return {
            agent: {"due": not over and self._is_due(side)} for side, agent in enumerate(AGENTS)
        }

    def _observe(self, over: bool) -> dict[str, Any]:
        """Observe both agents.

        A stack has one entry per decision, so it stands still while its agent waits.
        """
        if self.render_mode == "human":
            self.render()
        for side, view in enumerate(self._views):
            is_plain_state = view.kind != "pixels" and view.stack == 1 and not view.wants_turn
            if over or is_plain_state or self._is_due(side):
                self._seen[side] = self._games.observe(side, view)[0]
        return {a: self._views[s].present(self._seen[s].copy()) for s, a in enumerate(AGENTS)}

    def render(self) -> np.ndarray | None:
        return self._games.render(min(self._skips))

    def close(self) -> None:
        self._games.close()


parallel_env = PongboxParallelEnv


def env(**options: Any) -> AECEnv:
    """The turn-by-turn form of `parallel_env`, with the same options."""
    return parallel_to_aec(parallel_env(**options))
