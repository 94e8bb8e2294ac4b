import pytest

from mcflearn._io.files import ReadOptions, open_source
from mcflearn._io.files.errors import command_wording


@pytest.fixture(autouse=True)
def as_in_the_command():
    with command_wording():
        yield


@pytest.fixture
def source(tmp_path):
    """Save text or bytes as a file and open it."""

    def save(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return open_source(path, ReadOptions(**options))

    return save
