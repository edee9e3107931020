"""Say so, before anything is installed, if the pinned libraries have no builds for this system.

`make` runs this file by itself, with whichever Python the user has.
"""

import platform
import sys

OLDEST, NEWEST = (3, 11), (3, 14)


def problem(version: "tuple[int, int]", system: str, machine: str) -> str:
    """Return why pongbox cannot be installed on a system, or nothing if it can."""
    if not OLDEST <= version <= NEWEST:
        return (
            "pongbox needs Python {}.{} to {}.{}, and this is {}.{}. ".format(
                *OLDEST, *NEWEST, *version
            )
            + "Install one of those, and name it: make train PYTHON=python3.13"
        )
    if (system, machine) == ("Darwin", "x86_64"):
        return (
            "torch and numba have no builds for Intel Macs, so pongbox cannot run here. "
            "On Apple silicon, use a Python that is built for arm64."
        )
    return ""


if __name__ == "__main__":
    version = sys.version_info.major, sys.version_info.minor
    sys.exit(problem(version, platform.system(), platform.machine()) or 0)
