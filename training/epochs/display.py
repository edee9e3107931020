"""Telling the user how training is going, on stderr."""

import os
from pathlib import Path
from typing import Any

from ...engine.matches import LADDER
from ...players.core.player import Player
from ...players.learning.evolution.population_learner import PopulationLearner
from ...players.store.checkpoint import identity
from ...players.store.descriptions import game_in_words, senses_of
from ...players.store.loading import Entrant
from ...players.store.specs import Spec
from ...pong_env.flight import MODELLED_RULES
from ...pong_env.rules import Rules
from ...pong_env.scores import WINS, Score
from ...utils.aids import CAVEAT
from ...utils.progress import ProgressBar
from ...utils.settings import as_text
from ...utils.shell import command_line
from ..run import Run
from ..schemes.scheme import Scheme

BEATEN = 0.95  # the win rate from which an opponent has little more to teach


class Display(ProgressBar):
    def __init__(self, scheme: Scheme, quiet: bool) -> None:
        super().__init__(1, quiet)
        self.scheme, self.is_pair = scheme, scheme.spec.scheme == "pair"
        self._known: dict[str, Any] = {}
        self._ladder_epoch, self._score = 0, WINS

    def begin(self, folder: Path) -> None:
        """Say who plays, what each sees, how often it decides, its preset and any aids."""
        spec = self.scheme.spec
        self.say(f"{' against '.join(self.scheme.title(lambda one: one.label))} in {folder}")
        if game := game_in_words(spec.rules):
            self.say(f"  {game}")
        for name, entrant in self.scheme.entrants.items():
            self.say(f"  {name}: {_introduction(entrant)}")
        if spec.league:
            self.say(
                f"  right: its league, which takes a snapshot every {spec.league.every} epochs."
            )

    def interrupt(self) -> None:
        """Called from a signal handler, so it must not wait for the bar's lock."""
        if not self.console.quiet:
            cursor = "\x1b[?25h\n" if self.is_live else ""  # a second Ctrl-C would leave it hidden
            os.write(
                2, f"{cursor}Stopping after this epoch. Ctrl-C again exits at once.\n".encode()
            )

    def note_ladder(self, row: dict[str, Any], epoch: int) -> None:
        self._ladder_epoch = epoch
        self._note(row)

    def _note(self, row: dict[str, Any]) -> None:
        self._known |= {name: value for name, value in row.items() if value is not None}

    def show_epoch(self, row: dict[str, Any], done: float, score: Score) -> None:
        """`done` is the share of this invocation's work that is done."""
        self._note(row)
        self._score, speed = score, f"{row['frames_per_s'] / 1e6:.2f}M frames/s"
        self.show(done, "  ".join(filter(None, [f"epoch {row['epoch']}", self._result(), speed])))

    def _result(self) -> str:
        """Say how the first learner is doing, by one score."""
        name = [*self.scheme.learners, "left"][0]
        label, partner = self._label(name), self._label(self.scheme.partner_of(name))
        rate, reward, returns, strength = (
            self._known.get(f"{name}_{column}")
            for column in ("win_rate", "return", "rally_length", "strength")
        )
        if rate is None:
            return ""
        if self._score is not WINS:
            return f"{label} has a reward of {reward:.3g} and {returns:.1f} returns a point"
        if self.is_pair:
            return f"{label} wins {rate:.0%} against {partner}"
        if strength is None:  # against itself a player always wins half
            return f"{label} has {returns:.1f} returns a point"
        age = f" (epoch {self._ladder_epoch})" if self._ladder_epoch != self._known["epoch"] else ""
        return f"{label} wins {strength:.0%} against scripted players{age}"

    def _label(self, name: str) -> str:
        return self.scheme.entrants[name].label

    def finish(self, run: Run, frames: int, seconds: float) -> None:
        """`frames` and `seconds` are the whole run's, with those before any resume."""
        known, ending = self._known, "Stopped" if run.interrupted else "Finished"
        self.say(f"{ending} at epoch {run.epochs}: {frames:,} frames in {seconds:.1f} s.")
        if self._score is not WINS:
            self.say(f"{self._result() or 'No point has ended'}. Winning is not this game's aim.")
        elif (rate := known.get(f"{run.learner_name}_win_rate")) is not None and self.is_pair:
            own, other = self.scheme.title(lambda one: one.label)[
                :: -1 if run.learner_name == "right" else 1
            ]
            self.say(f"{own} won {rate:.1%} of its last points against {other}.")
        titles = {name: self._label(name) for name in run.learners}
        if counts := [f"{titles[name]} {one.updates:,}" for name, one in run.learners.items()]:
            self.say(f"Updates made: {', '.join(counts)}.")
        if reason := self._why_so_few_updates():
            self.say(reason)
        for name, title in titles.items():
            if restarts := known.get(f"{name}_restarts"):
                self.say(f"{title} has won and started afresh {restarts} time(s).")
            if f"{name}_strength" in known and self._score is WINS:
                rates = ", ".join(f"{rung} {known[f'{name}_vs_{rung}']:.0%}" for rung in LADDER)
                if self.scheme.spec.rules.changed_beyond(MODELLED_RULES):
                    rates += f" (planner {CAVEAT})"
                self.say(f"In test games against the scripted players, {title} won: {rates}.")
        self._suggest(run)

    def _why_so_few_updates(self) -> str | None:
        learners = self.scheme.learners
        if not self.is_pair or len(learners) < 2:
            return None
        slow, fast = sorted(learners, key=lambda name: learners[name].updates)
        evolver = learners[slow]
        if (
            not isinstance(evolver, PopulationLearner)
            or 10 * evolver.updates >= learners[fast].updates
        ):
            return None
        left, rival = (new_spec(learners[name]) for name in (fast, slow))
        own_games = "pongbox", "train", "--left", left, "--right", "league", "--rival", rival
        return (
            f"{self._label(slow)} updates only once a generation, when every member of its "
            f"population has played its points, and here it had the same frames as "
            f"{self._label(fast)}. To give each its own games: {command_line(*own_games)}"
        )

    def _suggest(self, run: Run) -> None:
        if run.gif:
            self.say(f"Watch:   {run.gif}")
        for command in ("play", "report", "share"):
            self.say(f"{command.title() + ':':8} {run.command(command, Spec.at(run.path))}")
        if run.interrupted:
            self.say(f"Resume:  {run.command('train', '--resume', run.path)}")
        elif self._has_beaten_its_opponent(run):
            words = "--left", _for_self_play(run), "--right", "self", "--seconds", 60
            self.say("It has beaten this opponent, and will learn more by playing itself.")
            self.say(f"Improve: {run.command('train', *words)}")
        else:
            words = "--resume", run.path, "--epochs", max(2 * run.epochs, 1)
            self.say(f"Resume:  {run.command('train', *words)}")

    def _has_beaten_its_opponent(self, run: Run) -> bool:
        """Exploration costs points in training, so the ladder's figure counts too."""
        if not self.is_pair or len(run.learners) != 1 or self._score is not WINS:
            return False
        opponent = self.scheme.sides[run.learner_name == "left"]
        is_rung = not opponent.player.settings.model_dump(exclude_defaults=True)
        columns = ["win_rate", *[f"vs_{opponent.kind}"] * is_rung]
        return any(self._known.get(f"{run.learner_name}_{one}", 0) >= BEATEN for one in columns)


