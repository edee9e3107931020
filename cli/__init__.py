"""The `pongbox` command. Its modules import the heavy ones only when a command runs."""

from .app import main

__all__ = ["main"]
