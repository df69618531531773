import json
import subprocess
from pathlib import Path

import pytest

from flatrank.backends.cmdstan.installation import find_cmdstan_directory
from flatrank.core.errors import InputError
from flatrank.stan.program import inspect_program

ROOT = Path(__file__).parents[2]
SOURCE = """
data {
  int<lower=0> N, K;  // two declarators
  array[N]
    int /* counts */ y;
  array[2] tuple(real, vector[K]) pairs;
  complex_matrix[N, K + 1] z;
}
parameters { array[N] cholesky_factor_corr[K] L; real<lower=0> sigma; }
transformed parameters { real precision = inv(sigma); { real hidden = 1; } }
generated quantities { simplex[K] p = dirichlet_rng(ones_vector(K)); }
"""


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(text)
    return directory / next(iter(files))


def test_declarations_have_text_line_and_type(tmp_path):
    program = inspect_program(write_files(tmp_path, {"model.stan": SOURCE}))
    assert [(x.text, x.line, set(x.size_names)) for x in program.data.values()] == [
        ("int<lower=0> N", 3, set()),
        ("int<lower=0> K", 3, set()),
        ("array[N] int y", 4, {"N"}),
        ("array[2] tuple(real, vector[K]) pairs", 6, {"K"}),
        ("complex_matrix[N, K + 1] z", 7, {"N", "K"}),
    ]
    factor = program.parameters["L"]
    assert (factor.base_type, factor.type_name) == ("real", "cholesky_factor_corr")
    assert factor.dimension_count == 3
    assert list(program.transformed_parameters) == ["precision"]
    assert program.called_functions == {"inv", "dirichlet_rng", "ones_vector"}


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("latin-1", "\n")])
def test_encoding_and_line_endings(tmp_path, encoding, newline):
    path = tmp_path / "model.stan"
    path.write_text("// Bürkner" + SOURCE, encoding=encoding, newline=newline)
    assert inspect_program(path).parameters["sigma"].line == 9


def test_includes_are_searched_in_order(tmp_path):
    files = {
        "main/model.stan": 'data {\n#include "b.stan"\n// #include absent.stan\nint last; }',
        "main/b.stan": "int near;\n#include <../library/a.stan>\n#include c.stan",
        "library/a.stan": "\nint relative;",
        "library/b.stan": "int shadowed;",
        "library/c.stan": "int far;",
    }
    program = inspect_program(write_files(tmp_path, files), [tmp_path / "library"])
    assert [(x.name, x.file.name, x.line) for x in program.data.values()] == [
        ("near", "b.stan", 1),
        ("relative", "a.stan", 2),
        ("far", "c.stan", 1),
        ("last", "model.stan", 4),
    ]
    names = ["main/model.stan", "library/a.stan", "library/c.stan", "main/b.stan"]
    assert program.files == tuple(tmp_path / name for name in names)


@pytest.mark.parametrize(
    ("included", "message"),
    [
        ("\n#include absent.stan", "part.stan, line 2: the included file 'absent.stan' was not"),
        ("#include model.stan", "part.stan, line 1: .*model.stan includes itself"),
        ("\n\ndata { int 1; }", "part.stan, line 3: syntax error"),
    ],
)
def test_error_in_included_file(tmp_path, included, message):
    path = write_files(tmp_path, {"model.stan": "#include part.stan", "part.stan": included})
    with pytest.raises(InputError, match=message):
        inspect_program(path)


def test_missing_program(tmp_path):
    with pytest.raises(InputError, match=r"absent\.stan: No such file"):
        inspect_program(tmp_path / "absent.stan")


@pytest.mark.cmdstan
def test_declarations_match_stanc(tmp_path):
    stanc = find_cmdstan_directory() / "bin" / "stanc"
    paths = [write_files(tmp_path, {"model.stan": SOURCE}), *ROOT.glob("examples/*/right.stan")]
    for path in paths:
        info = json.loads(subprocess.check_output([stanc, "--info", path]))
        program = inspect_program(path)
        for block, declarations in [
            ("inputs", program.data),
            ("parameters", program.parameters),
            ("transformed parameters", program.transformed_parameters),
            ("generated quantities", program.generated_quantities),
        ]:
            assert [(x.name, x.base_type, x.dimension_count) for x in declarations.values()] == [
                (name, "tuple" if isinstance(x["type"], list) else x["type"], x["dimensions"])
                for name, x in info[block].items()
            ]
