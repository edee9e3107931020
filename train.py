"""The front door: the same as `pongbox train`."""

import sys

from pongbox.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
