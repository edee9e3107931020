"""One side of a batch of games: which policy owns each point, and asking them for actions."""

import functools

import numpy as np

from ..players.core.experience import Experience
from ..players.core.lineup import Lineup
from ..players.core.member_statistics import Statistics
from ..players.core.own_reward import rewards_for
from ..players.core.policy import Policy, decide_with
from ..players.core.steps_in_play import StepsInPlay
from ..pong_env.court import Court, checked_actions
from ..pong_env.memory import GameMemory
from ..pong_env.observations.observer import Observer
from ..pong_env.points import Points
from ..pong_env.streams import TEACHER
from ..pong_env.turn import Turn
from ..utils.storage.saved_parts import Tree, check_keys, from_tree, like, to_tree
from .rollout_buffer import RolloutBuffer


class Side:
    def __init__(self, court: Court, index: int) -> None:
        self.court, self.index = court, index
        self.total_games = court.games  # the games of all shards, which share a population's trials
        self.observer, self.buffer = Observer(index), RolloutBuffer(court, index)
        self.lineup, self.memory = Lineup({}), GameMemory(court.games)
        # A teacher sees the court in its own way, and has its own memory.
        self.teacher_observer, self.teacher_memory = Observer(index), GameMemory(court.games)
        self.stickies: list[tuple[int, int, float]] = []
        self.deciders: list[tuple[int, Policy]] = []
        self.scripts: list[tuple[int, int, int, int]] = []
        self._draw: tuple[np.ndarray, np.ndarray] | None = None
        # For a population: the generation, each game's next trial, and how the members played.
        self.generation: int | None
        self.forget_points()

    def forget_points(self) -> None:
        self.buffer.clear()
        self.steps = StepsInPlay(self.court, self.index)  # for a reward of the learner's own
        self.generation, self.next_trial = None, np.zeros(0, np.int64)
        self.statistics = Statistics.of_nothing(0)

    def take(self, lineup: Lineup) -> None:
        if lineup is self.lineup:
            return
        self.lineup, self._draw = lineup, None
        policies = lineup.policies.items()
        self.deciders, self.scripts = [], []
        for key, policy in policies:
            # The game runs a scripted player by itself, if it sees all and nobody records it.
            if policy.script is None or lineup.record != "nothing" or policy.view.is_altered:
                self.deciders.append((key, policy))
            else:
                self.scripts.append((self.index, key, policy.script, policy.frameskip))
        handicaps = {key: view.handicaps for key, view in lineup.views.items()}
        self.stickies = [
            (self.index, key, one.sticky) for key, one in handicaps.items() if one.sticky
        ]
        self.court.keep_past(max((one.delay for one in handicaps.values()), default=0))
        self.court.keep_past(lineup.teacher.view.handicaps.delay if lineup.teacher else 0)
        if lineup.odds:
            bounds = np.cumsum(list(lineup.odds.values()))
            self._draw = np.array(list(lineup.odds)), bounds / bounds[-1]
        elif len(lineup.policies) == 1:  # as when a two-memory player stops learning mid-point
            self.court.owners[self.index] = next(iter(lineup.policies))
        if lineup.record == "nothing":
            self.buffer.clear()
        if not lineup.reward and len(self.steps.games):
            self.steps.close()
        if lineup.trials and lineup.trials.seed != self.generation:
            self.generation = lineup.trials.seed
            self.next_trial = self.court.first + np.arange(self.court.games)
            self.statistics = Statistics.of_nothing(lineup.trials.seats)
        if lineup.trials and lineup.trials.window:
            numbers = self.court.first + np.arange(self.court.games)
            members = -1 if lineup.resting else lineup.trials.member(numbers)
            self.court.members[self.index] = members

    def trials_left(self) -> np.ndarray | None:
        """Return how many of this generation's points each game has yet to start.

        None is no limit.
        """
        trials = self.lineup.trials
        if trials is None or trials.total is None:
            return None
        return np.maximum(-((self.next_trial - trials.total) // self.total_games), 0)

    def deal_members(self, games: np.ndarray) -> None:
        """Give each new point its trial: a member, and the serve that all members meet."""
        trials = self.lineup.trials
        if self.generation is None or (trials and trials.window):
            return
        members = self.court.members[self.index]
        members[games] = -1
        if trials is None or self.lineup.resting:
            return
        if trials.total is not None:
            games = games[self.next_trial[games] < trials.total]
        numbers = self.next_trial[games]
        self.next_trial[games] = numbers + self.total_games
        members[games] = trials.member(numbers)
        self.court.use_serves(games, trials.serve_key(numbers))

    def deal_owners(self, games: np.ndarray) -> None:
        """Draw the policy that plays each new point.

        The draw follows from the serve, so members on one serve meet one opponent.
        """
        if self._draw is not None:
            keys, bounds = self._draw
            draws = self.court.serve_noise(self.index, games)
            self.court.owners[self.index][games] = keys[bounds.searchsorted(draws, "right")]

    def score(self, points: Points) -> None:
        if self.generation is not None:
            side = self.index
            self.statistics.add_points(points, side)
            if not self.lineup.reward:
                rewards = points.rewards(side, self.court.rules)
                self.statistics.add_rewards(points.members(side), rewards)

    def decide(self, tick: int) -> None:
        court, side, recording = self.court, self.index, self.lineup.record != "nothing"
        if self.lineup.reward and self._is_due(tick):
            self.steps.open()
        if recording:
            if not self._is_due(tick):
                return
            self.buffer.open()
        is_watched = self.lineup.trials is not None and self.lineup.trials.watches_decisions
        for key, policy in self.deciders:
            games = court.due(side, key, policy.frameskip)
            if not len(games):
                continue
            obs = self.observer.observe(court, policy.view, games)
            note = functools.partial(self.buffer.recalled, games) if recording else None
            recorded: dict[str, np.ndarray] = {}
            turn = Turn(court, side, games, recorded=recorded if recording or is_watched else None)
            if teacher := self.lineup.teacher:
                turn.record("teacher", self._advice(teacher, games))
            actions = decide_with(policy, obs, turn, self.memory, note)
            whose = type(policy).__name__ + "'s"
            court.decide(side, games, checked_actions(actions, len(games), whose))
            if recording:
                self.buffer.decided(games, obs, recorded)
            if is_watched:
                self.statistics.add_decisions(court, side, games, recorded["choices"])

    def _advice(self, teacher: Policy, games: np.ndarray) -> np.ndarray:
        obs = self.teacher_observer.observe(self.court, teacher.view, games)
        turn = Turn(self.court, self.index, games, stream=TEACHER)
        return decide_with(teacher, obs, turn, self.teacher_memory, advises=True).astype(np.float32)

    def watches_opponent(self, tick: int) -> bool:
        """Return whether the opponent's action on the coming frame is to be recorded."""
        return self.lineup.record_opponent and self._is_due(tick)

    def _is_due(self, tick: int) -> bool:
        """Return whether a learner's decisions begin and end here, which they all do together."""
        return tick % self.deciders[0][1].frameskip == 0

    @property
    def has_open_decisions(self) -> bool:
        return self.buffer.is_open or bool(len(self.steps.games))

    def close_decisions(self, tick: int) -> None:
        """Close the recorded decisions whose frames are over."""
        if self.lineup.reward and len(self.steps.games) and self._is_due(tick):
            games, step = self.steps.close(self.lineup.gamma)
            ended = games[step.terminated | step.truncated]
            self.court.rewards[self.index][games] = rewards = rewards_for(self.lineup.reward, step)
            if self.generation is not None:
                self.steps.earned[games] += rewards
                members = self.court.members[self.index][ended]
                self.statistics.add_rewards(members, self.steps.earned[ended])
        if self.buffer.is_open and self._is_due(tick):
            self.buffer.close(self.observe)

    def observe(self, games: np.ndarray) -> np.ndarray:
        """Return what the recorded player sees. All its policies share one view."""
        return self.observer.observe(self.court, self.deciders[0][1].view, games)

    def take_experience(self) -> Experience | None:
        """Return what has been recorded since the last call, if anything."""
        if self.lineup.record == "nothing":
            return None
        if self.lineup.record == "points":
            return self.buffer.cut_points(self.observe, self.deciders[0][1].initial_memory())
        return self.buffer.cut(self.observe)

    def to_tree(self) -> Tree:
        return {
            "observer": self.observer.to_tree(),
            "buffer": self.buffer.to_tree(),
            "memory": self.memory.to_tree(),
            "generation": self.generation,
            "next_trial": self.next_trial,
            "scores": self.statistics.sums,
            "teacher": [self.teacher_observer.to_tree(), self.teacher_memory.to_tree()],
        } | ({"steps": to_tree(self.steps)} if self.steps.is_in_use else {})

    def from_tree(self, tree: Tree) -> None:
        newer = {"teacher", "slopes", "choices", "steps"}  # a save may lack these
        check_keys(tree, self.to_tree().keys() - newer, newer)
        if teacher := tree.get("teacher"):
            self.teacher_observer.load(teacher[0], self.court.games)
            self.teacher_memory.from_tree(teacher[1])
        if "steps" in tree:
            from_tree(self.steps, tree["steps"])
        self.observer.load(tree["observer"], self.court.games)
        self.buffer.from_tree(tree["buffer"])
        self.memory.from_tree(tree["memory"])
        # An older save has only the first rows of the sums, and holds them in parts.
        sums = np.vstack([tree[key] for key in ("scores", "slopes", "choices") if key in tree])
        self.generation, self.statistics = tree["generation"], Statistics.of_nothing(sums.shape[1])
        self.statistics.sums[: len(sums)] = sums
        games = 0 if self.generation is None else self.court.games
        self.next_trial = like(np.zeros(games, np.int64), tree["next_trial"], "next_trial")
