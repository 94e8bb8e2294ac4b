"""The one formula that is compiled: K for a value that is either kept or dropped.

Blankout on counts is the main job, and NumPy takes fourteen passes over it. Numba's own ``exp``
and ``log`` do not vectorise, so this has polynomials that are as accurate as float32.
"""

import numpy as np
from numpy import float32, int32

from mcflearn._core.linalg.kernels.compiling import kernel
from mcflearn._types import Array

LOG_2 = float32(np.log(2))
# Highest power first: the Taylor series of exp(r), and of log((1 + z) / (1 - z)) / z in z^2.
EXP_SERIES = tuple(float32(1 / n) for n in (720, 120, 24, 6, 2, 1, 1))
LOG_SERIES = tuple(float32(2 / n) for n in (9, 7, 5, 3, 1))
ROOT_HALF_BITS = int32(0x3F3504F3)


@kernel
def dropping_cgf(
    t: Array, x: Array, scale: float, q: float, value: Array, slope: Array, curvature: Array
) -> None:
    """``log(q + (1 - q) exp(t x scale))`` and two derivatives in t, for flat float32 arrays."""
    one, cap, drop, keep = float32(1), float32(60), float32(q), float32(1 - q)
    for i in range(len(t)):
        amount = x[i] * float32(scale)
        exponent = t[i] * amount
        capped = max(min(exponent, cap), -cap)

        # exp(capped) = 2^n exp(r), with |r| <= log(2) / 2.
        n = np.rint(capped / LOG_2)
        r, series = capped - n * LOG_2, float32(0)
        for coefficient in EXP_SERIES:
            series = series * r + coefficient
        kept = keep * series * int32((int32(n) + int32(127)) << int32(23)).view(float32)

        # total = 2^power (1 + z) / (1 - z), with the fraction between sqrt(1/2) and sqrt(2).
        total = float32(kept + drop)
        power = int32((total.view(int32) - ROOT_HALF_BITS) >> int32(23))
        fraction = int32(total.view(int32) - (power << int32(23))).view(float32)
        z, series = (fraction - one) / (fraction + one), float32(0)
        for coefficient in LOG_SERIES:
            series = series * (z * z) + coefficient

        value[i] = float32(power) * LOG_2 + z * series + max(exponent - cap, float32(0))
        inverse = amount / total
        slope[i] = kept * inverse
        curvature[i] = kept * inverse * (drop * inverse)
