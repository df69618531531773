"""The backend for a function that builds a PyMC or Bambi model."""

from pathlib import Path

from flatrank.backends.base import Sampler
from flatrank.backends.ppl.backend import PplBackend, PplOptions
from flatrank.core.config import Study
from flatrank.core.types import Values


class PymcBackend(PplBackend):
    options_types = {"nuts": PplOptions}  # noqa: RUF012
    package_names = ("pymc", "pytensor", "nutpie")
    derived_simulator_note = (
        "The model was built once. Anything that it computes from its outcomes, such as Bambi's "
        "automatic priors, kept its value for the data given."
    )

    def create_sampler(self, study: Study, fixed_data: Values, temp_directory: Path) -> Sampler:
        from flatrank.backends.pymc.model import PymcModel
        from flatrank.backends.pymc.sampler import PymcSampler

        return PymcSampler(PymcModel(study, fixed_data), study)


BACKEND = PymcBackend()
