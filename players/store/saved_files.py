"""Which file a spec means, when it names a run, an epoch or a packaged player."""

import os
from pathlib import Path

from ...pong_env.rules import SIDES
from ...utils.errors import UserError, unknown
from ...utils.run_folder import RunFolder, epoch_number, player_file, rivals_in
from ...utils.settings import plain_name
from ...utils.tensor_file import read_tree
from .registry import PACKAGED, PLAYERS, other_names, player_class
from .specs import Spec, SpecOptions, as_name


def saved_file(spec: Spec, options: SpecOptions) -> Path:
    path, chosen = PACKAGED.get(spec.name, Path(spec.head).expanduser()), options.model_fields_set
    if not os.path.exists(path):  # noqa: PTH110 (it alone takes any text, however long)
        raise _not_found(spec)
    if path.is_file():
        for key in {"side", "epoch"} & chosen:
            raise UserError(f"'{spec.head}' is one player's file, so leave out '{key}'.")
        return path
    if options.name and "side" in chosen:
        raise UserError("side and name both say which of a run's players. Keep one.")
    if is_epoch(path):
        if "epoch" in chosen:
            raise UserError(f"'{path}' is one epoch already, so leave out 'epoch'.")
        return player_file(path, _chosen_player(path, options))
    run = RunFolder.open(path)
    name = _chosen_player(run.epoch(run.epochs()[-1]), options)
    return player_file(run.epoch(_chosen_epoch(run, name, options.epoch)), name)


def is_epoch(folder: Path) -> bool:
    return player_file(folder, "left").exists() or epoch_number(folder) is not None


def _chosen_player(epoch: Path, options: SpecOptions) -> str:
    """Return the side or rival that a spec chooses.

    Left and right also answer to their given name, or else to their kind.
    """
    if options.name is None:
        return options.side
    if options.name in (rivals := rivals_in(epoch)) or options.name in SIDES:
        return options.name
    headers = {side: read_tree(player_file(epoch, side), "player", tensors=False) for side in SIDES}
    kinds = {side: str(header.get("player")).rpartition(":")[2] for side, header in headers.items()}
    names = {side: headers[side].get("name") or as_name(kinds[side]) for side in SIDES}
    for side, name in names.items():
        if name == options.name:
            return side
    raise unknown("learner's name", options.name, dict.fromkeys([*names.values(), *rivals]))


def _not_found(spec: Spec) -> UserError:
    name, colon, rest = spec.head.partition(":")
    if colon and len(name) > 1 and (player_class(name) or Path(name).exists()):
        return UserError(f"Expected key=value after '{name}:', not '{rest}'.")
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
