"""The base class of the backends for Stan programs."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flatrank.backends.base import (
    DEFAULT_CHAIN_COUNT,
    DEFAULT_WARMUP_COUNT,
    Backend,
    Capabilities,
    Sampler,
    get_default_iteration_count,
)
from flatrank.backends.stan.options import OPTIONS_TYPES
from flatrank.core.config import SettingError, Study, is_stan_program
from flatrank.core.types import Values

if TYPE_CHECKING:
    from flatrank.backends.stan.engine import StanEngine
    from flatrank.stan.program import StanProgram


class StanBackend(Backend):
    """Its methods import the parser when they run, since a study in Python needs none."""

    options_types = OPTIONS_TYPES

    @abstractmethod
    def create_engine(self, source: Path, study: Study, temp_directory: Path) -> "StanEngine": ...

    @abstractmethod
    def check_program(self, source: Path, study: Study) -> None:
        """Raise `InputError` with the Stan compiler's message if `source` is invalid."""

    def inspect_program(self, source: Path, study: Study) -> "StanProgram":
        from flatrank.stan.program import inspect_program

        program = inspect_program(source, list_include_paths(study))
        if source not in (Path(candidate.model) for candidate in study.models or ()):
            return program
        from flatrank.stan.full_density import write_full_density_source

        text = write_full_density_source(program, list_include_paths(study))
        return replace(program, rewritten_source=text)

    def find_unsupported_setting(self, study: Study) -> str | None:
        """Return the first key of `study` whose value this engine does not support."""
        return None

    def resolve_settings(self, study: Study) -> dict[str, Any]:
        self._check_separate_simulator(study)
        settings = {"method": "nuts"} | study.sampler
        if settings["method"] != "nuts":
            return settings
        chain_count, thin = (
            study.sampler.get("chains", DEFAULT_CHAIN_COUNT),
            settings.get("thin", 1),
        )
        return {
            "chains": chain_count,
            "iter_warmup": DEFAULT_WARMUP_COUNT,
            "iter_sampling": get_default_iteration_count(study.protocol, chain_count, int(thin)),
        } | settings

    def get_capabilities(self, study: Study) -> Capabilities:
        is_nuts = study.sampler["method"] == "nuts"
        first_draw_count = None
        if is_nuts:
            settings = study.sampler
            draws_per_chain = math.ceil(settings["iter_sampling"] / settings.get("thin", 1))
            first_draw_count = settings["chains"] * draws_per_chain
        # Here the first simulation's time is mostly start-up, so a second gives the run time.
        has_slow_start = study.has_derived_simulator or study.observed or study.protocol.is_quick
        return Capabilities(
            independent_draws=not is_nuts,
            log_density=is_nuts,
            reversible_kernel=True,
            pilot_count=2 if has_slow_start else 1,
            length_pilot_count=4,
            first_draw_count=first_draw_count,
        )

    def create_sampler(self, study: Study, fixed_data: Values, temp_directory: Path) -> Sampler:
        from flatrank.backends.stan.sampler import StanSampler

        engine = self.create_engine(Path(study.model), study, temp_directory)
        if study.protocol.is_quick:
            from flatrank.backends.stan.exact_rank_sampler import ExactRankSampler

            return ExactRankSampler(engine, study, self.get_capabilities(study))
        return StanSampler(engine, study, self.get_capabilities(study))

    def list_source_files(self, source: Path, study: Study) -> Sequence[Path]:
        self.check_program(source, study)
        return self.inspect_program(source, study).files

    def coerce_data(self, study: Study, data: Values) -> Values:
        from flatrank.stan.coercion import coerce_to_declared_types

        return coerce_to_declared_types(data, self.inspect_program(Path(study.model), study).data)

    def _check_separate_simulator(self, study: Study) -> None:
        """A model that draws its own data would draw other data in the fit than in the truth."""
        from flatrank.stan.randomness import has_random_transformed_data

        if not is_stan_program(study.simulator):
            return
        model, simulator = (
            self.inspect_program(Path(str(file)), study) for file in (study.model, study.simulator)
        )
        has_same_block = model.tree.transformed_data == simulator.tree.transformed_data
        if has_same_block and has_random_transformed_data(model):
            raise SettingError(
                "simulator",
                f"{model.files[0].name} draws its own data in `transformed data`, so each fit "
                "would see other data than its truth gave. Split it in two: a simulator whose "
                "`generated quantities` hold the true parameters and the data, and a model that "
                "declares those data in its `data` block.",
            )


def list_include_paths(study: Study) -> list[Path]:
    return [Path(path) for path in study.compile.stanc_options.get("include-paths", ())]
