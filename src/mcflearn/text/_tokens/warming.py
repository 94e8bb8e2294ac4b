"""When a process moves from the NumPy path to the compiled one, which gives the same results.

Moving takes a pause: half a second to load the kernels, or several seconds to compile them on their
first use after installation. A process accepts a pause once it has shown as much work to do.
"""

import sys

# Work is counted in characters, of which the NumPy path reads about five million a second. A call
# costs as much as this many more.
CHARACTERS_PER_CALL = 2_500
# A process that has loaded Numba has fitted a model, and so is used to its pauses. This is a few
# thousand sentences.
ENOUGH_IN_A_FIT = 250_000
ENOUGH_TO_LOAD, ENOUGH_TO_COMPILE = 2_500_000, 25_000_000
# A loop or a server, which will go on calling. It need not wait for the characters to add up.
ENOUGH_CALLS_TO_LOAD = 100


class Warmth:
    """The work that the NumPy path has been given so far."""

    def __init__(self) -> None:
        self.compiled = False
        self._calls = self._characters = 0
        self._must_compile = False

    def repays(self, n_characters: int) -> bool:
        """Note a job, and return whether it and all later ones should take the compiled path."""
        # `mcflearn predict` starts quickly by loading neither scikit-learn nor Numba. Every
        # estimator loads the first.
        if not self.compiled and "sklearn" in sys.modules:
            self._calls += 1
            self._characters += n_characters + CHARACTERS_PER_CALL
            self.compiled = self._has_enough(n_characters)
        return self.compiled

    def _has_enough(self, n_characters: int) -> bool:
        if self._characters > ENOUGH_TO_COMPILE:
            return True
        if "numba" in sys.modules and n_characters > ENOUGH_IN_A_FIT:
            return True
        wants = self._calls > ENOUGH_CALLS_TO_LOAD or self._characters > ENOUGH_TO_LOAD
        if wants and not self._must_compile:
            from mcflearn.text._tokens.compiled import is_compiled

            self._must_compile = not is_compiled()
        return wants and not self._must_compile


warmth = Warmth()
