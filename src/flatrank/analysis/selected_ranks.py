"""The simulations and quantities of a study that are tested, as the arrays that the tests take."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flatrank.analysis import quantities
from flatrank.analysis.selection import select_simulations
from flatrank.core.config import Study
from flatrank.core.types import JOINT_NAMES
from flatrank.core.variables import get_root_name
from flatrank.stats import bins
from flatrank.stats.multiple_testing import (
    DataFeatures,
    ProductRanks,
    RankTestInput,
    ReferenceRanks,
)
from flatrank.stats.ranks import (
    MISSING_RANK,
    allocate_budget,
    convert_to_uniform,
    get_thinning_indices,
)
from flatrank.storage.records import Records, VariableStatistic

MAX_PAIRED_COUNT = 1000  # quantities of which all pairs are tested
_MAX_PAIR_TERM_COUNT, _MIN_PAIR_ROW_COUNT = 1 << 28, 1024


@dataclass(frozen=True)
class SelectedRanks:
    """Arrays named `*_mask` and `nan_counts` span the records. Others span the tested part."""

    study: Study
    records: Records

    @cached_property
    def used_mask(self) -> np.ndarray:
        return select_simulations(self.study, self.records["status"])

    @cached_property
    def used_count(self) -> int:
        return int(self.used_mask.sum())

    @cached_property
    def nan_counts(self) -> np.ndarray:
        return (self.records["rank"][self.used_mask] == MISSING_RANK).sum(axis=0)

    @cached_property
    def deterministic_mask(self) -> np.ndarray:
        """Marks the quantities that equal the truth in every draw. It includes the constants."""
        return quantities.find_deterministic_quantities(self.records, self.used_mask)

    @cached_property
    def constant_mask(self) -> np.ndarray:
        is_constant = self.deterministic_mask.copy()
        truth = self.records["truth"][np.ix_(self.used_mask, is_constant)]
        is_constant[is_constant] = np.isclose(truth, truth[:1], rtol=4e-6, atol=1e-12).all(axis=0)
        return is_constant

    @cached_property
    def tested_indices(self) -> np.ndarray:
        """The indices of the tested quantities among `records.names`."""
        is_testable = ~self.deterministic_mask & (self.nan_counts == 0)
        return np.flatnonzero(is_testable & (self.used_count >= 2))

    @cached_property
    def names(self) -> list[str]:
        return [self.records.names[index] for index in self.tested_indices]

    def get_column(self, name: str) -> np.ndarray:
        """Return a column of the records, with shape (used simulation, tested quantity)."""
        return self.records[name][self.used_mask].take(self.tested_indices, axis=1)

    def get_record_names(self, mask: np.ndarray) -> list[str]:
        return [self.records.names[index] for index in np.flatnonzero(mask).tolist()]

    @cached_property
    def original_indices(self) -> np.ndarray:
        """For each tested quantity, its own index or that of the first of its exact copies."""
        return quantities.find_original_indices(*map(self.get_column, ("truth", "mean", "sd")))

    @cached_property
    def is_original(self) -> np.ndarray:
        return self.original_indices == np.arange(len(self.names))

    @cached_property
    def variable_indices(self) -> dict[str, list[int]]:
        """The tested elements of each variable, without copies within it or joint quantities."""
        variables: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            root, original_name = get_root_name(name), self.names[self.original_indices[index]]
            is_repeated = name != original_name and root == get_root_name(original_name)
            if name not in JOINT_NAMES and not is_repeated:
                variables.setdefault(root, []).append(index)
        return variables

    @cached_property
    def max_rank(self) -> int:
        return int(self.get_column("max_rank").max(initial=1))

    @cached_property
    def uniform_ranks(self) -> np.ndarray:
        uniform_ranks = convert_to_uniform(self.get_column("rank"), self.get_column("max_rank"))
        return uniform_ranks.take(self.original_indices, axis=1)

    @cached_property
    def bin_counts(self) -> np.ndarray:
        return bins.compute_histograms(self.uniform_ranks, bins.choose_bin_count(self.max_rank))

    @cached_property
    def data_features(self) -> tuple[list[str], DataFeatures | None]:
        """The names and values of the features that vary between simulations."""
        rows, values = self.records.stack_sparse_column("data", self.used_mask)
        is_varying = _find_varying_columns(values)
        names = [
            name for name, keep in zip(self.records.data_names, is_varying, strict=True) if keep
        ]
        if not names:
            return [], None
        is_summary = np.array([name.endswith(")") for name in names])
        return names, DataFeatures(rows, values.compress(is_varying, axis=1), is_summary)

    @cached_property
    def variable_statistics(self) -> tuple[list[VariableStatistic], np.ndarray]:
        """The labels and uniform ranks of the sums over variables that can be tested."""
        records = self.records
        # In a deterministic element, rounding that one simulation missed would set the truth apart.
        is_rounded = self.deterministic_mask & ~records["one_value"][self.used_mask].all(axis=0)
        excluded = set(
            map(get_root_name, self.get_record_names(is_rounded | (self.nan_counts > 0)))
        )
        testable = {k for k, v in self.variable_indices.items() if len(v) > 1} - excluded
        labels = {
            index: label
            for index, label in enumerate(records.variable_statistics)
            if {label.variable, label.other or label.variable} <= testable
        }
        ranks = records["variable_rank"][self.used_mask][:, list(labels)]
        return list(labels.values()), convert_to_uniform(ranks, self._joint_max_ranks)

    @cached_property
    def pointwise_ranks(self) -> np.ndarray:
        """The uniform ranks of `records.pointwise_names`, with NaN where a term is absent."""
        rows, ranks = self.records.stack_sparse_column("pointwise_rank", self.used_mask)
        return convert_to_uniform(ranks, self._joint_max_ranks[rows])

    @cached_property
    def test_input(self) -> RankTestInput:
        pooled_means = self.get_column("pooled_mean").take(self.original_indices, axis=1)
        data = self.data_features[1]
        return RankTestInput(
            self.uniform_ranks,
            self.max_rank,
            copy_count=int((~self.is_original).sum()),
            pooled_means=None if np.isnan(pooled_means).all() and not data else pooled_means,
            data=data,
            products=self._select_products(),
            reference=self._select_reference_ranks(),
            variable_ranks=self.variable_statistics[1],
            pointwise_ranks=self.pointwise_ranks,
        )

    @cached_property
    def _joint_max_ranks(self) -> np.ndarray:
        return self.records["pair_max_rank"][self.used_mask, None]

    def _select_products(self) -> ProductRanks | None:
        is_tested = np.isin(self.records.pairs, self.tested_indices[self.is_original]).all(axis=1)
        if not is_tested.any():
            return None
        pairs = np.searchsorted(self.tested_indices, self.records.pairs[is_tested])
        ranks = self.records["pair_rank"][self.used_mask].compress(is_tested, axis=1)
        return ProductRanks(pairs, ranks, self._joint_max_ranks)

    def _select_reference_ranks(self) -> ReferenceRanks | None:
        """Over the limit, variables of equal size keep equal indices, which are often dependent."""
        groups = [[i for i in v if self.is_original[i]] for v in self.variable_indices.values()]
        counts = allocate_budget([len(group) for group in groups], MAX_PAIRED_COUNT)
        columns = [
            group[position]
            for group, count in zip(groups, counts, strict=True)
            for position in get_thinning_indices(len(group), count)
        ]
        if len(columns) < 2:
            return None
        ranks = self.get_column("reference_rank")[:, columns]
        rows = np.flatnonzero((ranks != MISSING_RANK).all(axis=1))
        rows = rows[: max(_MIN_PAIR_ROW_COUNT, _MAX_PAIR_TERM_COUNT // len(columns) ** 2)]
        if not len(rows):
            return None
        uniform_ranks = convert_to_uniform(ranks, self.get_column("max_rank")[:, columns])
        return ReferenceRanks(rows, np.array(columns), uniform_ranks[rows])


def _find_varying_columns(values: np.ndarray) -> np.ndarray:
    low = np.fmin.reduce(values, axis=0, initial=np.inf)
    return np.fmax.reduce(values, axis=0, initial=-np.inf) > low
