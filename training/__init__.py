"""A run: its settings, plan, opponents and trainer, saving and resuming it, and its progress."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
