import numpy as np
import pandas as pd
import pytest

from flatrank import InputError, ReducedRankRegression
from flatrank.regression.commands import describe_columns
from flatrank.regression.design import Design
from flatrank.regression.inputs import ReadOptions, read_inputs, read_predictors
from flatrank.tables import FormatOptions

X = "id,dose,site\na,1.5,north\nb,2.5,south\nc,0.5,north\nd,4.5,south\ne,3.5,north\n"
Y = "id,mass,size\na,12,3.1\nb,15,NA\nc,11,2.9\nd,19,4.4\ne,18,3.8\n"


@pytest.fixture
def read_files(tmp_path):
    def read_files(x=X, y=Y, **options):
        (tmp_path / "x.csv").write_text(x)
        (tmp_path / "y.csv").write_text(y or "")
        return read_inputs(tmp_path / "x.csv", y and tmp_path / "y.csv", ReadOptions(**options))

    return read_files


def test_describes_role_and_type_of_columns(read_files):
    lines = [" ".join(line.split()) for line in describe_columns(read_files())]
    assert lines == [
        "5 rows",
        "id id",
        "dose predictor number",
        "site predictor text, 2 categories",
        "mass outcome number",
        "size outcome number, 1 missing from row 3 on",
    ]


def test_reads_single_file_with_named_outcomes(read_files):
    both = "\n".join(a + b[b.index(",") :] for a, b in zip(X.split(), Y.split(), strict=True))
    inputs = read_files(both, None, outcomes=["mass"], ignore=["size"], categorical=["dose"])
    assert (list(inputs.x), list(inputs.y)) == (["dose", "site"], ["mass"])
    assert Design.from_data(inputs.x).levels["dose"] == ["0.5", "1.5", "2.5", "3.5", "4.5"]


def test_empty_outcome_row_is_all_missing(read_files):
    inputs = read_files(y="mass\n12\n\n11\n19\n18\n")
    np.testing.assert_array_equal(inputs.y["mass"], [12, np.nan, 11, 19, 18])


def test_drop_incomplete_lists_dropped_rows(read_files):
    inputs = read_files(
        X.replace("0.5", "?"), table_format=FormatOptions(na=["?"]), drop_incomplete=True
    )
    assert inputs.y["mass"].tolist() == [12, 15, 19, 18]
    assert inputs.notes[-1] == "Rows left out because they lack a predictor: 4."


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X.replace("0.5", "low"), Y, "x.csv, row 4, column 'dose': 'low' is not a number"),
        (X, Y.replace("19", "19 kg"), "y.csv, row 5, column 'mass': '19 kg' is not a number"),
        (X.replace("0.5", "inf"), Y, "x.csv, row 4, column 'dose': 'inf' is not a finite"),
        (X.replace("0.5", ""), Y, "x.csv, row 4, column 'dose': the value is missing"),
        (X, Y.replace("size\n", "size\n,kg,m\n"), "y.csv, row 2, column 'mass': 'kg'.*units"),
        ("a,b\n" + "1,\n" * 5, Y, "x.csv, column 'b': every value is missing"),
        (X, Y + "f,1,1\n", "x.csv has 5 rows.*y.csv has 6. Row 7 of"),
        (X, Y.replace("c,", "z,"), "x.csv, row 4, column 'id' is 'c'.*y.csv, row 4.*'z'"),
        (X, "key,mass\na,1\nc,2\nb,4\nd,3\ne,5\n", "row 3, column 'id'.*row 3, column 'key'"),
        (X.replace("site", "dose"), Y, "x.csv, row 1: column 3 repeats the name 'dose'"),
        (X, "mass\n2\n2\n2\n2\n2\n", r"y.csv, column 'mass'.*constant \(2\) in rows 2 to 6"),
        (X.replace("5,south", "5,South", 1), Y, "column 'site'.*another spelling"),
        (X[X.index("a,") :], Y[Y.index("a,") :].replace("a,", "b,"), "row 1: .*looks like data"),
        (X + "all,12.5,north\n", Y + "all,75,14.2\n", "x.csv, row 7: this row is the total"),
    ],
)
def test_error_names_location_and_cause(read_files, x, y, message):
    with pytest.raises(InputError, match=message):
        inputs = read_files(x, y)
        ReducedRankRegression().fit(inputs.x, inputs.y)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("site,dose\nnorth,1\nsuoth,2\n", "row 3, column 'site'.*'suoth' was not seen.*'south'"),
        ("site,dosis\nnorth,1\n", "row 1: there is no column 'dose'. Did you mean 'dosis'"),
        ("site,dose\nnorth,high\n", "row 2, column 'dose': 'high' is not a number"),
        ("site,dose\nnorth,NA\n", "row 2, column 'dose': the value is missing"),
    ],
)
def test_prediction_error_names_location_and_cause(read_files, tmp_path, content, message):
    design = Design.from_data(read_files().x)
    (tmp_path / "new.csv").write_text(content)
    with pytest.raises(InputError, match=f"new.csv, {message}"):
        design.encode_frame(read_predictors(tmp_path / "new.csv", design, FormatOptions())[0])


