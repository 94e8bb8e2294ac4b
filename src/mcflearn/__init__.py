"""Linear models trained on infinitely many corrupted copies of the data, in closed form."""

import lazy_loader

__version__ = "0.2.0"

# Names load on first use, so that the command line starts without scikit-learn or Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
