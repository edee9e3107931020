"""Putting a network on a device."""

import numpy as np

from .network import Network, Pair


def on_device(network: Network, device: str, example: np.ndarray) -> Network:
    """Return a CPU network as one that runs on `device`. `example` is a batch of its inputs."""
    if isinstance(network, Pair):
        return Pair(*(on_device(one, device, example) for one in (network.first, network.second)))
    if device == getattr(network, "device", "cpu"):
        return network
    from .live_network import LiveNetwork  # these import torch, which the CPU does without
    from .torch_network import TorchNetwork

    if isinstance(network, LiveNetwork):
        network.device = device
        network.refresh()
        return network
    return TorchNetwork(network.module(np.zeros(network.size, np.float32)), example, device)
