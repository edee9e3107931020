"""The `pongbox` command. Its modules import the heavy ones only when a command runs."""

import io
import os
import sys
from collections.abc import Sequence

__all__ = ["main"]


def main(args: Sequence[str] | None = None) -> None:
    os.environ.setdefault("VECLIB_MAXIMUM_THREADS", "1")  # Apple's BLAS has no other switch
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may have no σ
    try:
        from .app import run

        run(args)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)
