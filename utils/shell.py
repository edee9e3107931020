"""Commands that we offer the user to paste."""

import shlex
import subprocess
import sys


def command_line(*words: object) -> str:
    """Join words into a command, quoted for this system's shell."""
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return join([str(word) for word in words])
