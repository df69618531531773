"""A recursive-descent parser of Stan expressions, with the token cursor that it uses."""

from collections.abc import Callable
from typing import TypeVar

from flatrank.core.errors import InputError
from flatrank.stan import syntax
from flatrank.stan.tokens import Token, create_syntax_error

MAX_NESTING_DEPTH = 100

_PRECEDENCE = {
    operator: precedence
    for precedence, operators in enumerate(
        ["||", "&&", "== !=", "< <= > >=", "+ -", "* / % .* ./", "\\ %/%", "", "^ .^"], start=1
    )
    for operator in operators.split()
}
ADDITIVE_PRECEDENCE = _PRECEDENCE["+"]
_PREFIX_PRECEDENCE = _PRECEDENCE["^"] - 1
_RESERVED_WORDS = frozenset(
    {"for", "in", "while", "if", "else", "return", "break", "continue", "int", "real", "void"}
)

Item = TypeVar("Item")


class ExpressionParser:
    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = tokens
        self.index = 0
        self.depth = 0

    @property
    def token(self) -> Token:
        return self.tokens[self.index]

    def peek_text(self) -> str:
        """Return the text of the token after the current one."""
        return self.tokens[min(self.index + 1, len(self.tokens) - 1)].text

    def consume_token(self) -> Token:
        self.index += 1
        return self.tokens[self.index - 1]

    def accept_token(self, text: str) -> bool:
        matches = self.token.text == text
        self.index += matches
        return matches

    def expect_token(self, text: str) -> None:
        if not self.accept_token(text):
            raise self.create_error(f"'{text}'")

    def expect_identifier(self) -> str:
        if self.token.kind != "identifier" or self.token.text in _RESERVED_WORDS:
            raise self.create_error("an identifier")
        return self.consume_token().text

    def create_error(self, expected: str) -> InputError:
        token = self.token
        found = "the end of the file" if token.kind == "end" else f"'{token.text}'"
        if self.index == 0:
            return create_syntax_error(token.location, f"expected {expected}, found {found}")
        previous = self.tokens[self.index - 1]
        location = previous.location if expected == "';'" else token.location
        cause = f"expected {expected} after '{previous.text}', found {found}"
        return create_syntax_error(location, cause)

    def increase_depth(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING_DEPTH:
            raise InputError(
                f"{self.token.location}: statements and expressions are nested more than "
                f"{MAX_NESTING_DEPTH} deep."
            )

    def parse_list(self, parse_item: Callable[[], Item], closing: str) -> tuple[Item, ...]:
        """Parse one or more comma-separated items, and the token `closing`."""
        items = [parse_item()]
        while self.accept_token(","):
            items.append(parse_item())
        self.expect_token(closing)
        return tuple(items)

    def parse_expression(self, min_precedence: int = 0) -> syntax.Expression:
        self.increase_depth()
        location = self.token.location
        left: syntax.Expression
        if self.token.text in ("-", "+", "!"):
            operator = self.consume_token().text
            left = syntax.Unary(location, operator, self.parse_expression(_PREFIX_PRECEDENCE))
        else:
            left = self._parse_postfix(self._parse_primary())
        while (precedence := _PRECEDENCE.get(self.token.text, -1)) >= min_precedence:
            operator = self.consume_token().text
            is_left_associative = precedence < _PREFIX_PRECEDENCE
            right = self.parse_expression(precedence + is_left_associative)
            left = syntax.Binary(location, operator, left, right)
        if min_precedence == 0 and self.accept_token("?"):
            if_true = self.parse_expression()
            self.expect_token(":")
            left = syntax.Conditional(location, left, if_true, self.parse_expression())
        self.depth -= 1
        return left

    def parse_arguments(self) -> tuple[syntax.Expression, ...]:
        self.expect_token("(")
        if self.accept_token(")"):
            return ()
        first = self.parse_expression()
        if self.accept_token(",") or (self.accept_token("|") and self.token.text != ")"):
            return (first, *self.parse_list(self.parse_expression, ")"))
        self.expect_token(")")
        return (first,)

    def parse_index(self) -> syntax.Expression:
        location = self.token.location
        lower = None if self.token.text in (":", ",", "]") else self.parse_expression()
        if not self.accept_token(":"):
            return lower or syntax.Slice(location, None, None)
        upper = None if self.token.text in (",", "]") else self.parse_expression()
        return syntax.Slice(location, lower, upper)

    def _parse_postfix(self, base: syntax.Expression) -> syntax.Expression:
        while True:
            text = self.token.text
            if self.accept_token("["):
                base = syntax.Indexed(base.location, base, self.parse_list(self.parse_index, "]"))
            elif self.accept_token("'"):
                base = syntax.Unary(base.location, "'", base)
            elif text.startswith(".") and text[1:].isdigit():
                base = syntax.Projection(base.location, base, self._parse_integer(text[1:]))
            else:
                return base

    def _parse_integer(self, digits: str) -> int:
        if len(digits) > 100:
            raise create_syntax_error(self.token.location, "the integer literal is too large")
        self.consume_token()
        return int(digits)

    def _parse_primary(self) -> syntax.Expression:
        kind, text, location, _ = self.token
        if kind == "number" and text.replace("_", "").isdigit():
            return syntax.Literal(location, self._parse_integer(text))
        if kind == "number":
            self.consume_token()
            value = complex(0, float(text[:-1])) if text.endswith("i") else float(text)
            return syntax.Literal(location, value)
        if kind == "string":
            return syntax.Literal(location, self.consume_token().text[1:-1])
        if kind == "identifier" and text not in _RESERVED_WORDS:
            self.consume_token()
            if self.token.text == "(":
                return syntax.Call(location, text, self.parse_arguments())
            return syntax.Variable(location, text)
        if self.accept_token("{"):
            return syntax.Container(location, "array", self.parse_list(self.parse_expression, "}"))
        if self.accept_token("["):
            elements = () if self.accept_token("]") else self.parse_list(self.parse_expression, "]")
            return syntax.Container(location, "row_vector", elements)
        if not self.accept_token("("):
            raise self.create_error("an expression")
        first = self.parse_expression()
        if not self.accept_token(","):
            self.expect_token(")")
            return first
        others = () if self.accept_token(")") else self.parse_list(self.parse_expression, ")")
        return syntax.Container(location, "tuple", (first, *others))
