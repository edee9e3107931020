"""Which file a spec means, when it names a run, an epoch or a packaged player."""

import os
from pathlib import Path
from typing import Any

from ...pong_env.rules import SIDES
from ...utils.errors import UserError, unknown
from ...utils.settings import plain_name
from ...utils.storage.run_folder import RunFolder, epoch_number, nearby_run, player_file, rivals_in
from ...utils.storage.saved_players import main_player
from ...utils.storage.tensor_file import read_tree
from .registry import PACKAGED, PLAYERS, other_names, player_class
from .specs import Spec, SpecOptions, as_name


def saved_file(spec: Spec, options: SpecOptions) -> Path:
    path, chosen = PACKAGED.get(spec.name, Path(spec.head).expanduser()), options.model_fields_set
    if not os.path.exists(path):  # noqa: PTH110 (it alone takes any text, however long)
        raise _not_found(spec)
    if path.is_file():
        if for_runs := sorted({"side", "epoch"} & chosen):
            raise UserError(f"'{spec.head}' is one player's file, so leave out '{for_runs[0]}'.")
        return path
    if options.name and "side" in chosen:
        raise UserError("side and name both say which of a run's players. Keep one.")
    if is_epoch(path):
        if "epoch" in chosen:
            raise UserError(f"'{path}' is one epoch already, so leave out 'epoch'.")
        return player_file(path, _chosen_player(path, options))
    run = RunFolder.open(path)
    # An epoch that is named can be opened even if the newest is damaged.
    is_named = isinstance(options.epoch, int) and options.epoch in run.epochs()
    name = _chosen_player(run.epoch(int(options.epoch) if is_named else run.epochs()[-1]), options)
    return player_file(run.epoch(_chosen_epoch(run, name, options.epoch)), name)


def is_epoch(folder: Path) -> bool:
    has_side = any(player_file(folder, side).exists() for side in SIDES)
    return has_side or epoch_number(folder) is not None


def epoch_folder(given: Any) -> Any:
    """Return the folder that `RUN:epoch=10` stands for. Any other path is returned as it is."""
    spec = Spec.parse(given)
    if not spec.options:
        return given
    if spec.options.keys() != {"epoch"}:
        raise UserError(
            f"--resume and --fork take a run, or RUN:epoch=N, and not '{given}'. "
            "Give a player's settings to --left or --right."
        )
    run, wanted = RunFolder.open(spec.head), spec.split()[0].epoch
    return run.epoch(_chosen_epoch(run, main_player(run.epoch(run.epochs()[0])), wanted))


def _chosen_player(epoch: Path, options: SpecOptions) -> str:
    """Return the side or rival that a spec chooses.

    Left and right also answer to their given name, or else to their kind.
    """
    if options.name is None:
        return options.side or main_player(epoch)
    if options.name in (rivals := rivals_in(epoch)) or options.name in SIDES:
        return options.name
    headers = {side: read_tree(player_file(epoch, side), "player", tensors=False) for side in SIDES}
    kinds = {side: str(header.get("player")).rpartition(":")[2] for side, header in headers.items()}
    names = {side: headers[side].get("name") or as_name(kinds[side]) for side in SIDES}
    for side, name in names.items():
        if name == options.name:
            return side
    error = unknown("learner's name", options.name, dict.fromkeys([*names.values(), *rivals]))
    raise UserError(f"{error} To call a saved player something else, use label= in place of name=.")


def _not_found(spec: Spec) -> UserError:
    name, colon, rest = spec.head.partition(":")
    if colon and len(name) > 1 and (player_class(name) or Path(name).exists()):
        return UserError(
            f"Expected key=value after '{name}:', not '{rest}'. Write settings as in "
            "ac:obs=pixels,frameskip=2 or RUN:epoch=50."
        )
    if nearby := nearby_run(Path(spec.head)):
        return UserError(f"There is no run or player '{spec.head}'. Did you mean '{nearby}'?")
    if plain_name(spec.head) in ("self", "league"):
        return UserError(f"'{spec.head}' is an opponent for training: give it as --right.")
    if "/" in spec.head or "\\" in spec.head or spec.head.endswith(".safetensors"):
        return UserError(f"There is no run or checkpoint at '{spec.head}'.")
    return unknown("player", spec.head, [*PLAYERS, *PACKAGED], also=other_names())


def _chosen_epoch(run: RunFolder, name: str, wanted: int | str) -> int:
    epochs = run.epochs()
    if wanted == "latest":
        return epochs[-1]
    if wanted == "best":
        files = {epoch: player_file(run.epoch(epoch), name) for epoch in epochs}
        notes = {epoch: read_tree(file, "player", tensors=False) for epoch, file in files.items()}
        rated = [epoch for epoch in epochs if notes[epoch].get("strength") is not None]
        if not rated:
            raise UserError(
                f"'{run.path}' has no best epoch for its {name} player, which was never "
                "evaluated: it did not learn, or eval_every was 0. Use epoch=latest or a number."
            )
        return max(rated, key=lambda epoch: (notes[epoch]["strength"], epoch))
    if wanted not in epochs:
        listed = ", ".join(map(str, epochs if len(epochs) < 20 else [*epochs[:3], "…", epochs[-1]]))
        raise UserError(f"'{run.path}' has no epoch {wanted}. It has: {listed}.")
    return int(wanted)