def test_category_encoding_matches_pandas():
    frame = pd.DataFrame({"dose": [1.0, 2, 3, 4], "site": ["b", "a", None, "c"]})
    design = Design.from_data(frame)
    assert design.terms == ["dose", "site=b", "site=c", "site=NA"]
    expected = pd.get_dummies(frame, drop_first=True, dummy_na=True).to_numpy(float)
    np.testing.assert_array_equal(design.encode_frame(frame), expected)


def add_column(name, cells):
    rows = zip(X.splitlines(), [name, *cells.split("|")], strict=True)
    return "".join(f"{row},{cell}\n" for row, cell in rows)


@pytest.mark.parametrize(
    ("name", "cells", "message"),
    [
        ("volume", "7.86mL|1.27mL|3mL|4.5mL|2mL", "'7.86mL' is not a number.*unit"),
        ("price", "USD 4.50|USD 1.25|USD 3.10|USD 2.00|USD 9.90", "unit.*--categorical"),
        ("day", "2024-01-01|2024-01-06|2024-01-09|2024-02-01|2024-03-01", "is a date.*--ignore"),
        ("day", "2024-01-01|2024-01-01|2024-01-09|2024-01-09|2024-01-01", "is a date"),
        ("day", "01.01.2024|06.01.2024|09.01.2024|01.02.2024|01.03.2024", "is a date"),
        ("day", "1/6/24|1/9/24|2/1/24|3/1/24|3/2/24", "is a date"),
        ("day", "6 Jan 2024|9 Jan 2024|1-Feb-24|Mar 2024|2 May 2024", "is a date"),
        ("start", "09:30|10:15|11:00|12:45|13:00", "is a date or time"),
        ("lead", "ND|ND|0.5|ND|1.5", "'ND' is not a number.*--na"),
        ("PatientID", "1|1|2|2|3", "looks like an id.*--categorical"),
    ],
)
def test_ambiguous_role_names_option_and_option_resolves_it(read_files, name, cells, message):
    with pytest.raises(InputError, match=f"column '{name}'.*{message}"):
        read_files(add_column(name, cells))
    assert name in read_files(add_column(name, cells), categorical=[name]).x


@pytest.mark.parametrize(
    ("name", "cells", "is_predictor"),
    [
        ("PatientID", "1|2|3|4|5", False),
        ("Sample no.", "11|12|15|16|19", False),
        ("well", "1A|1B|2A|2B|3A", False),
        ("lipid", "1|2|3|4|5", True),
        ("NO", "0.5|1.2|3|4|5", True),
        ("drive", "2WD|4WD|2WD|4WD|2WD", True),
        ("arm", "control|1|control|2|control", True),
        ("rating", "good|average|good|poor|good", True),
    ],
)
def test_infers_id_or_predictor(read_files, name, cells, is_predictor):
    inputs = read_files(add_column(name, cells))
    assert (name in inputs.x) == is_predictor
    assert (name in inputs.notes[0]) != is_predictor


@pytest.mark.parametrize("header", ["ID", "sample", ""])
def test_compares_ids_under_another_header(read_files, header):
    assert list(read_files(y=Y.replace("id,", f"{header},")).y) == ["mass", "size"]
    with pytest.raises(InputError, match="The ids disagree"):
        read_files(y=f"{header},mass\nb,1\na,2\nc,4\nz,3\ne,5\n")


@pytest.mark.parametrize(
    "rows",
    [
        "Mean,2.5,15,3.8\nSD,1.58,3.54,0.74\n",
        "Total,12.5,75,19\nAverage,2.5,15,3.8\n",
        "Median,2.5,15,3.8\n",
        "Summe,12.5,75,19\nAnzahl,5,5,5\n",
    ],
)
def test_rejects_summary_rows_but_not_similar_names(read_files, rows):
    table = (
        "id,dose,mass,size\na,1.5,12,3.1\nb,2.5,15,3.8\nc,0.5,11,3\nd,4.5,19,4.4\ne,3.5,18,4.7\n"
    )
    with pytest.raises(InputError, match=r"row 7: this row is .* of the other rows"):
        read_files(table + rows, None, outcomes=["mass,size"])
    assert len(read_files(table + "Max,2,13,3.4\n", None, outcomes=["mass,size"]).x) == 6


def test_boolean_categories_match_in_any_letter_case():
    design = Design.from_data(pd.DataFrame({"wet": ["True", "False"]}))
    assert design.encode_frame(pd.DataFrame({"wet": ["FALSE", "TRUE"]})).tolist() == [[0], [1]]
