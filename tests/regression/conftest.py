from pathlib import Path

import pytest

from flatrank.regression import chains


@pytest.fixture
def short_chains(monkeypatch):
    monkeypatch.setattr(chains, "DRAWS_PER_CHAIN", 100)
    monkeypatch.setattr(chains, "CHAIN_COUNT", 2)


@pytest.fixture(scope="session")
def input_directory():
    return Path(__file__).parents[1] / "fixtures" / "fit-inputs"
