"""Compiled loops that know nothing of losses or noises. Only this package imports Numba."""
