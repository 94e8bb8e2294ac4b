"""When a process moves from the NumPy path to the compiled one, which gives the same results.

Loading the kernels takes a pause: a fraction of a second, or several seconds the first time after
installation. A process takes it only once it has shown that it has much text to read.
"""

import sys

# A call of the NumPy path takes about as long as this many characters add to it (0.5 ms).
CHARACTERS_PER_CALL = 2_500
# About a hundred calls, or a training set of a few thousand sentences, if Numba is here already.
ENOUGH_CHARACTERS = 250_000
# Otherwise importing it costs as much as this many characters do (0.5 s).
ENOUGH_CHARACTERS_TO_IMPORT = 2_500_000
# A loop or a server, which will go on calling.
ENOUGH_CALLS = 100


class Warmth:
    """The work that the NumPy path has been given so far."""

    def __init__(self) -> None:
        self.compiled = False
        self.calls = self.characters = 0

    def repays(self, n_characters: int) -> bool:
        """Note a job, and return whether it and all later ones should take the compiled path."""
        # `mcflearn predict` starts quickly by loading neither scikit-learn nor Numba. Every
        # estimator loads the first.
        if not self.compiled and "sklearn" in sys.modules:
            self.calls += 1
            self.characters += n_characters + CHARACTERS_PER_CALL
            enough = ENOUGH_CHARACTERS if "numba" in sys.modules else ENOUGH_CHARACTERS_TO_IMPORT
            self.compiled = self.calls > ENOUGH_CALLS or self.characters > enough
        return self.compiled


warmth = Warmth()
