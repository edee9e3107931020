"""A self-play Pong sandbox for comparing kinds of learning. Each command is a function here.

Nothing heavy is imported until it is used.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
