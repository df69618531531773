from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flatrank.core.errors import InputError
from flatrank.stan import syntax
from flatrank.stan.expression_parser import MAX_NESTING_DEPTH
from flatrank.stan.program import inspect_program

ALL_CONSTRUCTS = """
functions {
  real first(real x);  // a forward declaration
  real first(real x) { return x; }
  tuple(real, array[,] int) second(data array[] vector x, tuple(int, complex) t) {
    return (t.1, {{1}});
  }
  void third_lp() { target += target(); return; }
}
data { int<lower=0> N, K; tuple(real, tuple(vector[N], int)) pair; complex_vector[K] z; ; }
transformed data {
  real a = 1_000.5e-3, b = .5;
  complex c = 2 + 3.5i;
  row_vector[0] empty = [];
  (a, b) = (pair.2.1[1], 1.);
  print("a // not a comment; }", a);
}
parameters { real<offset=a, multiplier=b> mu; vector<upper=-a + 1, lower=(a > 1)>[N] v; }
transformed parameters { vector[N] w = v; w .*= v; w[2:] ./= v[:N - 1]; jacobian += mu; }
model {
  profile("likelihood") { mu ~ normal(0, 1) T[, 2]; }
  {mu, mu} ~ normal(0, 1) T[0, ];
  { {mu} ~ std_normal(); {} }
  for (x in v) if (x > 0) break; else if (x < 0) continue; else ;
  while (0) real unused;
  target += std_normal_lpdf(mu |) + normal_lpdf(mu | 0, 1);
}
generated quantities { matrix[2, 2] m = [[1, 2], [3, 4]]'; row_vector[2] r = m[1, ]; }
"""


def parse_source(directory, source):
    path = directory / "model.stan"
    path.write_text(source)
    return inspect_program(path).tree


def parse_expression(directory, text):
    return parse_source(directory, f"model {{ target += {text}; }}").model[0].value


def test_parses_all_constructs(tmp_path):
    tree = parse_source(tmp_path, ALL_CONSTRUCTS)
    assert [function.body is None for function in tree.functions] == [True, False, False, False]
    assert [node.value.value for node in tree.transformed_data[:2]] == [1.0005, 0.5]
    assert tree.transformed_data[2].value.right.value == 3.5j
    assert tree.transformed_data[4].value.elements[0].base.base.index == 2
    assert tree.transformed_parameters[-1].accumulator == "jacobian"
    tildes = [node for node in syntax.walk_nodes(tree) if isinstance(node, syntax.Tilde)]
    assert [(bool(x.lower), bool(x.upper), x.location.line) for x in tildes] == [
        (False, True, 21),
        (True, False, 22),
        (False, False, 23),
    ]
    assert len(tree.model[3].body.branches) == 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a - b - c", "(a - b) - c"),
        ("a ^ b .^ c", "a ^ (b .^ c)"),
        ("-a ^ -b", "-(a ^ (-b))"),
        ("-a * b", "(-a) * b"),
        ("a ^ -b * c", "(a ^ (-b)) * c"),
        ("a * b \\ c", "a * (b \\ c)"),
        ("a * b %/% c", "a * (b %/% c)"),
        ("a / b .* c", "(a / b) .* c"),
        ("a ^ b[1]'", "a ^ ((b[1])')"),
        ("!a == b < c + d", "(!a) == (b < (c + d))"),
        ("a || b && c", "a || (b && c)"),
        ("a || b ? c : d ? e : f", "(a || b) ? c : (d ? e : f)"),
        ("x[a ? 1 : 2 : 3]", "x[(a ? 1 : 2) : 3]"),
    ],
)
def test_operator_precedence(tmp_path, text, expected):
    assert parse_expression(tmp_path, text) == parse_expression(tmp_path, expected)


def test_parentheses_change_the_tree(tmp_path):
    assert parse_expression(tmp_path, "a - b - c") != parse_expression(tmp_path, "a - (b - c)")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("data {\n int N\n int K;\n}", "line 2: syntax error: expected ';' after 'N'"),
        ("data {\n\n real y[3];\n}", r"line 3: .*'array\[...\] real y'"),
        ("model {\n /* open", "line 2: .*no closing '\\*/'"),
        ("/* a\nb */ model {\n # old comment\n}", "line 3: .*a comment starts with '//'"),
        ("model {\n real x;\n x <- 1;\n}", "line 3: .*assignment is '='"),
        ("model {}\ndata {}", "line 2: .*a program block"),
        ("\nmodel {\n x = 1;", "line 2: .*no closing '}'"),
        ("data {\n float x; }", "line 2: .*expected a type"),
        ("model { x = \u201c1\u201d; }", "line 1: .*invalid character"),
    ],
)
def test_syntax_error_names_file_line_and_cause(tmp_path, source, message):
    with pytest.raises(InputError, match=f"model.stan, {message}"):
        parse_source(tmp_path, source)


@pytest.mark.parametrize(
    ("opening", "core", "closing"),
    [("f(", "x", ")"), ("x[", "1", "]"), ("-", "x", ""), ("{", "", "}"), ("if (1) {", "", "}")],
)
def test_nesting_limit(tmp_path, opening, core, closing):
    def create_source(depth):
        text = opening * depth + core + closing * depth
        return f"model {{ y = {text}; }}" if core else f"model {{ {text} }}"

    assert parse_source(tmp_path, create_source(MAX_NESTING_DEPTH // 2 - 1)).model
    with pytest.raises(InputError, match=f"nested more than {MAX_NESTING_DEPTH} deep"):
        parse_source(tmp_path, create_source(5000))


def test_long_sums_and_else_if_chains_are_not_nesting(tmp_path):
    source = f"model {{ x = {' + '.join(['f(a)'] * 3000)}; {'if (a) x = 1; else ' * 1500}; }}"
    tree = parse_source(tmp_path, source)
    assert syntax.collect_function_names(tree) == {"f"}
    assert len(tree.model[1].branches) == 1500


@given(
    st.integers(0, len(ALL_CONSTRUCTS)),
    st.integers(0, 40),
    st.text("{}()[];,<>=.|~'a1 ", max_size=3),
)
def test_mutated_source_parses_or_raises_input_error(tmp_path_factory, start, length, insertion):
    source = ALL_CONSTRUCTS[:start] + insertion + ALL_CONSTRUCTS[start + length :]
    try:
        location = parse_source(tmp_path_factory.getbasetemp(), source).location
    except InputError as error:
        assert "model.stan, line " in str(error)
    else:
        assert Path(location.file).name == "model.stan"
