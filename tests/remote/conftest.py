import pytest

from sweepscope.archive.store import Archive
from tests.stand_in import stand_in


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Every test here has it, so that none can reach the real services."""
    with stand_in(monkeypatch) as running:
        yield running


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path / "archive")
