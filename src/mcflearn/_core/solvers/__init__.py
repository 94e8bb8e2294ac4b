"""Solvers. They see an objective and nothing else, and report how they ended."""
