"""Translates Stan statements and user-defined functions into lines of Python source."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from flatrank.derivation import dataflow, nodes, value_types
from flatrank.derivation.expressions import Code, ExpressionTranslator
from flatrank.derivation.nodes import UnsupportedError
from flatrank.derivation.normalisation import NameAllocator
from flatrank.derivation.value_types import INT, MATRIX, ValueType
from flatrank.stan import syntax


class Line(NamedTuple):
    text: str
    location: syntax.Location | None = None  # of the Stan statement that it translates


def indent_lines(lines: Iterable[Line]) -> list[Line]:
    return [Line(f"    {line.text}", line.location) for line in lines] or [Line("    pass")]


class FunctionLibrary:
    """The program's functions. Each is translated when a translated expression first calls it."""

    def __init__(self, tree: syntax.Program, names: NameAllocator) -> None:
        self._definitions = [function for function in tree.functions if function.body]
        self._names = names
        self.function_names = frozenset(function.name for function in self._definitions)
        self.translations: dict[str, list[Line]] = {}
        self.checks_indices = False

    def resolve_function(
        self, call: syntax.Call, types: list[ValueType]
    ) -> tuple[str, ValueType] | None:
        name = call.name.replace("_lupdf", "_lpdf").replace("_lupmf", "_lpmf")
        overloads = [function for function in self._definitions if function.name == name]
        promotion_counts = {
            index: count
            for index, function in enumerate(overloads)
            if (count := _count_promotions(function, types)) is not None
        }
        if not promotion_counts:
            return None
        index = min(promotion_counts, key=promotion_counts.__getitem__)
        python_name = f"_{name}__{index + 1}" if index else f"_{name}"
        if python_name not in self.translations:
            previous = dict(self.translations)
            self.translations[python_name] = []  # so that a recursive call resolves
            try:
                self.translations[python_name] = self._translate_function(
                    overloads[index], python_name
                )
            except UnsupportedError:
                self.translations = previous
                raise
        return python_name, value_types.convert_declared_type(overloads[index].return_type)

    def find_rejecting_functions(self) -> frozenset[str]:
        """Return `reject`, `fatal_error` and the functions that call them, directly or not."""
        names = frozenset({"reject", "fatal_error"})
        while callers := {
            function.name
            for function in self._definitions
            if function.name not in names and syntax.collect_function_names(function) & names
        }:
            names |= callers
        return names

    def _translate_function(
        self, function: syntax.FunctionDefinition, python_name: str
    ) -> list[Line]:
        assert function.body
        translator = StatementTranslator(self._names, self, [function.body])
        translator.expressions.checks_indices = self.checks_indices
        if function.name.endswith(("_lpdf", "_lpmf")):
            translator.density_names = find_density_names([function.body])
        for argument in function.arguments:
            argument_type = value_types.convert_declared_type(argument.type)
            translator.expressions.types[argument.name] = argument_type
        arguments = ", ".join(self._names.get_python_name(x.name) for x in function.arguments)
        body = translator.translate_statements([function.body])
        return [Line(f"def {python_name}({arguments}):"), *indent_lines(body)]


def _count_promotions(function: syntax.FunctionDefinition, types: list[ValueType]) -> int | None:
    """Return how many of `types` a call promotes from int to real, or None if it does not fit."""
    try:
        expected = [value_types.convert_declared_type(x.type) for x in function.arguments]
    except UnsupportedError:
        return None
    pairs = list(zip(types, expected, strict=False))
    if len(types) != len(expected) or any(
        declared not in (actual, value_types.convert_to_real(actual)) for actual, declared in pairs
    ):
        return None
    return sum(actual != declared for actual, declared in pairs)


def find_density_names(statements: Sequence[syntax.Statement]) -> frozenset[str]:
    """Return the variables that are assigned a density, and so may hold symbolic elements."""
    return frozenset(
        name
        for leaf in dataflow.iterate_leaves(statements)
        if any(x.endswith(("pdf", "pmf")) for x in syntax.collect_function_names(leaf.statement))
        for name in dataflow.get_written_names(leaf.statement)
    )


