"""Where rows are stored and summed on Dask. No learning logic lives here.

Dask is an extra, so these modules, but for `cluster`, are imported only where they are needed.
"""
