"""The ways in which data can be corrupted. Subclass :class:`Noise` to add your own."""

from mcflearn.noise._base import Noise
from mcflearn.noise._blankout import Blankout, CenteredBlankout
from mcflearn.noise._deletion import Deletion
from mcflearn.noise._gaussian import Gaussian
from mcflearn.noise._laplace import Laplace
from mcflearn.noise._poisson import Poisson
from mcflearn.noise._subsampling import Subsampling
from mcflearn.noise._thinning import Thinning

NOISES: dict[str, type[Noise]] = {
    "blankout": Blankout,
    "centered_blankout": CenteredBlankout,
    "deletion": Deletion,
    "gaussian": Gaussian,
    "laplace": Laplace,
    "poisson": Poisson,
    "subsampling": Subsampling,
    "thinning": Thinning,
}

__all__ = [
    "NOISES",
    "Blankout",
    "CenteredBlankout",
    "Deletion",
    "Gaussian",
    "Laplace",
    "Noise",
    "Poisson",
    "Subsampling",
    "Thinning",
]
