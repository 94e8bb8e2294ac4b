import pytest


@pytest.fixture(autouse=True)
def _examples_write_to_a_scratch_folder(request):
    """Examples in docstrings name their files as a user would."""
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
