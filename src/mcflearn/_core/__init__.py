"""The numerical core: noise x loss -> objective -> solver."""
