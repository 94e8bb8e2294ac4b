import numpy as np
import pytest

from mcflearn.image import VisualWords


@pytest.fixture(scope="package")
def photos():
    return np.random.default_rng(0).integers(0, 256, (40, 14, 17, 3), dtype=np.uint8)


@pytest.fixture(scope="package")
def words(photos):
    return VisualWords(16).fit(photos)