def _introduction(entrant: Entrant) -> str:
    """Describe a player in a few plain sentences."""
    settings, role = entrant.player.settings, "learns" if entrant.learner else "does not learn"
    text = f"{entrant.label} {role}. It {senses_of(entrant)}."
    if entrant.learner and (preset := settings.if_reserved("preset")):
        values = entrant.learner.settings.preset_values(preset).items()
        held = [f"{k}={as_text(v)}" for k, v in values if getattr(settings, k) == v]
        text += f" It has preset={preset}" + (f": {', '.join(held)}." if held else ".")
    for aid, meaning in entrant.aids.items():
        text += f" It has {meaning}, which is an aid, shown as +{aid}."
    return text


def _for_self_play(run: Run) -> Spec:
    """A new player with the defaults for self-play soon passes one that began with the others."""
    learner = run.learners[run.learner_name]
    is_plain = learner.is_built_in() and not new_spec(learner).options and learner.rules == Rules()
    if is_plain and "self-play" in learner.settings.presets:
        return new_spec(learner)
    return Spec.at(run.path).with_options(weights_only=True)


def new_spec(player: Player) -> Spec:
    """Return a spec for a new player like this one."""
    settings = player.settings
    usual = type(settings).defaults_with(dict(settings))
    changed = settings.model_dump(exclude_defaults=True, exclude={"preset"})
    return Spec(identity(player), {k: v for k, v in changed.items() if usual.get(k) != v})
