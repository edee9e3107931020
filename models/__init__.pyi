# The public names. `__init__.py` imports each when it is first used.
from .modules import CNN as CNN
from .modules import MLP as MLP
