"""Tables in files that need not fit in memory. Importing these modules needs Dask."""
