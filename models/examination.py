"""Examining a user's module before training, for what would otherwise go wrong in silence."""

import contextlib

import numpy as np
import torch
from torch import nn

from ..utils.errors import one_line
from ..utils.notes import note
from ..utils.seeds import seeded_globals
from ..utils.user_code.contents import attributes_of, contents
from .module_calls import ModuleFailed, RunningModule, described, to_numpy


def examine(running: RunningModule, inputs: np.ndarray, *, needs_gradient: bool) -> None:
    """Raise ModuleFailed if a module cannot be trained, and note any doubts.

    The module is not changed.

    `inputs` is a batch of several different observations.
    """
    module = running.module
    with seeded_globals(0):
        _check_registered(module)
        if not _are_usable(running.copy().outputs(inputs)):
            raise ModuleFailed(
                module, "gives outputs that are NaN or infinite before any training."
            )
        trial = _shaken(running)
        outputs = trial.outputs(inputs)
        _check_repeats(trial, inputs, outputs)
        _check_rows(trial, inputs, outputs)
        if not _agree(outputs, trial.copy().outputs(inputs)):
            raise ModuleFailed(module, "gives other outputs once it has been copied.")
        if needs_gradient:
            _check_gradient(trial, inputs)
    scores = outputs[:, :3]
    if (scores >= 0).all() and np.allclose(scores.sum(axis=1), 1, atol=1e-4):
        note(
            f"the model {described(module)} seems to give probabilities, and pongbox reads its "
            "outputs as logits or values. Take away its last softmax."
        )


def changes_itself(running: RunningModule, inputs: np.ndarray) -> bool:
    """Return whether calling a module changes anything in it. The calls are made on a copy."""

    def state() -> list[object]:
        found = [value for _, value in contents({"": trial.module})]
        arrays = [one for one in found if isinstance(one, torch.Tensor | np.ndarray)]
        tables = [one if isinstance(one, dict) else attributes_of(one) for one in found]
        items = [item for table in tables for item in table.values()]
        items += [item for one in found if isinstance(one, list | tuple) for item in one]
        numbers = [item for item in items if isinstance(item, int | float | str)]
        return [len(items), numbers, [to_numpy(array).tobytes() for array in arrays]]

    trial = running.copy()
    before = state()
    with seeded_globals(0):
        trial.outputs(inputs[:1] + 1)
    return state() != before


def _check_registered(module: nn.Module) -> None:
    for place, value in contents({"self": module}, skip=module.parameters()):
        if isinstance(value, nn.Parameter) and value.requires_grad:
            raise ModuleFailed(
                module,
                f"has a parameter that torch does not know of, {place}, so it would never be "
                "trained. Keep layers in an nn.ModuleList or nn.ModuleDict, and parameters in an "
                "nn.ParameterList.",
            )


def _are_usable(outputs: np.ndarray) -> bool:
    """A score of minus infinity rules its action out, which is fine while another is allowed."""
    best = outputs[:, :3].max(axis=1, initial=-np.inf)
    return bool(np.isfinite(best).all() and np.isfinite(outputs[:, 3:]).all())


def _shaken(running: RunningModule) -> RunningModule:
    """Return a copy with noisy weights, since a layer that starts at zero hides all before it."""
    trial = running.copy()
    for parameter in trial.trainable:
        parameter.data += 0.05 * torch.randn_like(parameter)
    return trial


def _agree(first: np.ndarray, second: np.ndarray) -> bool:
    size = np.abs(first[np.abs(first) < 1e8]).max(initial=0)  # without the scores of masked actions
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


def _check_gradient(trial: RunningModule, inputs: np.ndarray) -> None:
    if not any(one.any() for one in _gradients(trial, inputs, slice(3)).values()):
        raise ModuleFailed(trial.module, "gives action scores that no gradient can change.")
    in_training, unused = trial.copy(), set()
    in_training.module.train()
    with contextlib.suppress(ModuleFailed):  # pongbox never runs it in that mode
        reached = _gradients(in_training, inputs, slice(None))
        unused = reached.keys() - _gradients(trial, inputs, slice(None)).keys()
    if unused:
        raise ModuleFailed(
            trial.module,
            f"uses {', '.join(sorted(unused))} only in training mode. pongbox keeps a module in "
            "eval mode, so that a run repeats, and no gradient would ever reach them. Use them in "
            "both modes, or freeze them.",
        )


def _gradients(trial: RunningModule, inputs: np.ndarray, columns: slice) -> dict[str, torch.Tensor]:
    """Return the gradient of some outputs in each parameter that they are computed from."""
    named = {name: one for name, one in trial.module.named_parameters() if one.requires_grad}
    try:
        with torch.enable_grad():
            outputs = trial(inputs)[:, columns]
            total = (outputs.clamp(min=-1e8) * torch.randn_like(outputs)).sum()
        found = torch.autograd.grad(total, [*named.values()], allow_unused=True)
    except RuntimeError as error:
        raise ModuleFailed(trial.module, f"cannot be differentiated: {one_line(error)}") from error
    return {name: one for name, one in zip(named, found, strict=True) if one is not None}
