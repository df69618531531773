import csv

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flatrank.core.errors import InputError
from flatrank.tables import FormatOptions, read_table

CLEAN = "site,dose,mass\nnorth,1.5,1200\nsouth,-0.25,NA\nnorth,3,950\n"


def read_content(tmp_path, content, max_bytes=10**6, **options):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, FormatOptions(**options), max_bytes=max_bytes)


def assert_clean(table):
    assert [name for name in table.names if name] == ["site", "dose", "mass"]
    assert table.get_text("site").tolist() == ["north", "south", "north"]
    np.testing.assert_array_equal(table.get_numbers("dose"), [1.5, -0.25, 3])
    np.testing.assert_array_equal(table.get_numbers("mass"), [1200, np.nan, 950])


SAVED_FORMS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "pipes": "sep=|\n" + CLEAN.replace(",", "|"),
    "R write.table": '"site" "dose" "mass"\n"1" "north" 1.5 1200\n"2" "south" -0.25 NA\n'
    '"3" "north" 3 950\n',
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "thousands spaces": CLEAN.replace("1200", "1\N{NO-BREAK SPACE}200"),
    "percentages": CLEAN.replace("1.5", "150%").replace("-0.25", "-25 %").replace(",3,", ",300%,"),
    "title": "Trial of 2024, spring\n\n" + CLEAN,
    "padded title": "\ufeffTrial é,,\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\nsouth", "\n\n  \n,,\nsouth") + ",,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "spaces and quotes": CLEAN.replace(",", ", ").replace("950", '"950"'),
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "pandas row names": ",site,dose,mass\n0,north,1.5,1200\n1,south,-0.25,\n2,north,3,950\n",
    "R row names": "site,dose,mass\na,north,1.5,1200\nb,south,-0.25,\nc,north,3,950\n",
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_file_variants_match_clean_file(tmp_path, form):
    assert_clean(read_content(tmp_path, SAVED_FORMS[form]))


def test_rows_keep_file_row_numbers(tmp_path):
    table = read_content(tmp_path, "Title\n\n" + SAVED_FORMS["empty rows"])
    assert (table.header_row, table.rows.tolist()) == (3, [4, 8, 9])
    assert table.select_rows([4, 5, 9]).get_text("site").tolist() == ["north", "", "north"]


def test_reads_indexed_names_and_infinities(tmp_path):
    table = read_content(tmp_path, 'NA,"L[3,2]"\n1,inf\n2,-Inf\n3,+1e-3\n')
    assert table.names == ["NA", "L[3,2]"]
    assert table.get_numbers("L[3,2]").tolist() == [np.inf, -np.inf, 0.001]


def test_reads_single_column_with_decimal_commas(tmp_path):
    assert read_content(tmp_path, "y\n1,5\n2,25\n3\n").get_numbers("y").tolist() == [1.5, 2.25, 3]


def test_reads_decimal_points_among_decimal_commas(tmp_path):
    table = read_content(tmp_path, "a;b;c\n1,5;0,5;9.25\n2,5;1,5;1.125\n")
    assert [table.get_numbers(name).tolist() for name in "ac"] == [[1.5, 2.5], [9.25, 1.125]]


def test_accepts_extra_missing_values(tmp_path):
    table = read_content(tmp_path, "a,b\n-999,1\n2,?\n", na=["-999", "?"])
    np.testing.assert_array_equal(
        [table.get_numbers("a"), table.get_numbers("b")], [[np.nan, 2], [1, np.nan]]
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n\n3,oops\n", "row 4, column 'b': 'oops' is not a number"),
        ('a,b\n1,"1,200"\n2,3\n', "row 2, column 'b': '1,200'.*thousands.*--decimal"),
        ("a;b\n1;1.361\n2;731\n", "row 2, column 'b': '1.361'.*thousands.*--decimal"),
        ("a;b\n1;1.361\n", "row 2, column 'b': '1.361'.*thousands"),
        ("a;b\n1;1,361\n2;731\n", "row 2, column 'b': '1,361'.*thousands"),
        ("a\tb\n1\t1.361\n2\t731\n", "row 2, column 'b': '1.361'.*thousands"),
        ("a,b\n1,5%\n2,7\n", "row 2, column 'b': '5%' is not a number"),
        ("a;b\n1,5;1.200\n2,5;3\n", "row 2, column 'b': '1.200'.*thousands"),
        ("a,b,a\n1,2,3\n", "row 1: column 3 repeats the name 'a'"),
        ("a,,b\n1,2,3\n4,5,6\n", "row 1: column 2 has no name"),
        ("a,b\n1,2\n3,4\n5,6,7\n8,9\n", "row 4: the table has 2 columns, but this row has 3"),
        ("a,b\n1,2\n3,4\n5\n", "row 4: the table has 2 columns, but this row has 1"),
        ("a,bb\n1,2\n", "no column 'b'. Did you mean 'bb'"),
        ("a,b\n", "no rows of data"),
        ("", "is empty"),
        ("a,b\né,2\n".encode("cp1252"), "row 2: the file is not UTF-8.*--encoding"),
    ],
)
def test_error_names_location_and_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        read_content(tmp_path, content).get_numbers("b")


