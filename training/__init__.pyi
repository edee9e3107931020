# The public names. `__init__.py` imports each when it is first used.
from .conformance import check_player as check_player
from .launch import train as train
from .matches import MatchResult as MatchResult
from .matches import match as match
from .run import Run as Run
