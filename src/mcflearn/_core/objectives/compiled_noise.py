"""Which noises have a compiled K, for both solvers."""

import numpy as np

from mcflearn._core.linalg.kernels import cumulants
from mcflearn._core.linalg.kernels.runs import RUN
from mcflearn._types import Array
from mcflearn.noise import Blankout, Deletion, Noise, Poisson, Subsampling, Thinning
from mcflearn.noise._corruption import Corruption

# Each noise's family, and whether it scales up what it keeps.
FAMILIES: dict[type[Noise], tuple[int, bool]] = {
    Blankout: (cumulants.DROPPED_WHOLE, True),
    Deletion: (cumulants.DROPPED_WHOLE, False),
    Thinning: (cumulants.DROPPED_BY_UNIT, True),
    Subsampling: (cumulants.DROPPED_BY_UNIT, False),
    Poisson: (cumulants.REDRAWN, False),
}


def compiled_noise(corruption: Corruption, secants: bool = False) -> cumulants.Cumulants | None:
    """The noise as the kernels know it; None unless it is one of the above, at one level."""
    family, level, size = cumulants.DROPPED_WHOLE, 0.0, 1.0
    if not corruption.is_clean:
        if corruption.uniform_level is None or type(corruption.noises[0]) not in FAMILIES:
            return None
        (family, rescales), level = FAMILIES[type(corruption.noises[0])], corruption.uniform_level
        size = level if family == cumulants.REDRAWN else 1 / (1 - level) if rescales else 1
    return cumulants.Cumulants(family, np.float32(level), np.float32(size), np.float32(secants))


def cgf(corruption: Corruption, t: Array, x: Array, columns: Array) -> list[Array]:
    """``corruption.cgf``, compiled for one output in float32 under a noise that drops values."""
    noise = compiled_noise(corruption) if t.dtype == np.float32 and t.shape[1] == 1 else None
    # Poisson's K overflows, which a line search must see. The compiled one is capped.
    if noise is None or noise.family == cumulants.REDRAWN or len(t) < RUN:
        return corruption.cgf(t, x, columns)
    value, first, second = (np.empty_like(t) for _ in range(3))
    cumulants.evaluate(noise, t.ravel(), x.ravel(), value.ravel(), first.ravel(), second.ravel())
    return [value, first, second]
