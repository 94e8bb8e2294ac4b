"""Visual words without scikit-learn: reading images, learning a codebook and counting with it."""

from mcflearn.image._patches.codebook import Codebook
from mcflearn.image._patches.files import IMAGE_SUFFIXES
from mcflearn.image._patches.learning import learn_codebook

__all__ = ["IMAGE_SUFFIXES", "Codebook", "learn_codebook"]
