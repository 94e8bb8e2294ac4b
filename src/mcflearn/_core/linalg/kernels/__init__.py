"""Compiled loops, shared by all losses and noises. Only this package imports Numba."""
