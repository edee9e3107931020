"""Metrics and settings as TensorBoard events."""

import textwrap
import uuid
from pathlib import Path
from typing import Any

from ..errors import import_extra


def check_installed() -> None:
    import_extra("tensorboardX", "tensorboard")


class Board:
    def __init__(self, folder: Path, first_epoch: int, settings: str) -> None:
        """Events from `first_epoch` on that an earlier process left behind are superseded."""
        earlier = len(list(folder.glob("events.*")))
        self._writer = import_extra("tensorboardX", "tensorboard").SummaryWriter(
            str(folder),
            purge_step=first_epoch,
            # Readers take files in name order, and two may be opened within one second.
            filename_suffix=f".{earlier:04d}.{uuid.uuid4().hex[:8]}",
        )
        self._writer.add_text("settings", textwrap.indent(settings, "    "), first_epoch)

    def append(self, row: dict[str, Any]) -> None:
        for name, value in row.items():
            if name != "epoch" and isinstance(value, int | float):
                side, _, rest = name.partition("_")
                tag = f"{side}/{rest}" if side in ("left", "right") else f"run/{name}"
                self._writer.add_scalar(tag, value, row["epoch"])

    def close(self) -> None:
        self._writer.close()
