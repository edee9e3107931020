# The public names. `__init__.py` imports each when it is first used.
from .env import PongEnv as PongEnv
from .observations.transforms import Transform as Transform
from .rules import Rules as Rules
from .tools import mirrored as mirrored
from .tools import simulate as simulate
from .tools import verdicts as verdicts
from .variants.game import Game as Game
from .variants.variant import Variant as Variant