def test_rejects_file_above_size_limit(tmp_path):
    with pytest.raises(InputError, match="the limit is"):
        read_content(tmp_path, CLEAN, max_bytes=10)


def test_reads_workbook_with_notes_title_and_margin(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes on the trial"])
    sheet = workbook.create_sheet("data")
    rows = [["site", "dose", "mass"], ["north", 1.5, 1200], ["south", -0.25], ["north", 3, "950"]]
    for row in [["Trial"], [], *rows]:
        sheet.append([None, *row])
    workbook.save(tmp_path / "book.xlsx")
    table = read_table(tmp_path / "book.xlsx")
    assert_clean(table)
    assert table.format_location(1, "dose").endswith("sheet 'data', row 5, column 'dose'")
    with pytest.raises(InputError, match="no sheet 'dat'"):
        read_table(tmp_path / "book.xlsx", FormatOptions(sheet="dat"))


def test_rejects_invalid_workbook(tmp_path):
    (tmp_path / "book.xlsx").write_text(CLEAN)
    with pytest.raises(InputError, match=r"not an \.xlsx workbook"):
        read_table(tmp_path / "book.xlsx")


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    rows=st.lists(st.tuples(st.floats(allow_nan=False), st.text('ab,;" é\n')), min_size=1),
    separator=st.sampled_from(",;\t"),
)
def test_reads_output_of_csv_module(tmp_path_factory, rows, separator):
    rows = [(number, f"<{text}>") for number, text in rows]
    path = tmp_path_factory.mktemp("written") / "table.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("x", "label"), *rows])
    table = read_table(path)
    assert list(zip(table.get_numbers("x"), table.get_text("label"), strict=True)) == rows


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_reads_named_encoding(tmp_path, encoding):
    assert_clean(read_content(tmp_path, f"Trial °C\n\n{CLEAN}".encode(encoding), encoding=encoding))
    with pytest.raises(InputError, match="no such text encoding"):
        read_content(tmp_path, CLEAN, encoding="utf-9")


@pytest.mark.parametrize(("decimal", "expected"), [(",", [1361, 731]), (".", [1.361, 731])])
def test_decimal_option_resolves_ambiguous_mark(tmp_path, decimal, expected):
    table = read_content(tmp_path, "a;b\n1;1.361\n2;731\n", decimal=decimal)
    assert table.get_numbers("b").tolist() == expected


def test_missing_code_matches_in_any_spelling(tmp_path):
    table = read_content(tmp_path, "a;b\n-999,0;nd\n1,5;2\n-999;3\n", na=["-999", "ND"])
    assert table.find_missing("a").tolist() == [True, False, True]
    np.testing.assert_array_equal(table.get_numbers("b"), [np.nan, 2, 3])


def test_keeps_space_inside_quoted_cell(tmp_path):
    table = read_content(tmp_path, 'id,site\nA,"plot 1, ""wet"""\nB, "plot 2"\n')
    assert table.get_text("site").tolist() == ['plot 1, "wet"', "plot 2"]


@pytest.fixture
def workbook():
    workbook = openpyxl.Workbook()
    for row in [
        ["site", "wet", "mass"],
        ["north", True, 1],
        [None, "TRUE", 2],
        ["south", False, 3],
    ]:
        workbook.active.append(row)
    return workbook


def test_reads_merged_cells_and_booleans_of_first_visible_sheet(tmp_path, workbook):
    workbook.active.merge_cells("A2:A3")
    hidden = workbook.create_sheet("old", 0)
    for row in [["a"], [1], [2], [3]]:
        hidden.append(row)
    hidden.sheet_state, workbook.active = "hidden", 1
    workbook.save(tmp_path / "book.xlsx")
    table = read_table(tmp_path / "book.xlsx")
    assert table.get_text("site").tolist() == ["north", "north", "south"]
    assert table.get_text("wet").tolist() == ["TRUE", "TRUE", "FALSE"]


def test_rejects_hidden_row_and_formula_without_value(tmp_path, workbook):
    workbook.active.row_dimensions[3].hidden = True
    workbook.save(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match="row 3: this row is hidden"):
        read_table(tmp_path / "book.xlsx")
    workbook.active["C4"] = "=C2+C3"
    workbook.save(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match=r"cell C4: 1 cell.*formula with no stored value"):
        read_table(tmp_path / "book.xlsx")
