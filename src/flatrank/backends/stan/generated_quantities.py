"""Selects the generated quantities whose true values the program computes."""

from collections import Counter
from collections.abc import Collection

from flatrank.core.config import MAX_QUANTITIES, Study
from flatrank.core.types import JOINT_NAMES, Variables
from flatrank.core.variables import get_root_name
from flatrank.derivation.generated_quantities import find_deterministic_quantities
from flatrank.stan.program import StanProgram

MAX_ELEMENT_COUNT = 1000  # of a variable that `quantities` does not list


class GeneratedQuantitySelector:
    def __init__(self, program: StanProgram, study: Study) -> None:
        has_candidates = program.generated_quantities.keys() - {*JOINT_NAMES}
        self._candidates = find_deterministic_quantities(program) if has_candidates else {}
        self._listed_names = set(map(get_root_name, study.quantities or ()))
        self._program = program
        # A ranked parameter has one shape in all simulations, so its sizes are constant.
        self._constant_names = set().union(*(x.size_names for x in program.parameters.values()))
        if study.simulator is None or study.has_declared_rows:
            self._constant_names |= program.data.keys() - {*(study.outcomes or ())}

    def select_names(self, draws: Variables, simulated_names: Collection[str]) -> set[str]:
        """Return the deterministic generated quantities to rank, the same in every simulation.

        Unless `quantities` lists it, one is left out if it depends on no parameter, if its shape
        can vary with the data in `simulated_names`, or if it has too many elements.
        """
        if not self._candidates:
            return set()
        sizes = Counter[str]()
        for name, array in draws.items():
            sizes[get_root_name(name)] += array[0, 0].size * (2 if array.dtype.kind == "c" else 1)
        declared_names = self._program.parameters | self._program.transformed_parameters
        free_count = MAX_QUANTITIES - len(JOINT_NAMES) - sum(sizes[x] for x in declared_names)
        varying_names = set(simulated_names) - self._constant_names
        selected = self._candidates.keys() & self._listed_names
        for name, quantity in self._candidates.items():
            has_fixed_shape = quantity.size_dependencies.isdisjoint(varying_names)
            is_small = sizes[name] <= min(MAX_ELEMENT_COUNT, free_count)
            is_candidate = quantity.depends_on_parameters and name not in JOINT_NAMES
            if is_candidate and has_fixed_shape and is_small:
                selected.add(name)
                free_count -= sizes[name]
        return selected
