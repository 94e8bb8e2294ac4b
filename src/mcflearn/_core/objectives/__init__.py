"""Objectives: a loss under a noise, summed over blocks of rows, plus the penalty."""
