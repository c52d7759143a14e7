import warnings

import pytest

from pacsquared._reading.files import ReadOptions, read_table
from pacsquared.errors import DataWarning


@pytest.fixture(autouse=True)
def _unexpected_warnings_fail():
    with warnings.catch_warnings():
        for category in (DataWarning, RuntimeWarning, DeprecationWarning, FutureWarning):
            warnings.simplefilter("error", category)
        yield


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Save text or bytes as t.csv, in the working folder, and return that name."""
    monkeypatch.chdir(tmp_path)

    def save(content):
        (tmp_path / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return "t.csv"

    return save


@pytest.fixture
def read(save):
    return lambda content, **options: read_table(save(content), ReadOptions(**options))
