"""Curves and pairs of columns: what they are, and how training rows choose them.

`variables` reads a table as numbers, parts of dates and codes of levels. `basis` turns those into
features. `priors` proposes shapes for each variable, `evidence` weighs them, and `selection` keeps
the useful ones. `search` tunes and judges the result on held-out rows.
"""
