import pytest

from flatrank.derivation.simulator import derive_simulator
from flatrank.stan.program import inspect_program


@pytest.fixture
def derive_from_source(tmp_path):
    """A function that derives the simulator of a Stan program's source."""

    def derive_source(source, data, outcomes=None):
        path = tmp_path / "model.stan"
        path.write_text(source)
        return derive_simulator(inspect_program(path), data, outcomes)

    return derive_source
