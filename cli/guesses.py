"""Flags that people guess, and the commands that do what they meant."""

import itertools
from collections.abc import Sequence

from ..training.config import TrainConfig, flag
from ..utils.errors import UserError
from ..utils.settings import plain_name
from ..utils.shell import command_line

# Other tools' words for pongbox's flags, and for its players' settings.
_FLAGS = {
    "resume": ("load", "checkpoint", "continue", "restore", "load_from", "resume_from"),
    "left": ("player", "agent", "algo", "algorithm", "player1", "p1", "learner"),
    "right": ("opponent", "vs", "against", "player2", "p2"),
    "out": ("output", "save", "save_dir", "dir", "logdir", "run_name"),
    "frames": ("timesteps", "total_timesteps"),
    "seconds": ("time",),
    "epochs": ("iterations", "episodes"),
}
_SETTINGS = {"learning_rate": "lr", "frame_skip": "frameskip", "skip": "frameskip"}
# Switches that stand for a flag or a player's setting with a certain value.
_SWITCHES = {
    "pixels": "obs=pixels",
    "cnn": "obs=pixels,model=cnn",
    "foresight": "foresight=true",
    **dict.fromkeys(("self_play", "selfplay"), "--right self"),
    **dict.fromkeys(("gpu", "cuda"), "--device cuda"),
    **dict.fromkeys(("render", "show", "gui"), "--watch"),
}
_OWN = {*TrainConfig.model_fields, "config", "json", "help", "grid", "seeds", "y"}


def check_guesses(args: Sequence[str]) -> None:
    """If `train` is given a flag that it lacks, raise an error that shows the right command."""
    if args[:1] != ["train"] and args[:1] != ["sweep"]:
        return
    words = [part for word in args for part in (word.split("=", 1) if word[:2] == "--" else [word])]
    own = _OWN | ({"against", "points"} if words[0] == "sweep" else set())
    guessed = [
        word
        for word in words
        if word[:2] == "--" and plain_name(word[2:]).removeprefix("no_") not in own
    ]
    if guessed and (meant := _as_meant(words, guessed)):
        command = command_line("pongbox", *meant)
        raise UserError(f"There is no flag {guessed[0]}. This does what you want: {command}")


def _as_meant(words: list[str], guessed: list[str]) -> list[str] | None:
    from ..pong_env.rules import PER_SIDE, Rules

    meant, settings, rules, rest = [], [], [], iter(words)
    for word in rest:
        name = _SETTINGS.get(name := plain_name(word[2:]), name)
        if word not in guessed:
            meant.append(word)
        elif (switch := _SWITCHES.get(name)) is not None:
            meant += switch.split() if switch[:2] == "--" else []
            settings += [] if switch[:2] == "--" else [switch]
        elif real := next((real for real, others in _FLAGS.items() if name in others), None):
            meant.append(flag(real))
        elif name in (*PER_SIDE, *Rules.model_fields):
            rules.append(f"{name}={next(rest, 'VALUE')}")
        elif name in _player_settings():
            settings.append(f"{name}={next(rest, 'VALUE')}")
        else:
            return None
    if settings:
        _extend(meant, "--left", settings, ":")
    if rules:
        _extend(meant, "--rules", rules, "")
    return meant


def _player_settings() -> set[str]:
    from ..players.store.registry import PLAYERS, player_class

    classes = filter(None, map(player_class, PLAYERS))
    return {"name", "label"} | set(itertools.chain(*(cls.Settings.model_fields for cls in classes)))


def _extend(words: list[str], option: str, pairs: list[str], start: str) -> None:
    """Add `key=value` pairs to an option's value. `start` goes before the first pair in it."""
    is_positional = option == "--left" and len(words) > 1 and words[1][:1] != "-"
    if option not in words[:-1] and not is_positional:
        words += [option, "ac" if option == "--left" else ""]
    place = words.index(option) + 1 if option in words[:-1] else 1
    words[place] += ("," if "=" in words[place] else start) + ",".join(pairs)
