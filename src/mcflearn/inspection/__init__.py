"""How a fitted model's error changes as features are lost, and as training noise grows."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
