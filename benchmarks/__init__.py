"""Timings beside other libraries. Run a module with ``python -m benchmarks.<name>``."""
