# The public names. `__init__.py` imports each when it is first used.
from .ale.evaluation import atari as atari
from .analysis.analyze import analyze as analyze
from .competition.tournaments import tournament as tournament
from .exploits.attacks import exploit as exploit
from .recording import record as record
from .run_list import runs as runs
from .sharing.page import share as share
from .studies.compare import compare as compare
from .studies.sweep import sweep as sweep
from .studies.tune import tune as tune
