"""A recursive-descent parser of Stan programs. It checks syntax, and leaves types to an engine."""

from collections.abc import Callable
from typing import Any

from flatrank.stan import syntax
from flatrank.stan.expression_parser import ADDITIVE_PRECEDENCE, ExpressionParser, Item
from flatrank.stan.tokens import Token, create_syntax_error

# The vector or matrix dimensions of each element type.
DIMENSION_COUNTS = {
    name: dimension_count
    for dimension_count, names in enumerate(
        [
            "int real complex tuple",
            "vector row_vector complex_vector complex_row_vector simplex unit_vector ordered "
            "positive_ordered sum_to_zero_vector",
            "matrix complex_matrix cov_matrix corr_matrix cholesky_factor_cov cholesky_factor_corr "
            "row_stochastic_matrix column_stochastic_matrix sum_to_zero_matrix",
        ]
    )
    for name in names.split()
}
_BLOCK_NAMES = (
    "functions",
    "data",
    "transformed data",
    "parameters",
    "transformed parameters",
    "model",
    "generated quantities",
)
_ASSIGNMENT_OPERATORS = frozenset({"=", "+=", "-=", "*=", "/=", ".*=", "./="})


def parse_program(tokens: list[Token]) -> syntax.Program:
    """Return the syntax tree of `tokens`, or raise InputError at the first syntax error."""
    return _ProgramParser(tokens).parse_blocks()


def find_tilde_spans(tokens: list[Token]) -> list[tuple[syntax.Tilde, slice]]:
    """Return each `~` statement with the range of its tokens, which includes the semicolon."""
    parser = _ProgramParser(tokens)
    parser.parse_blocks()
    return parser.tilde_spans


def _join_tokens(tokens: list[Token]) -> str:
    return "".join(" " * token.follows_whitespace + token.text for token in tokens).strip()


