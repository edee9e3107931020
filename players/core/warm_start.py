"""Starting a new learner from another player's network: the setting `init`."""

import copy

import torch
from torch import nn

from ...utils.errors import UserError
from ...utils.settings import as_text
from ...utils.user_code.contents import contents
from ...utils.user_code.files import names_code
from .player import Player

PROBES = 64


def copy_network(source: Player, learner: Player) -> None:
    """Give a learner's network the source's weights. A value that only one has is left alone."""
    theirs, own = _module_of(source), _module_of(learner)
    named = learner.settings.if_reserved("init")
    if theirs is None or own is None:
        who = f"'{named}'" if theirs is None else learner.name()
        raise UserError(f"init= copies a network, and {who} has none.")
    if getattr(learner, "pooling", None) and getattr(source, "pooling", None):
        vars(learner)["pooling"].from_tree(vars(source)["pooling"].to_tree())
    pairs = list(zip(theirs.parameters(), own.parameters(), strict=False))
    with torch.no_grad():
        for given, wanted in pairs:
            rows = min(len(given), len(wanted)) if given.ndim else 0
            if given.shape == wanted.shape:
                wanted.copy_(given)
            elif given.shape[1:] == wanted.shape[1:] and rows == 3:
                wanted[:rows] = given[:rows]
    _copy_other_state(theirs, own)
    if not _act_alike(source, learner, all(a.shape == b.shape for a, b in pairs)):
        changes = [
            f"{name}={'your own' if names_code(value) else as_text(value)}"
            for name, value in source.settings.network_shape().items()
            if name != "frameskip" and getattr(learner.settings, name, value) != value
        ]
        raise UserError(
            f"init={named} has another network than this {learner.name()}"
            + (f": it has {', '.join(changes)}. Leave those settings out." if changes else ".")
        )


def _copy_other_state(source: nn.Module, target: nn.Module) -> None:
    """Copy what like layers of a user's module hold beside their parameters, such as buffers."""
    layers = dict(source.named_modules())
    for name, layer in target.named_modules():
        given = layers.get(name)
        if given is None or type(given).__name__ != type(layer).__name__:
            continue
        is_users = not type(layer).__module__.startswith(("torch.", "pongbox."))
        plain = {k: v for k, v in vars(given).items() if is_users and k not in vars(nn.Module())}
        for key, value in (plain | dict(given._buffers)).items():
            parts = [part for _, part in contents({"": value})]
            is_code = any(callable(part) or getattr(part, "requires_grad", False) for part in parts)
            if not is_code and not type(layer).__module__.startswith("pongbox."):
                setattr(layer, key, copy.deepcopy(value))


def _module_of(player: Player) -> nn.Module | None:
    """Return the module that trains: `model`, or else the player's only one."""
    modules = [one for one in vars(player).values() if isinstance(one, nn.Module)]
    model = getattr(player, "model", modules[0] if len(modules) == 1 else None)
    return model if isinstance(model, nn.Module) else None


def _act_alike(source: Player, learner: Player, have_one_shape: bool) -> bool:
    """Return whether both score some observations alike, which holds only if all was copied."""
    if source.view.layout() != learner.view.layout():
        return False
    obs, scores = torch.tensor(learner.view.from_outside().samples(PROBES)), []
    for player in (source, learner):
        module = getattr(player, "dqn", player).policy().plain_module()  # two-memory's network
        if module is None:  # a network that is searched with, and does not act by itself
            return have_one_shape
        seen = torch.tensor(player.view.completed(obs.numpy()))
        size = getattr(module, "memory_size", 0)
        with torch.no_grad():
            outputs = (
                module.eval()(seen, torch.zeros(PROBES, size))[0] if size else module.eval()(seen)
            )
        scores.append(outputs[:, :3])
    return torch.allclose(*scores, atol=1e-5)
