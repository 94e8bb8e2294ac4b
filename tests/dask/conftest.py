import logging
import os
from unittest.mock import patch

import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="session")
def cluster_client():
    """One cluster of worker processes on loopback for all the tests. It is nobody's default."""
    with (
        patch.dict(os.environ),  # which the cluster changes, and does not restore
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit="2GB",
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(cluster_client):
    cluster_client.wait_for_workers(2, timeout=60)
    with cluster_client.as_current():
        yield cluster_client
