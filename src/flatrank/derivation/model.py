"""The generative reading of a program: its draws, in groups ordered by their dependencies."""

from collections import defaultdict
from collections.abc import Sequence
from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from flatrank.derivation import nodes
from flatrank.derivation.context import Context
from flatrank.derivation.dataflow import Dataflow, Leaf, Names, get_read_names
from flatrank.derivation.draws import DrawExtractor
from flatrank.derivation.nodes import Problem, Stage
from flatrank.stan import syntax


class Group(NamedTuple):
    """Variables that are drawn together. They are cyclic if their elements depend on each other."""

    names: tuple[str, ...]
    is_cyclic: bool


class GenerativeModel:
    def __init__(self, context: Context, outcomes: tuple[str, ...]) -> None:
        self.context, self.outcomes = context, outcomes
        self.parameters = tuple(context.program.parameters)
        body = DrawExtractor(context, outcomes).convert_statements(context.body)
        self.flow = Dataflow(context.prefix + body)
        self.problems: list[Problem] = []
        self.draws: dict[str, list[Leaf]] = defaultdict(list)
        self.checks: list[Leaf] = []  # statements that can reject
        self.underived_terms: list[Leaf] = []
        rejecting_functions = context.library.find_rejecting_functions()
        for leaf in self.flow.leaves:
            statement = leaf.statement
            if isinstance(statement, nodes.Draw):
                self._add_draw(leaf, statement)
            elif isinstance(statement, nodes.UnderivedTerm):
                self._add_underived_term(leaf, statement.cause)
            elif (
                isinstance(statement, nodes.Check)
                or syntax.collect_function_names(statement) & rejecting_functions
            ) and self.find_dependencies(leaf).intersection(self.parameters):
                self.checks.append(leaf)
        self._check_declarations()

    def add_problem(self, stage: Stage, location: syntax.Location, cause: str) -> None:
        if (problem := Problem(stage, *location, cause)) not in self.problems:
            self.problems.append(problem)

    def find_dependencies(self, leaf: Leaf) -> Names:
        return self.flow.find_dependencies(get_read_names(leaf))

    def order_groups(self, names: Sequence[str]) -> list[Group]:
        """Return the strongly connected components of `names`, each after its dependencies."""
        parents = {
            name: frozenset(names)
            & frozenset().union(*(self.find_dependencies(leaf) for leaf in self.draws[name]))
            for name in names
        }
        if not names:
            return []
        adjacency = np.array([[other in parents[name] for other in names] for name in names])
        labels = dict(
            zip(names, connected_components(adjacency, connection="strong")[1], strict=True)
        )
        sorter: TopologicalSorter[int] = TopologicalSorter()
        for name, label in labels.items():
            sorter.add(label, *sorted({labels[parent] for parent in parents[name]} - {label}))
        members = [tuple(x for x in names if labels[x] == label) for label in sorter.static_order()]
        return [Group(group, not parents[group[0]].isdisjoint(group)) for group in members]

    def _add_draw(self, leaf: Leaf, draw: nodes.Draw) -> None:
        random_names = {*self.parameters, *self.outcomes}
        selectors = self.flow.find_expression_dependencies(*leaf.controls, *draw.indices)
        outcomes = self.find_dependencies(leaf).intersection(self.outcomes)
        if causes := selectors & random_names:
            cause = (
                f"which elements of '{draw.name}' have a distribution depends on '{min(causes)}'"
            )
            self._add_underived_term(leaf, cause)
        elif draw.name in self.parameters and outcomes:
            cause = f"the prior of '{draw.name}' depends on the outcome '{min(outcomes)}'"
            self._add_underived_term(leaf, cause)
        else:
            self.draws[draw.name].append(leaf)

    def _add_underived_term(self, leaf: Leaf, cause: str) -> None:
        """Record a problem, unless the term is constant in the parameters."""
        dependencies = self.find_term_dependencies(leaf)
        if dependencies.intersection(self.parameters):
            is_likelihood = dependencies.intersection(self.outcomes) or not self.outcomes
            stage = Stage.OBSERVE if is_likelihood else Stage.PRIOR
            self.add_problem(stage, leaf.statement.location, cause)
            self.underived_terms.append(leaf)

    def find_term_dependencies(self, leaf: Leaf) -> Names:
        """Return what the value of a term of the log density depends on, its variate included."""
        return self.flow.find_expression_dependencies(leaf.statement, *leaf.controls)

    def _check_declarations(self) -> None:
        for name, declaration in self.context.inputs.items():
            declared = declaration.type
            bounds = (declared.lower, declared.upper) if name in self.parameters else ()
            dependencies = self.flow.find_expression_dependencies(
                *nodes.get_sizes(declared), *bounds
            )
            if outcomes := dependencies.intersection(self.outcomes):
                cause = f"the size or bounds of '{name}' depend on the outcome '{min(outcomes)}'"
                self.add_problem(Stage.OBSERVE, declared.location, cause)
        if any(problem.stage == Stage.OBSERVE for problem in self.problems):
            return
        for name in self.outcomes:
            if not self.draws[name]:
                location = self.context.inputs[name].type.location
                self.add_problem(Stage.OBSERVE, location, f"'{name}' has no distribution")
        if not any(self.draws[name] for name in self.outcomes):
            location = self.context.program.tree.location
            self.add_problem(Stage.OBSERVE, location, "no data variable has a distribution")
