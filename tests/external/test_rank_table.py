"""`flatrank check` on tables of ranks."""

import numpy as np
import pandas as pd
import pytest
from support import read_summary, run_cli

from flatrank.analysis.selection import StopReason
from flatrank.analysis.verdict import Assessment
from flatrank.core.config import Study
from flatrank.core.errors import InputError
from flatrank.external.check import FileInput, read_files


@pytest.fixture
def table():
    rows = pd.MultiIndex.from_product([range(200), ["a", "NA"]], names=["simulation", "quantity"])
    ranks = np.random.default_rng(0).integers(0, 10, len(rows))
    return pd.DataFrame({"rank": ranks, "max_rank": 9}, rows).reset_index()


@pytest.fixture
def read_records(tmp_path):
    def save_and_read(table, **options):
        table.to_csv(tmp_path / "r.csv", index=False)
        return read_files(FileInput([tmp_path / "r.csv"], **options))

    return save_and_read


def get_verdict(records):
    study = Study("", "", simulations=int((records["status"] == "ok").sum()))
    return Assessment(study, records, StopReason.FINISHED).verdict


def test_command_prints_verdict_and_lists_tests_not_run(table, tmp_path):
    file, out = tmp_path / "r.csv", tmp_path / "out"
    table.to_csv(file, index=False)
    process = run_cli("check", file, "--out", out)
    assert process.returncode == 0 and "Not tested: ranks against the data" in process.stdout
    table.loc[table["quantity"] == "NA", "rank"] //= 2
    table.to_csv(file, index=False)
    assert run_cli("check", file, "--out", out).returncode == 3
    assert read_summary(out)["flagged"] == ["NA"]


def test_table_formatting_does_not_change_ranks(table, tmp_path):
    other = table.set_axis(["Sim_ID", "Variable", "RANK", "Max rank"], axis=1).iloc[:, ::-1]
    (tmp_path / "o.csv").write_text("My ranks\n\n" + other.to_csv(sep=";"), encoding="utf-8-sig")
    records = read_files(FileInput([tmp_path / "o.csv"]))
    assert records["rank"].ravel().tolist() == table["rank"].tolist()


@pytest.mark.parametrize("label_column", ["sim_id", "", None])
def test_wide_table_gives_same_ranks_as_long_table(table, read_records, label_column):
    ranks = table["rank"].to_numpy().reshape(-1, 2)
    wide = pd.DataFrame(ranks, columns=["b.1.", "b.2."])
    if label_column is not None:
        wide.insert(0, label_column, range(1, 201))
    records = read_records(wide.assign(notes=["", "rerun 2"] * 100), max_rank=9)
    assert records.names == ("b[1]", "b[2]") and np.array_equal(records["rank"], ranks)
    assert np.array_equal(read_records(wide.assign(max_rank=9))["max_rank"], records["max_rank"])
    with pytest.raises(InputError, match="--max-rank"):
        read_records(wide)


def test_ambiguous_rank_base_is_rejected(table, read_records):
    shifted = table.assign(rank=table["rank"] + 1, max_rank=10)
    with pytest.raises(InputError, match=r"no rank is 0.*--rank-base"):
        read_records(shifted)
    assert get_verdict(read_records(shifted, rank_base=1)) == "pass"
    assert get_verdict(read_records(shifted, rank_base=0)) == "fail"


def test_gaps_in_simulation_numbers_count_as_failed_fits(table, read_records):
    with_gaps = table[table["simulation"] % 4 != 1]
    records = read_records(with_gaps)
    assert records["simulation"][records["status"] == "fit_failed"].tolist() == [*range(1, 200, 4)]
    assert get_verdict(records) == "inconclusive"
    assert get_verdict(read_records(with_gaps, allow_gaps=True)) == "pass"
    with pytest.raises(InputError, match="--allow-gaps"):
        read_records(table.assign(simulation=table["simulation"] * 10**12))


@pytest.mark.parametrize(
    ("column", "good_value", "bad_value", "status"),
    [("Rhat", 1.01, 1.9, "chains_disagree"), ("ess_tail", 400, 3, "low_ess")],
)
def test_diagnostic_columns_set_status(table, read_records, column, good_value, bad_value, status):
    assert get_verdict(read_records(table.assign(**{column: good_value}))) == "pass"
    values = np.where(table.index % 8 == 1, bad_value, good_value)
    records = read_records(table.assign(**{column: values}))
    assert set(records["status"][::4]) == {status} and set(records["limiting"][::4]) == {"NA"}
    assert get_verdict(records) == "inconclusive"


def test_estimates_that_ignore_the_data_are_inconclusive(table, read_records):
    rng = np.random.default_rng(1)
    table["simulated_value"] = truth = rng.normal(size=len(table))
    informed = table.assign(mean=rng.normal(truth) / 2, sd=0.5**0.5)
    assert get_verdict(read_records(informed)) == "pass"
    uninformed = table.assign(mean=rng.normal(0, 0.03, len(table)), sd=1)
    assert get_verdict(read_records(uninformed)) == "inconclusive"


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda t: t.replace({"rank": {9: 10}}), r"row \d+, column 'rank': '10' must be a whole"),
        (lambda t: t.replace({"rank": {9: "low"}}), "'low' is not a number"),
        (lambda t: t.replace({"simulation": {1: "NA"}}), "row 4.*the simulation is missing"),
        (lambda t: t.drop(columns="max_rank"), "no column is 'max_rank'"),
        (lambda t: t.drop(index=5), "simulation 2 has no row for 'NA'"),
        (lambda t: t.assign(quantity=["A", *t["quantity"][1:]]), "row 2.*'A' is in only 1 of"),
        (lambda t: pd.concat([t, t[:1]]), "rows 2 and 402 are for the same simulation"),
    ],
)
def test_invalid_table_error_names_location(table, read_records, corrupt, message):
    with pytest.raises(InputError, match=f"r.csv.*{message}"):
        read_records(corrupt(table))
