"""Train the set-ups of the resume tests with a release and with the working tree, and compare.

    python tests/compare_with_release.py [COMMIT] [FOLDER]

The working tree trains each set-up twice: as it is written, and from the config.toml that the
release wrote. If only the second has the release's weights, a default has changed. If neither has,
learning has. Either needs a line in CHANGELOG.md. A FOLDER keeps the release's runs for next time.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from setups import QUICK, ROOT, SETUPS, SMALL_OTHERS

import pongbox

RELEASE, EPOCHS = "f934745", 3
COMPARED = [*SETUPS, *({"left": spec} for spec in SMALL_OTHERS.values())]


def train_all(folder):
    for number, setup in enumerate(COMPARED):
        pongbox.train(**QUICK | setup, epochs=EPOCHS, out=Path(folder, str(number)))


def train_with_release(commit, folder):
    subprocess.run(["git", "clone", "-q", "--no-checkout", ROOT, folder / "pongbox"], check=True)
    subprocess.run(["git", "checkout", "-q", commit], cwd=folder / "pongbox", check=True)
    program = f"import compare_with_release as c; c.train_all({str(folder)!r})"
    paths = os.pathsep.join([str(folder), str(ROOT / "tests")])
    environment = os.environ | {"PYTHONPATH": paths}
    subprocess.run([sys.executable, "-c", program], cwd=folder, env=environment, check=True)


def have_same_weights(first, second):
    """Compare every array that the first run saved. A later release may save more."""
    for file in Path(first, f"epoch_{EPOCHS:06d}").glob("*.safetensors"):
        then, now = load_file(file), load_file(second / file.relative_to(first))
        if not all(name in now and np.array_equal(then[name], now[name]) for name in then):
            return False
    return True


def main(commit=RELEASE, kept=None):
    with tempfile.TemporaryDirectory() as scratch:
        released, ours = Path(kept or scratch, commit).absolute(), Path(scratch, "ours")
        if not released.exists():
            train_with_release(commit, released)
        train_all(ours)
        differing = 0
        for number, setup in enumerate(COMPARED):
            run = released / str(number)
            if not have_same_weights(run, ours / str(number)):
                differing += 1
                out = ours / f"{number} again"
                again = pongbox.train(config=run / "config.toml", out=out, quiet=True)
                cause = "a default" if have_same_weights(run, again.path) else "learning"
                print(f"{cause} has changed: {setup}")
    print(f"{len(COMPARED) - differing} of {len(COMPARED)} set-ups have the bits of {commit}.")
    return bool(differing)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
