from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def own_log(tmp_path, monkeypatch):
    """No test writes to the default log."""
    monkeypatch.setenv("RINGTRUE_DB", str(tmp_path / "ringtrue.db"))
    return tmp_path / "ringtrue.db"


@pytest.fixture(scope="session")
def project():
    return Path(__file__).parents[1]
