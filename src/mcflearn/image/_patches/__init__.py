"""Visual words without scikit-learn: reading images, learning a codebook and counting with it."""

from mcflearn.image._patches.codebook import Codebook
from mcflearn.image._patches.learning import learn_codebook

__all__ = ["Codebook", "learn_codebook"]
