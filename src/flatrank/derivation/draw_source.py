"""Writes the Python source of single draws, and of the log densities of draws."""

import linecache

from flatrank.derivation import nodes
from flatrank.derivation.context import Context
from flatrank.derivation.expressions import Code
from flatrank.derivation.nodes import UnsupportedError
from flatrank.derivation.statements import Line, find_density_names, indent_lines
from flatrank.stan import syntax

MAX_COMMENT_LENGTH = 200


def format_comment(text: str) -> str:
    """Return `text` as one comment line, whatever characters it has."""
    return "# " + " ".join("".join(x if x.isprintable() else " " for x in text).split())


class DrawWriter:
    def __init__(self, context: Context) -> None:
        self._context, self._translator = context, context.translator
        self._expressions = context.translator.expressions
        self._function_name = context.names.allocate_name("compute_log_density")
        self.total_name = context.names.allocate_name("log_density")
        linecache.checkcache()

    def write_draw(self, draw: nodes.Draw, array_name: str | None) -> list[Line]:
        """Write a draw into the RandomArray `array_name`, or into the whole variable if None."""
        file, line = location = draw.location
        statement = linecache.getline(str(file), line)[:MAX_COMMENT_LENGTH]
        lines = [Line(format_comment(f"{file.name}, line {line}: {statement}"))]
        if isinstance(draw, nodes.CustomDraw):
            lines += self._write_density_function(draw)
        variable = self._expressions.translate_expression(syntax.Variable(location, draw.name))
        if array_name is None:
            return [*lines, Line(f"{variable.text} = {self.write_whole_draw(draw)}", location)]
        target = f"{array_name}[...]"
        if draw.indices:
            array, shape = Code(array_name, variable.type), f"{array_name}.values.shape"
            target = self._expressions.translate_indexed(array, draw.indices, shape).text
        return [*lines, Line(f"{target}.draw(rng, {self._write_distribution(draw)})", location)]

    def write_whole_draw(self, draw: nodes.Draw) -> str:
        sizes = nodes.get_sizes(self._context.inputs[draw.name].type)
        shape = f", {self._expressions.translate_shape(sizes)}" if sizes else ""
        return f"{self._write_distribution(draw)}.draw(rng{shape})"

    def write_score(self, draw: syntax.Statement) -> list[Line]:
        """Write an increment of the variable `total_name` by the log density of `draw`."""
        assert isinstance(draw, nodes.Draw)
        variate = self._expressions.translate_expression(draw.variate).text
        if isinstance(draw, nodes.CustomDraw):
            lines, term = self._write_density_function(draw), f"{self._function_name}({variate})"
        else:
            lines, term = [], f"{self._write_distribution(draw)}.log_density({variate})"
        return [*lines, Line(f"{self.total_name} += {term}", draw.location)]

    def _write_distribution(self, draw: nodes.Draw) -> str:
        declared = self._context.inputs[draw.name].type
        if not isinstance(draw, nodes.BuiltinDraw):
            arguments = [self._function_name]
            if declared.name == "int":
                arguments += ["is_discrete=True", *self._translator.translate_bounds(declared)]
            elif draw.name in self._context.program.parameters:
                arguments.append("allows_atoms=False")
            return f"stan.CustomDistribution({', '.join(arguments)})"
        arguments = [
            self._expressions.translate_expression(argument).text for argument in draw.arguments
        ]
        if draw.family.startswith("multinomial"):
            load = self._translator.translate_load(draw.name, nodes.get_sizes(declared), "data")
            counts = Code(load, self._context.get_type(syntax.Variable(draw.location, draw.name)))
            if draw.indices:
                counts = self._expressions.translate_indexed(counts, draw.indices)
            arguments.append(f"{counts.text}.sum(-1)")
        text = f"stan.{draw.family}({', '.join(arguments)})"
        for bounds in draw.bounds:
            text += f".truncate({', '.join(self._translator.translate_bounds(bounds))})"
        for transform in draw.transforms:
            operands = [
                self._expressions.translate_expression(operand).text
                for operand in transform.operands
            ]
            text += f".transform({', '.join([transform.function, *operands])})"
        return text

    def _write_density_function(self, draw: nodes.CustomDraw) -> list[Line]:
        translator = self._translator
        saved = translator.translate_term, translator.density_names
        translator.translate_term = self._write_increment
        translator.density_names = find_density_names(draw.body)
        self._expressions.checks_indices = self._context.inputs[draw.name].base_type == "int"
        try:
            body = translator.translate_statements(draw.body)
        finally:
            translator.translate_term, translator.density_names = saved
            self._expressions.checks_indices = False
        body = [Line(f"{self.total_name} = 0.0"), *body, Line(f"return {self.total_name}")]
        return [Line(f"def {self._function_name}({draw.value_name}):"), *indent_lines(body)]

    def _write_increment(self, statement: syntax.Statement) -> list[Line]:
        location = statement.location
        match statement:
            case syntax.Increment(accumulator="target"):
                code = self._expressions.translate_expression(statement.value)
                text = code.text if code.type.is_scalar else f"np.sum({code.text})"
            case syntax.Tilde():
                arguments = [
                    self._expressions.translate_expression(x).text for x in statement.arguments
                ]
                text = f"stan.{statement.distribution}({', '.join(arguments)})"
                bounds = nodes.Bounds(location, statement.lower, statement.upper)
                if limits := self._translator.translate_bounds(bounds):
                    text += f".truncate({', '.join(limits)})"
                variate = self._expressions.translate_expression(statement.variate)
                text += f".log_density({variate.text})"
            case _:
                raise UnsupportedError(statement, "a Jacobian adjustment is not supported")
        return [Line(f"{self.total_name} += {text}", location)]
