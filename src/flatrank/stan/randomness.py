"""Where a Stan program draws random numbers."""

from flatrank.stan import syntax
from flatrank.stan.program import StanProgram


def has_random_transformed_data(program: StanProgram) -> bool:
    """Return whether the transformed data depend on the seed. Only an `_rng` function can."""
    statements = program.tree.transformed_data
    names = (name for node in statements for name in syntax.collect_function_names(node))
    return any(name.endswith("_rng") for name in names)
