"""The parameters that a user's loss has of its own, such as a learnt temperature."""

from __future__ import annotations

from collections.abc import Iterator

from ....utils.lazy import torch
from ....utils.notes import note_once
from ....utils.user_code.contents import contents
from ...core.player import own_attributes
from ..networks.network_learner import NetworkLearner


def loss_parameters(learner: NetworkLearner) -> dict[str, torch.Tensor]:
    """Return the trainable tensors among the learner's own attributes, by place.

    Those of its model are left out, and so are those that an optimizer of the user's holds.
    """
    found = dict(contents(own_attributes(learner), skip=[learner]))
    taken = {id(one) for one in learner.link.module.parameters()} if learner.link else set()
    for optimizer in (one for one in found.values() if isinstance(one, torch.optim.Optimizer)):
        taken |= {id(one) for group in optimizer.param_groups for one in group["params"]}
    return {name: one for name, one in found.items() if _is_trainable(one) and id(one) not in taken}


def _is_trainable(value: object) -> bool:
    return isinstance(value, torch.Tensor) and value.requires_grad and value.is_leaf


def note_unknown_parameters(
    learner: NetworkLearner, loss: torch.Tensor, outputs: list[torch.Tensor]
) -> None:
    """Tell the user of a parameter in the loss that is nowhere in the player, such as a global."""
    held = {"": own_attributes(learner), "model": learner.link and learner.link.module}
    known = {id(one) for _, one in contents(held, skip=[learner])} | set(map(id, outputs))
    for leaf in _leaves_of(loss):
        if id(leaf) not in known and isinstance(leaf, torch.nn.Parameter):
            note_once(
                f"{learner.name()}'s loss depends on a parameter that the player does not hold, "
                "which is neither learnt nor saved. Make it an attribute in build(), or use it "
                "under torch.no_grad()."
            )


def _leaves_of(loss: torch.Tensor) -> Iterator[torch.Tensor]:
    seen, waiting = set(), [loss.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
            if (leaf := getattr(node, "variable", None)) is not None:
                yield leaf
