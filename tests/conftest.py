import os

import pytest


@pytest.fixture(scope="session")
def datasets():
    """The loaders of the public data sets."""
    if not os.environ.get("MCFLEARN_DATA"):
        pytest.skip("MCFLEARN_DATA is not set; see docs/data.md")
    from benchmarks import datasets

    return datasets
