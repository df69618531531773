"""The backend for a NumPyro model."""

import os
from pathlib import Path
from typing import Any

from flatrank.backends.base import Sampler
from flatrank.backends.numpyro.options import NumpyroOptions
from flatrank.backends.ppl.backend import PplBackend
from flatrank.core.config import Study
from flatrank.core.types import Values

# Vectorised chains all wait for the longest trajectory, so on a CPU they are the slower choice.
_GPU_BLOCK_SIZE = 512


class NumpyroBackend(PplBackend):
    options_types = {"nuts": NumpyroOptions}  # noqa: RUF012
    package_names = ("numpyro", "jax", "jaxlib")

    def resolve_settings(self, study: Study) -> dict[str, Any]:
        settings = super().resolve_settings(study)
        default_size = _GPU_BLOCK_SIZE if study.resources.gpus else 1
        block_size = 1 if study.protocol.is_quick else settings["block_size"] or default_size
        return settings | {"block_size": block_size}

    def create_sampler(self, study: Study, fixed_data: Values, temp_directory: Path) -> Sampler:
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # jobs can share a GPU
        import jax

        from flatrank.backends.numpyro.model import NumpyroModel
        from flatrank.backends.numpyro.sampler import NumpyroSampler

        options = NumpyroOptions(**study.sampler)
        if options.block_size == 1 and not study.resources.gpus:
            jax.config.update("jax_platforms", "cpu")
        # Before the user's module creates arrays, and again in case it has reset the option.
        jax.config.update("jax_enable_x64", True)
        model = NumpyroModel(study, fixed_data)
        jax.config.update("jax_enable_x64", True)
        return NumpyroSampler(model, study, options)


BACKEND = NumpyroBackend()
