import pickle

import numpy as np
import pytest
from rank_support import DRAW_COUNT, create_record

from flatrank.core.types import Status
from flatrank.simulation.record import create_failure_record
from flatrank.storage import records as records_module
from flatrank.storage.batches import read_records, write_batch
from flatrank.storage.records import SPARSE_COLUMNS, combine_records


def simulate_ragged(rng):
    size = rng.integers(2, 9)
    truth = {"x": rng.normal(size=3), "log_lik": rng.normal(size=size)}
    draws = {name: rng.normal(size=(DRAW_COUNT, len(value))) for name, value in truth.items()}
    return truth, {"y": rng.normal(size=size)}, draws


@pytest.mark.parametrize("batch_size", [1, 5])
def test_records_do_not_depend_on_batch_size(tmp_path, batch_size):
    parts = [create_record(simulate_ragged, index) for index in range(12)]
    parts[0] = create_failure_record(0, {}, Status.CRASHED, "")
    for start in range(0, 12, batch_size):
        batch = pickle.loads(pickle.dumps(parts[start : start + batch_size]))
        write_batch(tmp_path / f"{start}-{start + len(batch) - 1}.parquet", combine_records(batch))
    actual, expected = read_records(tmp_path), combine_records(parts)
    assert vars(actual).keys() == vars(expected).keys()
    np.testing.assert_equal(vars(actual) | {"columns": 0}, vars(expected) | {"columns": 0})
    for name, values in expected.columns.items():
        if name in SPARSE_COLUMNS:
            np.testing.assert_equal(actual[name].tolist(), values.tolist())
        else:
            np.testing.assert_array_equal(actual[name], values)
    for name in SPARSE_COLUMNS:
        assert actual.stack_sparse_column(name, np.ones(12, bool))[0].tolist() == [*range(1, 12)]


def test_data_features_are_kept_for_the_first_simulations_only(monkeypatch):
    monkeypatch.setattr(records_module, "MAX_SPARSE_VALUE_COUNT", 100)
    records = combine_records([create_record(simulate_ragged, index) for index in (2047, 2048)])
    assert [vector is None for vector in records["data"]] == [False, True]
