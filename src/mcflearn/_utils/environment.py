"""What the process's environment says about its share of the cores."""

import os
import sys


def thread_limit() -> int | None:
    """``OMP_NUM_THREADS``, through which joblib and Dask give each worker process its share.

    To pass it on, a ``LocalCluster`` also sets it to 1 in the process that starts the workers, and
    never unsets it. That process keeps the limit that it started with.
    """
    limit = os.environ.get("OMP_NUM_THREADS", "")
    # The cluster sets both variables, and overwrites neither.
    if (
        limit == "1"
        and "distributed.nanny" in sys.modules
        and "MALLOC_TRIM_THRESHOLD_" in os.environ
    ):
        import psutil  # comes with distributed

        limit = psutil.Process().environ().get("OMP_NUM_THREADS", "")
    return int(limit) if limit.isdecimal() else None
