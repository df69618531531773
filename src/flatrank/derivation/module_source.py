"""Writes the source of a simulator module, and of the functions that verify it."""

from collections.abc import Iterable

from flatrank.derivation import nodes
from flatrank.derivation.draw_source import DrawWriter, format_comment
from flatrank.derivation.function_source import BodyWriter
from flatrank.derivation.model import GenerativeModel
from flatrank.derivation.nodes import Stage, UnsupportedError
from flatrank.derivation.rows import RowStructure
from flatrank.derivation.statements import Line, indent_lines

_HEADER = '''\
"""A simulator that flatrank derived from a Stan program.

It shares the program's mistakes. Check each draw against the model that you intend.
"""

import numpy as np

from flatrank.derivation import runtime as stan'''

_DRAW_FUNCTION = '''\
@stan.redraw_on_rejection
def draw(rng, data):
    """Draw the parameters and the outcomes. Draw both again if the program rejects either."""
    truth = prior(rng, data)
    outcomes = observe(rng, truth, data)
    if not accept({**data, **outcomes}):
        raise stan.RejectionError("an outcome is outside its declared bounds")
    return truth, outcomes'''

_SIGNATURES = {
    Stage.PRIOR: (
        "@stan.redraw_on_rejection\n@stan.use_ieee_arithmetic\ndef prior(rng, data):\n"
        '    """Draw the parameters."""'
    ),
    Stage.OBSERVE: (
        "@stan.use_ieee_arithmetic\ndef observe(rng, truth, data):\n"
        '    """Draw the outcomes, given the parameters."""'
    ),
    Stage.ROWS: (
        "@stan.use_ieee_arithmetic\ndef draw_row_parameters(rng, truth, data):\n"
        '    """For posterior SBC: draw the per-row parameters of new rows, given the others."""'
    ),
}


def _split_lines(text: str) -> list[Line]:
    return [Line(line) for line in text.split("\n")]


def _join_sections(sections: Iterable[list[Line]]) -> list[Line]:
    return [line for section in sections for line in (Line(""), Line(""), *section)][2:]


class ModuleWriter:
    """Translates `model` on construction, and adds what is unsupported to its problems."""

    def __init__(self, model: GenerativeModel, rows: RowStructure) -> None:
        self._model, self._context = model, model.context
        self._draw_writer = DrawWriter(model.context)
        library = self._context.library
        library.translations.clear()
        library.checks_indices = any(
            isinstance(leaf.statement, nodes.CustomDraw) for leaf in model.flow.leaves
        )
        self._bodies = {}
        for stage, names in [
            (Stage.PRIOR, model.parameters),
            (Stage.OBSERVE, model.outcomes),
            (Stage.ROWS, tuple(rows.parameter_axes)),
        ]:
            body = BodyWriter(model, self._draw_writer, names)
            body.add_groups(names, stage, model.checks if stage == Stage.OBSERVE else ())
            body.add_return(names)
            self._bodies[stage] = body.lines
        self._accept_lines: list[Line] = []
        self._verification_sections: list[list[Line]] = []
        try:
            self._accept_lines = self._write_accept()
            self._verification_sections = [self._write_initial_values(), self._write_score(rows)]
        except UnsupportedError as error:
            model.add_problem(Stage.OBSERVE, error.location, error.cause)

    def write_simulator(self) -> str:
        """Return the module for users, with a TODO for each problem."""
        return "".join(f"{line.text}\n" for line in _join_sections(self._list_sections(True)))

    def write_verification_module(self) -> list[Line]:
        """Return the module without TODOs, with `create_initial_values` and `score_rows`."""
        return _join_sections(self._list_sections(False) + self._verification_sections)

    def _list_sections(self, has_todos: bool) -> list[list[Line]]:
        functions = {
            stage: _split_lines(_SIGNATURES[stage])
            + indent_lines((self._write_todos(stage) if has_todos else []) + body)
            for stage, body in self._bodies.items()
        }
        return [
            _split_lines(_HEADER),
            functions[Stage.PRIOR],
            functions[Stage.OBSERVE],
            self._accept_lines,
            _split_lines(_DRAW_FUNCTION),
            functions[Stage.ROWS],
            *self._context.library.translations.values(),
        ]

    def _write_todos(self, stage: Stage) -> list[Line]:
        # Rows that cannot be joined are nothing to edit: the function explains and refuses.
        label = "Posterior SBC is not possible:" if stage == Stage.ROWS else "TODO:"
        lines = [
            Line(format_comment(f"{label} {x.file.name}, line {x.line}: {x.cause}."))
            for x in self._model.problems
            if x.stage == stage
        ]
        message = "the simulator is incomplete: see the comments above this line"
        return lines and [*lines, Line(f'raise NotImplementedError("{message}")')]

    def _write_accept(self) -> list[Line]:
        body, conditions = BodyWriter(self._model, self._draw_writer), []
        for name in self._model.outcomes:
            declared = self._context.inputs[name].type
            if bounds := self._context.translator.translate_bounds(declared):
                body.add_slice(expressions=(declared.lower, declared.upper))
                conditions.append(f'stan.is_within_bounds(data["{name}"], {", ".join(bounds)})')
        return [
            Line("def accept(data):"),
            Line('    """Return whether the outcomes are within their declared bounds."""'),
            *indent_lines([*body.lines, Line(f"return {' and '.join(conditions) or True}")]),
        ]

    def _write_initial_values(self) -> list[Line]:
        body = BodyWriter(self._model, self._draw_writer, self._model.parameters)
        translator = self._context.translator
        for name, declaration in self._context.program.parameters.items():
            declared, sizes = declaration.type, nodes.get_sizes(declaration.type)
            body.add_slice(expressions=(*sizes, declared.lower, declared.upper))
            arguments = [f'"{declared.name}"', translator.expressions.translate_shape(sizes)]
            arguments += translator.translate_bounds(declared)
            text = f"{self._context.names.get_python_name(name)} = _({', '.join(arguments)})"
            body.lines.append(Line(text, declared.location))
        body.add_return(self._model.parameters)
        return [Line("def create_initial_values(_, data):"), *indent_lines(body.lines)]

    def _write_score(self, rows: RowStructure) -> list[Line]:
        """Write the function that sums the log densities of all per-row draws."""
        body, total_name = BodyWriter(self._model, self._draw_writer), self._draw_writer.total_name
        leaves = [
            x for name in rows.data_axes | rows.parameter_axes for x in self._model.draws[name]
        ]
        try:
            body.add_slice(
                expressions=[getattr(leaf.statement, "variate", None) for leaf in leaves]
            )
            body.add_slice(leaves, (), self._draw_writer.write_score)
        except UnsupportedError as error:
            self._model.add_problem(Stage.ROWS, error.location, error.cause)
        lines = [Line(f"{total_name} = 0.0"), *body.lines, Line(f"return {total_name}")]
        return [Line("def score_rows(truth, data):"), *indent_lines(lines)]
