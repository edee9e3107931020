"""Examining a user's module before training, for what would otherwise go wrong in silence."""

import copy

import numpy as np
import torch

from ..utils.errors import one_line
from ..utils.seeds import seeded_globals
from .constants import ModuleConstants
from .running import ModuleFailed, RunningModule, described


def examine(running: RunningModule, inputs: np.ndarray, *, needs_gradient: bool) -> list[str]:
    """Raise ModuleFailed if it cannot be trained, or return remarks. It is left as it was.

    `inputs` is a batch of several different observations.
    """
    module = running.module
    with seeded_globals(0):
        if not np.isfinite(copy.deepcopy(running).outputs(inputs)).all():
            raise ModuleFailed(
                module, "gives outputs that are NaN or infinite before any training."
            )
        trial = _shaken(running)
        outputs = trial.outputs(inputs)
        _check_repeats(trial, inputs, outputs)
        _check_rows(trial, inputs, outputs)
        _check_saves(trial, inputs, outputs)
        if needs_gradient:
            _check_gradient(trial, inputs)
    scores = outputs[:, :3]
    if (scores >= 0).all() and np.allclose(scores.sum(axis=1), 1, atol=1e-4):
        return [
            f"the model {described(module)} seems to give probabilities, and pongbox reads its "
            "outputs as logits or values. Take away its last softmax."
        ]
    return []


def _shaken(running: RunningModule) -> RunningModule:
    """A copy with noise on its weights, since a layer that starts at zero hides all before it."""
    trial = copy.deepcopy(running)
    for parameter in trial.trainable:
        parameter.data += 0.05 * torch.randn_like(parameter)
    return trial


def _agree(first: np.ndarray, second: np.ndarray) -> bool:
    size = np.abs(np.nan_to_num(first)).max()
    return first.shape == second.shape and np.allclose(
        first, second, 0, 1e-4 * size, equal_nan=True
    )


def _check_repeats(trial: RunningModule, inputs: np.ndarray, outputs: np.ndarray) -> None:
    if not np.array_equal(trial.outputs(inputs), outputs, equal_nan=True):
        raise ModuleFailed(
            trial.module,
            "gives other outputs when it is called again, so a run could not be repeated. In eval "
            "mode it should keep no state and draw no random numbers: give F.dropout "
            "training=self.training, or use nn.Dropout.",
        )


def _check_rows(trial: RunningModule, inputs: np.ndarray, outputs: np.ndarray) -> None:
    pieces = [trial.outputs(part) for part in np.split(inputs[::-1].copy(), [1, 4, 8])]
    if {piece.shape[1] for piece in pieces} != {outputs.shape[1]} or not _agree(
        outputs, np.concatenate(pieces)[::-1]
    ):
        raise ModuleFailed(
            trial.module,
            "mixes the rows of a batch, and each row is another game. A recurrent or attention "
            "layer does that when it takes the batch for a sequence, as does a mean over dim 0. "
            "For memory, use model=gru, or give it a memory_size and a forward(obs, memory).",
        )


def _check_saves(trial: RunningModule, inputs: np.ndarray, outputs: np.ndarray) -> None:
    twin = copy.deepcopy(trial)
    try:
        tree = ModuleConstants(trial, trial.module).to_tree()
        for name, array in (tree["registered"] | tree["loose"]).items():
            if not isinstance(array, np.ndarray) or array.dtype.kind not in "biuf":
                raise TypeError(f"{name} is not a tensor of real numbers")
        ModuleConstants(twin, twin.module).from_tree(tree)
    except Exception as error:
        raise ModuleFailed(trial.module, f"cannot be saved: {one_line(error)}") from error
    if not _agree(outputs, twin.outputs(inputs)):
        raise ModuleFailed(trial.module, "gives other outputs once it has been copied and saved.")


def _check_gradient(trial: RunningModule, inputs: np.ndarray) -> None:
    try:
        with torch.enable_grad():
            scores = trial(inputs)[:, :3]
            total = (scores * torch.randn_like(scores)).sum()
        slopes = torch.autograd.grad(total, trial.trainable, materialize_grads=True)
    except RuntimeError as error:
        raise ModuleFailed(trial.module, f"cannot be differentiated: {one_line(error)}") from error
    if not any(slope.any() for slope in slopes):
        raise ModuleFailed(trial.module, "gives action scores that no gradient can change.")
