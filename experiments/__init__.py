"""The published experiments. Run one with ``python -m experiments.<name>``."""