class StatementTranslator:
    """Translates the statements of one Stan scope, `statements`, or any slice of them."""

    def __init__(
        self, names: NameAllocator, library: FunctionLibrary, statements: Sequence[syntax.Statement]
    ) -> None:
        self.expressions = ExpressionTranslator(names, library.resolve_function)
        self.density_names: frozenset[str] = frozenset()
        self.translate_term: Callable[[syntax.Statement], list[Line]] | None = None
        self._mutated_names = {
            dataflow.get_root_name(node.target)
            for node in syntax.walk_nodes(*statements)
            if isinstance(node, syntax.Assignment) and isinstance(node.target, syntax.Indexed)
        }

    def translate_statements(self, statements: Iterable[syntax.Statement]) -> list[Line]:
        return [line for statement in statements for line in self._translate_statement(statement)]

    def translate_load(self, name: str, sizes: Sequence[syntax.Expression], source: str) -> str:
        arguments = [source, f'"{name}"']
        if sizes:
            arguments.append(self.expressions.translate_shape(sizes))
        declared = self.expressions.types[name]
        if isinstance(declared, syntax.SizedType) and declared.name == "int":
            arguments.append("dtype=int")
        return f"stan.read_variable({', '.join(arguments)})"

    def translate_bounds(self, bounded: nodes.Bounds | syntax.SizedType) -> list[str]:
        return [
            f"{keyword}={self.expressions.translate_expression(bound).text}"
            for keyword, bound in (("lower", bounded.lower), ("upper", bounded.upper))
            if bound
        ]

    def _translate_statement(self, node: syntax.Statement) -> list[Line]:
        match node:
            case syntax.Block():
                return self.translate_statements(node.statements)
            case syntax.If():
                lines: list[Line] = []
                for branch in node.branches:
                    condition = self.expressions.translate_condition(branch.condition).text
                    header = f"{'elif' if lines else 'if'} {condition}:"
                    lines += self._translate_suite(header, branch, branch.body)
                if node.otherwise and self.translate_statements([node.otherwise]):
                    lines += self._translate_suite("else:", node, node.otherwise)
                return lines
            case syntax.While():
                condition = self.expressions.translate_condition(node.condition).text
                return self._translate_suite(f"while {condition}:", node, node.body)
            case syntax.For():
                return self._translate_suite(self._translate_loop_header(node), node, node.body)
            case syntax.CallStatement(call=syntax.Call(name="print")):
                return []
            case nodes.Draw() | syntax.Increment() | syntax.Tilde() if self.translate_term:
                return self.translate_term(node)
        return [Line(self._translate_simple_statement(node), node.location)]

    def _translate_suite(
        self, header: str, node: syntax.Node, body: syntax.Statement
    ) -> list[Line]:
        return [Line(header, node.location), *indent_lines(self._translate_statement(body))]

    def _translate_loop_header(self, loop: syntax.For) -> str:
        expressions = self.expressions
        if isinstance(loop.iterable, syntax.Slice):
            assert loop.iterable.lower and loop.iterable.upper
            start = expressions.translate_defined(loop.iterable.lower).text
            stop = expressions.translate_offset(loop.iterable.upper, 1).text
            iterable, element_type = f"range({start}, {stop})", INT
        else:
            code = expressions.translate_defined(loop.iterable)
            iterable, element_type = code.text, value_types.infer_indexed_type(code.type, [True])
            if code.type == MATRIX:
                # stanc iterates by rows, but Stan's reference manual specifies columns.
                raise UnsupportedError(
                    loop, "a loop over the elements of a matrix is not supported"
                )
        expressions.types[loop.variable] = element_type
        return f"for {expressions.names.get_python_name(loop.variable)} in {iterable}:"

    def _translate_simple_statement(self, node: syntax.Statement) -> str:
        expressions = self.expressions
        match node:
            case nodes.Load():
                variable = expressions.translate_expression(
                    syntax.Variable(node.location, node.name)
                )
                return (
                    f"{variable.text} = {self.translate_load(node.name, node.sizes, node.source)}"
                )
            case nodes.Check():
                arguments = [
                    f'"{node.variable.name}"',
                    expressions.translate_expression(node.variable).text,
                ]
                arguments += self.translate_bounds(node.type) or [f'"{node.type.name}"']
                return f"stan.check_constraint({', '.join(arguments)})"
            case syntax.VariableDeclaration():
                return self._translate_declaration(node)
            case syntax.Assignment():
                return self._translate_assignment(node)
            case syntax.Jump():
                value = (
                    f" {expressions.translate_expression(node.value).text}" if node.value else ""
                )
                return node.keyword + value
            case syntax.CallStatement(call=syntax.Call(name="reject" | "fatal_error" as name)):
                exception = "RejectionError" if name == "reject" else "DensityError"
                return f'raise stan.{exception}("{name} at line {node.location.line}")'
            case syntax.CallStatement():
                return expressions.translate_expression(node.call).text
        raise UnsupportedError(node, "a function changes the log density")

    def _get_dtype(self, name: str, value_type: ValueType) -> str:
        if name in self.density_names:
            return "object"
        return "float" if name in self.expressions.incomplete_names else value_type.dtype

    def _translate_declaration(self, node: syntax.VariableDeclaration) -> str:
        self.expressions.types[node.name] = node.type
        variable = syntax.Variable(node.location, node.name)
        if node.value:
            assignment = syntax.Assignment(node.location, variable, "=", node.value)
            return self._translate_assignment(assignment)
        code = self.expressions.translate_expression(variable)
        if code.type.is_scalar:
            return f"{code.text} = np.nan"
        shape = self.expressions.translate_shape(nodes.get_sizes(node.type))
        dtype = self._get_dtype(node.name, code.type)
        return f"{code.text} = stan.declare_array({shape}{f', {dtype}' * (dtype != 'float')})"

    def _translate_assignment(self, node: syntax.Assignment) -> str:
        target = self.expressions.translate_expression(self.flatten_indices(node.target))
        value = self.expressions.translate_expression(node.value)
        expression = node.value
        if node.operator != "=":
            # An incomplete scalar is a zero-dimensional array, which `+=` would modify in place.
            is_immutable = target.type.is_scalar and not self.expressions.incomplete_names
            if is_immutable and node.operator in ("+=", "-=", "*="):
                return f"{target.text} {node.operator} {value.text}"
            expression = syntax.Binary(node.location, node.operator[:-1], node.target, node.value)
            value = self.expressions.translate_expression(expression)
        if isinstance(node.target, syntax.Variable) and not target.type.is_scalar:
            value = self._copy_if_aliased(node.target.name, target.type, expression, value)
        return f"{target.text} = {value.text}"

    def _copy_if_aliased(
        self, name: str, value_type: ValueType, expression: syntax.Expression, value: Code
    ) -> Code:
        """Give an assignment Stan's value semantics, where numpy could share or truncate."""
        is_new = isinstance(expression, syntax.Binary) or (
            isinstance(expression, syntax.Call) and expression.name == "rep_vector"
        )
        read_names = syntax.collect_variable_names(expression)
        is_shared = not is_new and self._mutated_names & {name, *read_names}
        dtype = self._get_dtype(name, value_type)
        if is_shared or dtype != value.type.dtype:
            return Code(f"np.array({value.text}, {dtype})", value_type)
        return value

    def flatten_indices(self, node: syntax.Expression) -> syntax.Expression:
        """Rewrite `x[i][j]` as `x[i, j]`, since numpy would assign to a copy of `x[i]`."""
        if not (isinstance(node, syntax.Indexed) and isinstance(node.base, syntax.Indexed)):
            return node
        base = self.flatten_indices(node.base)
        assert isinstance(base, syntax.Indexed)
        if not all(map(self.is_scalar, base.indices)):
            raise UnsupportedError(node, "an index follows a multiple index")
        return replace(base, indices=base.indices + node.indices)

    def is_scalar(self, node: syntax.Expression) -> bool:
        return (
            not isinstance(node, syntax.Slice)
            and self.expressions.translate_expression(node).type.is_scalar
        )
