"""Estimators for matrices of numbers, and the fitted predictor that every model ends in."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
