"""Writes the body of one generated function: groups of draws, each after the slice it needs."""

from collections.abc import Callable, Iterable, Sequence

from flatrank.derivation import nodes
from flatrank.derivation.constraints import ORDERED_TYPES, create_implicit_prior
from flatrank.derivation.dataflow import Leaf, get_written_names, iterate_leaves
from flatrank.derivation.draw_source import DrawWriter, format_comment
from flatrank.derivation.model import GenerativeModel, Group
from flatrank.derivation.nodes import Stage, UnsupportedError
from flatrank.derivation.normalisation import has_constrained_type
from flatrank.derivation.statements import Line, indent_lines
from flatrank.stan import syntax


class BodyWriter:
    """`drawn_names` are the variables that the function defines itself, and so never loads."""

    def __init__(
        self, model: GenerativeModel, draw_writer: DrawWriter, drawn_names: Iterable[str] = ()
    ) -> None:
        self._model, self._draw_writer = model, draw_writer
        self._context, self._translator = model.context, model.context.translator
        self._expressions = self._translator.expressions
        self._drawn_names = set(drawn_names)
        self._computed_names: set[str] = set()
        self.lines: list[Line] = []

    def add_slice(
        self,
        roots: Sequence[Leaf] = (),
        expressions: Iterable[syntax.Node | None] = (),
        translate_term: Callable[[syntax.Statement], list[Line]] | None = None,
    ) -> None:
        """Add the statements `roots`, and those that they and `expressions` need."""
        statements = self._model.flow.slice_program(
            roots,
            syntax.collect_variable_names(*expressions),
            self._drawn_names,
            self._computed_names,
        )
        self._translator.translate_term = translate_term
        self.lines += self._translator.translate_statements(statements)
        for leaf in iterate_leaves(statements):
            self._computed_names |= get_written_names(leaf.statement)

    def add_groups(self, names: Sequence[str], stage: Stage, checks: Sequence[Leaf] = ()) -> None:
        """Add the draws of `names`, and `checks`. What is unsupported is a problem of `stage`."""
        model = self._model
        late_checks = [x for x in checks if model.find_dependencies(x).intersection(names)]
        early_checks = [check for check in checks if check not in late_checks]
        groups = model.order_groups(names)
        steps: list[tuple[Sequence[Leaf], Group | None]] = [(early_checks, None)]
        steps += [((), group) for group in groups] + [(late_checks, None)]
        for roots, group in steps:
            line_count, computed_names = len(self.lines), set(self._computed_names)
            try:
                self._add_group(group) if group else self.add_slice(roots)
            except UnsupportedError as error:
                model.add_problem(stage, error.location, error.cause)
                self.lines, self._computed_names = self.lines[:line_count], computed_names
                for name in group.names if group else ():
                    self.lines.append(Line(f"{self._context.names.get_python_name(name)} = ..."))
            finally:
                self._expressions.incomplete_names = frozenset()

    def add_return(self, names: Iterable[str]) -> None:
        items = [f'"{name}": {self._context.names.get_python_name(name)}' for name in names]
        self.lines.append(Line(f"return {{{', '.join(items)}}}"))

    def _add_group(self, group: Group) -> None:
        declarations = [self._context.inputs[name] for name in group.names]
        leaves = [leaf for name in group.names for leaf in self._model.draws[name]]
        draws = [leaf.statement for leaf in leaves if isinstance(leaf.statement, nodes.Draw)]
        for declaration in declarations:
            self._context.get_type(syntax.Variable(declaration.type.location, declaration.name))
            self.add_slice(expressions=nodes.get_sizes(declaration.type))
            if declaration.base_type == "int" and any(type(x) is nodes.CustomDraw for x in draws):
                self.add_slice(expressions=(declaration.type.lower, declaration.type.upper))
        if not leaves:
            self._add_variable_without_draws(group.names[0])
        elif len(leaves) == 1 and not (group.is_cyclic or leaves[0].controls or draws[0].indices):
            self.add_slice(leaves, (), lambda _: self._draw_writer.write_draw(draws[0], None))
        else:
            self._add_random_arrays(group, leaves)
        for declaration in declarations:
            draw = draws[0] if len(draws) == 1 else None
            is_sorted = isinstance(draw, nodes.BuiltinDraw) and draw.transforms and not draw.indices
            if leaves and declaration.type_name in ORDERED_TYPES and not is_sorted:
                variable = syntax.Variable(declaration.type.location, declaration.name)
                check = nodes.Check(variable.location, variable, declaration.type)
                self.lines += self._translator.translate_statements([check])

    def _add_variable_without_draws(self, name: str) -> None:
        declaration = self._context.inputs[name]
        location, python_name = declaration.type.location, self._context.names.get_python_name(name)
        if name in self._model.outcomes:
            self.lines.append(Line(f"{python_name} = ..."))
            return
        origin = f"{location.file.name}, line {location.line}: {declaration.text}"
        if value := self._write_implicit_prior(name):
            comment = f"{origin} has a uniform prior"
        else:
            comment = f"{origin} has a flat prior. For prior SBC, give it one in the program."
            shape = self._expressions.translate_shape(nodes.get_sizes(declaration.type))
            value = f'stan.require_prior("{name}", {shape})'
        self.lines += [Line(format_comment(comment)), Line(f"{python_name} = {value}", location)]

    def _write_implicit_prior(self, name: str) -> str | None:
        draw = create_implicit_prior(self._context, self._context.inputs[name])
        if draw is None:
            return None
        self.add_slice(expressions=draw.arguments)
        return self._draw_writer.write_whole_draw(draw)

    def _write_default(self, name: str) -> str | None:
        if name in self._model.outcomes:
            return f'data.get("{name}")'
        try:
            return self._write_implicit_prior(name)
        except UnsupportedError:
            return None  # an element that no statement covers is then reported as flat

    def _add_random_arrays(self, group: Group, leaves: list[Leaf]) -> None:
        names = self._context.names
        array_names = {name: names.get_array_name(name) for name in group.names}
        for name, array_name in array_names.items():
            declared = self._context.inputs[name].type
            arguments = [f'"{name}"', self._expressions.translate_shape(nodes.get_sizes(declared))]
            if default := self._write_default(name):
                arguments.append(f"default={default}")
            if declared.name == "int":
                arguments.append("dtype=int")
            text = f"{array_name} = stan.RandomArray({', '.join(arguments)})"
            self.lines.append(Line(text, declared.location))

        def write_draw(draw: syntax.Statement) -> list[Line]:
            assert isinstance(draw, nodes.Draw)
            return self._draw_writer.write_draw(draw, array_names[draw.name])

        if group.is_cyclic:
            self._add_passes(array_names, leaves, write_draw)
        else:
            self.add_slice(leaves, (), write_draw)
        for name, array_name in array_names.items():
            text = f"{names.get_python_name(name)} = {array_name}.get_result()"
            self.lines.append(Line(text, self._context.inputs[name].type.location))

    def _add_passes(
        self,
        array_names: dict[str, str],
        leaves: list[Leaf],
        write_draw: Callable[[syntax.Statement], list[Line]],
    ) -> None:
        flow = self._model.flow
        for leaf in leaves:
            draw = leaf.statement
            assert isinstance(draw, nodes.Draw)
            declared = self._context.inputs[draw.name].type
            if isinstance(draw, nodes.CustomDraw) or has_constrained_type(declared):
                cause = f"the density of '{draw.name}' is not a sequence of built-in distributions"
                raise UnsupportedError(draw, cause)
        incomplete_names = frozenset(
            name for name in flow.writers if flow.find_dependencies([name]) & array_names.keys()
        )
        for name, array_name in array_names.items():
            python_name = self._context.names.get_python_name(name)
            self.lines.append(Line(f"{python_name} = {array_name}.values"))
        header = f"for _ in stan.iterate_passes({', '.join(array_names.values())}):"
        self.lines.append(Line(header, leaves[0].statement.location))
        line_count = len(self.lines)
        self._expressions.incomplete_names = incomplete_names
        self.add_slice(leaves, (), write_draw)
        self.lines[line_count:] = indent_lines(self.lines[line_count:])
        self._computed_names -= incomplete_names
