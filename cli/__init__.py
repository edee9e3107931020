"""The `pongbox` command. Its modules import the heavy ones only when a command runs."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

__all__ = ["main"]


def main(args: Sequence[str] | None = None) -> None:
    os.environ.setdefault("VECLIB_MAXIMUM_THREADS", "1")  # Apple's BLAS has no other switch
    # Imports make a million objects that all stay. Looking through them for garbage, as they are
    # made and again at exit, would take a fifth of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may have no σ
    try:
        from .app import run

        run(args)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)