class _ProgramParser(ExpressionParser):
    def __init__(self, tokens: list[Token]) -> None:
        super().__init__(tokens)
        self.tilde_spans: list[tuple[syntax.Tilde, slice]] = []

    def parse_blocks(self) -> syntax.Program:
        location = self.token.location
        blocks: dict[str, Any] = {}
        for name in _BLOCK_NAMES:
            words = name.split()
            if [self.token.text, self.peek_text()][: len(words)] != words:
                continue
            self.index += len(words)
            if name == "functions":
                blocks[name] = self._parse_braces(lambda: [self._parse_function()])
            elif name in ("data", "parameters"):
                blocks[name] = self._parse_braces(lambda: self._parse_declarations(False))
            else:
                blocks["_".join(words)] = self._parse_braces(self._parse_block_item)
        if self.token.kind != "end":
            raise self.create_error(f"a program block (in the order {', '.join(_BLOCK_NAMES)})")
        return syntax.Program(location, **blocks)

    def _parse_braces(self, parse_items: Callable[[], list[Item]]) -> tuple[Item, ...]:
        location = self.token.location
        self.expect_token("{")
        items: list[Item] = []
        while not self.accept_token("}"):
            if self.token.kind == "end":
                raise create_syntax_error(location, "'{' has no closing '}'")
            if not self.accept_token(";"):
                items.extend(parse_items())
        return tuple(items)

    def _parse_function(self) -> syntax.FunctionDefinition:
        location = self.token.location
        return_type = self._parse_unsized_type()
        name = self.expect_identifier()
        self.expect_token("(")
        arguments = () if self.accept_token(")") else self.parse_list(self._parse_argument, ")")
        body = None if self.accept_token(";") else self._parse_statement()
        return syntax.FunctionDefinition(location, return_type, name, arguments, body)

    def _parse_argument(self) -> syntax.Argument:
        location = self.token.location
        self.accept_token("data")
        return syntax.Argument(location, self._parse_unsized_type(), self.expect_identifier())

    def _parse_unsized_type(self) -> syntax.UnsizedType:
        location = self.token.location
        dimension_count = 0
        if self.accept_token("array"):
            self.expect_token("[")
            dimension_count = len(self.parse_list(lambda: None, "]"))
        if self.token.text not in DIMENSION_COUNTS and self.token.text != "void":
            raise self.create_error("a type")
        name = self.consume_token().text
        elements = self._parse_tuple_types(self._parse_unsized_type) if name == "tuple" else ()
        return syntax.UnsizedType(location, name, dimension_count, elements)

    def _parse_tuple_types(self, parse_type: Callable[[], Item]) -> tuple[Item, ...]:
        self.increase_depth()
        self.expect_token("(")
        first = parse_type()
        self.expect_token(",")
        others = () if self.accept_token(")") else self.parse_list(parse_type, ")")
        self.depth -= 1
        return (first, *others)

    def _parse_sizes(self) -> tuple[syntax.Expression, ...]:
        self.expect_token("[")
        return self.parse_list(self.parse_expression, "]")

    def _parse_sized_type(self) -> syntax.SizedType:
        location = self.token.location
        array_sizes = self._parse_sizes() if self.accept_token("array") else ()
        if self.token.text not in DIMENSION_COUNTS:
            raise self.create_error("a type")
        name = self.consume_token().text
        if name == "tuple":
            elements = self._parse_tuple_types(self._parse_sized_type)
            return syntax.SizedType(location, name, array_sizes, tuple_elements=elements)
        constraints: dict[str, Any] = {}
        if self.accept_token("<"):
            constraints.update(self.parse_list(self._parse_constraint, ">"))
        sizes = self._parse_sizes() if DIMENSION_COUNTS[name] else ()
        return syntax.SizedType(location, name, array_sizes, sizes, **constraints)

    def _parse_constraint(self) -> tuple[str, syntax.Expression]:
        if self.token.text not in ("lower", "upper", "offset", "multiplier"):
            raise self.create_error("'lower', 'upper', 'offset' or 'multiplier'")
        keyword = self.consume_token().text
        self.expect_token("=")
        return keyword, self.parse_expression(ADDITIVE_PRECEDENCE)

    def _parse_declarations(self, allows_value: bool) -> list[syntax.Statement]:
        start = self.index
        sized_type = self._parse_sized_type()
        type_text = _join_tokens(self.tokens[start : self.index])

        def parse_declarator() -> syntax.Statement:
            start = self.index
            name = self.expect_identifier()
            if self.token.text == "[":
                cause = f"Stan 2.33 removed the syntax '{name}[...]'; declare 'array[...] "
                raise create_syntax_error(self.token.location, f"{cause}{type_text} {name}'")
            value = self.parse_expression() if allows_value and self.accept_token("=") else None
            text = f"{type_text} {_join_tokens(self.tokens[start : self.index])}"
            return syntax.VariableDeclaration(sized_type.location, sized_type, name, value, text)

        return list(self.parse_list(parse_declarator, ";"))

    def _parse_block_item(self) -> list[syntax.Statement]:
        if self.token.text in DIMENSION_COUNTS or self.token.text == "array":
            return self._parse_declarations(True)
        return [self._parse_statement()]

    def _parse_statement(self) -> syntax.Statement:
        self.increase_depth()
        location, keyword = self.token.location, self.token.text
        statement: syntax.Statement
        if keyword in DIMENSION_COUNTS or keyword == "array":
            statement = syntax.Block(location, tuple(self._parse_declarations(True)))
        elif keyword == "profile" or (keyword == "{" and not self._starts_array_expression()):
            if self.accept_token("profile"):
                self.parse_arguments()
            statement = syntax.Block(location, self._parse_braces(self._parse_block_item))
        elif keyword == "if":
            statement = self._parse_if()
        elif self.accept_token("while"):
            statement = syntax.While(location, self._parse_condition(), self._parse_statement())
        elif self.accept_token("for"):
            self.expect_token("(")
            variable = self.expect_identifier()
            self.expect_token("in")
            iterable = self.parse_expression()
            if self.accept_token(":"):
                iterable = syntax.Slice(location, iterable, self.parse_expression())
            self.expect_token(")")
            statement = syntax.For(location, variable, iterable, self._parse_statement())
        else:
            start_index, statement = self.index, self._parse_simple_statement()
            self.expect_token(";")
            if isinstance(statement, syntax.Tilde):
                self.tilde_spans.append((statement, slice(start_index, self.index)))
        self.depth -= 1
        return statement

    def _starts_array_expression(self) -> bool:
        """Return whether the current '{' starts a variate, as in `{a, b} ~ normal(0, 1);`."""
        depth = 0
        for index in range(self.index, len(self.tokens) - 1):
            text = self.tokens[index].text
            depth += (text == "{") - (text == "}")
            if text == ";" or (text == "}" and self.tokens[index - 1].text == "{"):
                return False
            if depth == 0:
                return True
        return False

    def _parse_condition(self) -> syntax.Expression:
        self.expect_token("(")
        condition = self.parse_expression()
        self.expect_token(")")
        return condition

    def _parse_if(self) -> syntax.If:
        branches: list[syntax.Branch] = []
        while self.token.text == "if":
            location = self.consume_token().location
            condition = self._parse_condition()
            branches.append(syntax.Branch(location, condition, self._parse_statement()))
            if not self.accept_token("else"):
                return syntax.If(branches[0].location, tuple(branches), None)
        return syntax.If(branches[0].location, tuple(branches), self._parse_statement())

    def _parse_simple_statement(self) -> syntax.Statement:
        location, keyword = self.token.location, self.token.text
        if keyword == ";":
            return syntax.Block(location, ())
        if keyword in ("break", "continue", "return"):
            self.consume_token()
            has_value = keyword == "return" and self.token.text != ";"
            return syntax.Jump(location, keyword, self.parse_expression() if has_value else None)
        if keyword in ("target", "jacobian") and self.peek_text() == "+=":
            self.index += 2
            return syntax.Increment(location, keyword, self.parse_expression())
        left = self.parse_expression()
        if self.token.text in _ASSIGNMENT_OPERATORS:
            operator = self.consume_token().text
            return syntax.Assignment(location, left, operator, self.parse_expression())
        if self.accept_token("~"):
            return self._parse_tilde(left)
        if isinstance(left, syntax.Call):
            return syntax.CallStatement(location, left)
        if isinstance(left, syntax.Binary) and left.operator == "<":
            raise create_syntax_error(location, "expected a statement; assignment is '=', not '<-'")
        raise self.create_error("an assignment operator or '~'")

    def _parse_tilde(self, variate: syntax.Expression) -> syntax.Tilde:
        distribution = self.expect_identifier()
        arguments = self.parse_arguments()
        lower = upper = None
        if self.token.text == "T" and self.peek_text() == "[":
            self.index += 2
            lower = None if self.token.text == "," else self.parse_expression()
            self.expect_token(",")
            upper = None if self.token.text == "]" else self.parse_expression()
            self.expect_token("]")
        return syntax.Tilde(variate.location, variate, distribution, arguments, lower, upper)
