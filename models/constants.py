"""The tensors of a torch module that are not learnt. They belong in a checkpoint too."""

from typing import Any

import numpy as np
import torch
from torch import nn

from ..utils.declared import Tree, check_keys
from .running import RunningModule


def loose_tensors(module: nn.Module) -> dict[str, Any]:
    """What `state_dict` leaves out: buffers that are not persistent, and plain attributes."""
    found: dict[str, Any] = dict(module.named_buffers(remove_duplicate=False))
    for prefix, part in module.named_modules():
        for name, value in vars(part).items():
            is_constant = isinstance(value, torch.Tensor) and value.grad_fn is None
            if is_constant or (isinstance(value, np.ndarray) and value.dtype.kind in "biuf"):
                found[f"{prefix}.{name}".lstrip(".")] = value
    registered = module.state_dict()
    return {name: value for name, value in found.items() if name not in registered}


def to_numpy(value: torch.Tensor | np.ndarray) -> np.ndarray:
    return value.detach().cpu().numpy() if isinstance(value, torch.Tensor) else value


def load_loose_tensors(module: nn.Module, arrays: Tree) -> None:
    """A cache may have been empty when the module was made, so shapes need not agree."""
    for name, current in loose_tensors(module).items():
        if name in arrays:
            owner, _, attribute = name.rpartition(".")
            new = np.array(arrays[name])
            new = torch.tensor(new).to(current) if isinstance(current, torch.Tensor) else new
            setattr(module.get_submodule(owner), attribute, new)


class ModuleConstants:
    def __init__(self, running: RunningModule, original: nn.Module) -> None:
        self.running, self.copies = running, (running.module, original)

    def _registered(self) -> dict[str, np.ndarray]:
        learnt = {id(parameter) for parameter in self.running.trainable}
        tensors = self.copies[0].state_dict(keep_vars=True)
        return {name: to_numpy(one) for name, one in tensors.items() if id(one) not in learnt}

    def to_tree(self) -> Tree:
        loose = {name: to_numpy(one) for name, one in loose_tensors(self.copies[0]).items()}
        return {"registered": self._registered(), "loose": loose, "by_shape": self.running.by_shape}

    def from_tree(self, tree: Tree) -> None:
        check_keys(tree, ["registered", "loose", "by_shape"])
        self.running.by_shape = bool(tree["by_shape"])
        check_keys(tree["registered"], self._registered())
        tensors = {name: torch.tensor(array) for name, array in tree["registered"].items()}
        for module in self.copies:
            module.load_state_dict(tensors, strict=False)
            load_loose_tensors(module, tree["loose"])
