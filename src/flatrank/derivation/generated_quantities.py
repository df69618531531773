"""Finds the generated quantities that are functions of the parameters and the data alone."""

from flatrank.derivation.dataflow import Dataflow, get_written_names
from flatrank.derivation.normalisation import NameAllocator, normalise_blocks
from flatrank.stan import syntax
from flatrank.stan.program import StanProgram


def list_deterministic_generated_quantities(program: StanProgram) -> list[str]:
    """Return the generated quantities that depend on no random number, in declaration order.

    Stan requires the suffix `_rng` of every function that draws one, directly or not. A
    dependency passes through values, sizes, conditions, loop ranges and jumps.
    """
    tree = program.tree
    prefix, body = normalise_blocks(program, NameAllocator(tree), tree.generated_quantities)
    flow = Dataflow(prefix + body)
    random_names: set[str] = set()
    for statement, controls, _ in flow.leaves:
        if any(x.endswith("_rng") for x in syntax.collect_function_names(statement, *controls)):
            random_names |= get_written_names(statement)
    return [
        name
        for name in program.generated_quantities
        if flow.find_dependencies([name]).isdisjoint(random_names)
    ]
