"""What the interpreter that forks the tests' workers loads first. Nothing else imports this."""

import gc
import os

from pongbox.utils.machine.processes import ONE_THREAD

os.environ.update(ONE_THREAD)  # before numpy or torch is imported

import torch._dynamo  # noqa: F401 (torch's optimizers import it, which takes seconds)

import pongbox.arena.competition.player_server
import pongbox.arena.studies.sweep
from pongbox.engine.parallel.calls import compile_ahead, import_players

import_players()
compile_ahead()
pongbox.match("ac", "tracker", points=2)
gc.freeze()
