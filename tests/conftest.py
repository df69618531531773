import os

import pytest
from hypothesis import settings

from flatrank.backends.cmdstan.installation import find_cmdstan_directory
from flatrank.core.errors import InputError

os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cmdstan"):
        try:
            find_cmdstan_directory()
        except InputError:
            pytest.skip("needs CmdStan, which is not installed")


@pytest.fixture
def count_fits(tmp_path, monkeypatch):
    """A function that returns the number of fits of the normal model since its last call."""
    counter_file = tmp_path / "fit-counter"
    counter_file.touch()
    monkeypatch.setenv("FIT_COUNTER_FILE", str(counter_file))

    def read_and_reset():
        fit_count = counter_file.stat().st_size
        counter_file.write_text("")
        return fit_count

    return read_and_reset
