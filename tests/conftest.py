"""Fixtures for all tests."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data that the repository does not carry."""
    beside_checkout = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("SSANOVA_DATA", beside_checkout))
    if not folder.is_dir():
        pytest.skip(f"no real data in {folder}; set SSANOVA_DATA to the folder that holds it")
    return folder
