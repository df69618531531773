"""Replaces each term of the log density by the draw that it describes, or by an UnderivedTerm."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from flatrank.derivation import dataflow, nodes
from flatrank.derivation.constraints import constrain_prior, get_declared_bounds
from flatrank.derivation.context import Context
from flatrank.derivation.custom_densities import (
    NOT_A_DISTRIBUTION,
    extract_custom_draw,
    is_piecewise_density,
)
from flatrank.derivation.nodes import Bounds, UnderivedTerm, UnsupportedError
from flatrank.derivation.normalisation import has_constrained_type, split_terms
from flatrank.derivation.runtime import FAMILIES
from flatrank.derivation.variates import list_variates, resolve_variate, split_density_call
from flatrank.stan import syntax

Term = tuple[int, syntax.Expression]


def find_default_outcomes(context: Context) -> tuple[str, ...]:
    """Return the data variables that the program gives a distribution, in declaration order."""
    terms = [
        leaf.statement
        for leaf in context.flow.leaves
        if isinstance(leaf.statement, syntax.Tilde | syntax.Increment)
    ]
    writers = [
        leaf.statement
        for name in context.flow.find_expression_dependencies(*terms)
        for leaf in context.flow.writers.get(name, [])
        if leaf.top_level_index >= len(context.prefix)
    ]
    names = set()
    for expression in list_variates(*terms, *writers):
        with suppress(UnsupportedError):
            names.add(resolve_variate(context, expression).name)
    return tuple(name for name in context.program.data if name in names)


def _keep_effects(statement: syntax.Statement) -> tuple[syntax.Statement, ...]:
    """Return the assignments and jumps inside a density, which other statements can depend on."""
    return dataflow.prune_statements(
        [statement],
        lambda leaf: isinstance(leaf, syntax.Jump) or bool(dataflow.get_written_names(leaf)),
    )


class DrawExtractor:
    def __init__(self, context: Context, outcomes: Collection[str]) -> None:
        self._context, self._outcomes = context, outcomes

    def convert_statements(self, statements: Sequence[syntax.Statement]) -> list[syntax.Statement]:
        result: list[syntax.Statement] = []
        for index, statement in enumerate(statements):
            try:
                result += self._convert_statement(statement, statements[:index])
            except UnsupportedError as error:
                result.append(UnderivedTerm(statement.location, statement, error.cause))
                result += _keep_effects(statement)
        return result

    def _convert_body(self, body: syntax.Statement) -> syntax.Statement:
        statements = body.statements if isinstance(body, syntax.Block) else [body]
        return syntax.Block(body.location, tuple(self.convert_statements(statements)))

    def _convert_statement(
        self, statement: syntax.Statement, siblings: Sequence[syntax.Statement]
    ) -> list[syntax.Statement]:
        match statement:
            case syntax.Block():
                return [self._convert_body(statement)]
            case syntax.If() if is_piecewise_density(statement, self._outcomes):
                if dataflow.contains_jump(statement):
                    raise UnsupportedError(statement, "a jump depends on an outcome")
                return [self._create_custom_draw(statement, siblings), *_keep_effects(statement)]
            case syntax.If() | syntax.For() | syntax.While():
                return [dataflow.map_substatements(statement, self._convert_body)]
        for name in sorted(syntax.collect_function_names(statement)):
            if name.endswith(("_lp", "_jacobian")):
                cause = f"the function '{name}' changes the log density"
                return [UnderivedTerm(statement.location, statement, cause), statement]
        match statement:
            case syntax.Increment(accumulator="jacobian"):
                raise UnsupportedError(statement, "a Jacobian adjustment is not supported")
            case syntax.Increment():
                return self._convert_increment(statement, siblings)
            case syntax.Tilde() if self._is_builtin(statement.distribution):
                bounds = Bounds(statement.location, statement.lower, statement.upper)
                return [self._create_draw(statement, bounds)]
            case syntax.Tilde():
                return [self._create_custom_draw(statement, siblings)]
        return [statement]

    def _is_builtin(self, family: str) -> bool:
        user_names = self._context.library.function_names
        return family in FAMILIES and user_names.isdisjoint({f"{family}_lpdf", f"{family}_lpmf"})

    def _convert_increment(
        self, statement: syntax.Increment, siblings: Sequence[syntax.Statement]
    ) -> list[syntax.Statement]:
        terms = split_terms(statement.value)
        if len(terms) > 1 and not self._context.translator.is_scalar(statement.value):
            raise UnsupportedError(statement, NOT_A_DISTRIBUTION)  # a scalar term counts repeatedly
        result: list[syntax.Statement] = []
        for sign, term in list(terms):
            family, kind = split_density_call(term) or ("", "")
            if sign < 0 or kind != "lpdf" or not self._is_builtin(family):
                continue
            assert isinstance(term, syntax.Call)
            terms.remove((sign, term))
            tilde = syntax.Tilde(term.location, term.arguments[0], family, term.arguments[1:])
            try:
                result.append(self._create_draw(tilde, self._remove_normaliser(tilde, terms)))
            except UnsupportedError as error:
                result.append(UnderivedTerm(term.location, statement, error.cause))
        remaining_terms = [term for _, term in terms if self._context.depends_on_parameters(term)]
        if not remaining_terms:
            return result
        return [self._create_custom_draw(statement, siblings)]

    def _remove_normaliser(self, tilde: syntax.Tilde, terms: list[Term]) -> Bounds:
        """Remove from `terms` the log probability that truncates `tilde`, and return its bounds."""
        context, location = self._context, tilde.location

        def get_edge(node: syntax.Expression, kind: str) -> syntax.Expression | None:
            is_match = split_density_call(node) == (tilde.distribution, kind)
            if is_match and isinstance(node, syntax.Call) and node.arguments[1:] == tilde.arguments:
                return node.arguments[0]
            return None

        for sign, term in terms:
            lower, upper = get_edge(term, "lccdf"), get_edge(term, "lcdf")
            # `_lcdf` sums over elements, so `log_diff_exp` of two of them fits only a scalar.
            if isinstance(term, syntax.Call) and term.name == "log_diff_exp":
                upper, lower = (get_edge(argument, "lcdf") for argument in term.arguments)
                if not (lower and upper and context.translator.is_scalar(tilde.variate)):
                    continue
            if sign > 0 or not (lower or upper) or not context.depends_on_parameters(term):
                continue
            operands = [*tilde.arguments, *filter(None, (lower, upper))]
            is_scalar = context.translator.is_scalar
            if all(map(is_scalar, operands)) != is_scalar(tilde.variate):
                continue
            variate = resolve_variate(context, tilde.variate)
            if variate.name in context.program.parameters:
                draw = nodes.Draw(location, variate.name, variate.indices, tilde.variate)
                if get_declared_bounds(context, draw) != Bounds(location, lower, upper):
                    continue
            if lower and FAMILIES[tilde.distribution].is_discrete:
                lower = syntax.Binary(location, "+", lower, syntax.Literal(location, 1))
            terms.remove((sign, term))
            return Bounds(location, lower, upper)
        return Bounds(location, None, None)

    def _create_draw(self, tilde: syntax.Tilde, bounds: Bounds) -> nodes.Draw:
        variate = resolve_variate(self._context, tilde.variate)
        draw = nodes.BuiltinDraw(
            tilde.location,
            variate.name,
            variate.indices,
            tilde.variate,
            tilde.distribution,
            tilde.arguments,
            (bounds,) if bounds.lower or bounds.upper else (),
            variate.transforms,
        )
        if draw.name in self._context.program.parameters:
            return constrain_prior(self._context, draw)
        self._check_is_random(draw)
        family, declared = FAMILIES[draw.family], self._context.inputs[draw.name].type
        if family.is_discrete != (declared.name == "int"):
            raise UnsupportedError(draw, f"the integer '{draw.name}' has a continuous distribution")
        if has_constrained_type(declared) and declared.name != family.constrained_type:
            cause = f"{draw.family} is not normalised over the constraint of '{draw.name}'"
            raise UnsupportedError(draw, cause)
        return draw

    def _create_custom_draw(
        self, statement: syntax.Statement, siblings: Sequence[syntax.Statement]
    ) -> nodes.Draw:
        if isinstance(statement, syntax.Tilde):
            statement = self._convert_to_increment(statement)
        elif isinstance(statement, syntax.If):
            statement = self._convert_nested_tildes(statement)
        draw = extract_custom_draw(self._context, statement, siblings)
        self._check_is_random(draw)
        return draw

    def _convert_nested_tildes(self, statement: syntax.Statement) -> syntax.Statement:
        if isinstance(statement, syntax.Tilde) and not self._is_builtin(statement.distribution):
            return self._convert_to_increment(statement)
        if isinstance(statement, syntax.Block):
            children = tuple(map(self._convert_nested_tildes, statement.statements))
            return replace(statement, statements=children)
        if dataflow.list_substatements(statement) is None:
            return statement
        return dataflow.map_substatements(statement, self._convert_nested_tildes)

    def _convert_to_increment(self, tilde: syntax.Tilde) -> syntax.Increment:
        candidates = {f"{tilde.distribution}_lpdf", f"{tilde.distribution}_lpmf"}
        names = sorted(candidates & self._context.library.function_names)
        if not names:
            cause = f"the distribution '{tilde.distribution}' is not supported"
            raise UnsupportedError(tilde, cause)
        if tilde.lower or tilde.upper:
            raise UnsupportedError(tilde, NOT_A_DISTRIBUTION)
        call = syntax.Call(tilde.location, names[0], (tilde.variate, *tilde.arguments))
        return syntax.Increment(tilde.location, "target", call)

    def _check_is_random(self, draw: nodes.Draw) -> None:
        if draw.name in self._context.program.data and draw.name not in self._outcomes:
            cause = f"the data variable '{draw.name}' has a distribution, but is not an outcome"
            raise UnsupportedError(draw, cause)
