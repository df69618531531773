"""The backend that runs Stan programs in process with stanli, and needs no C++ compiler."""

from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

from flatrank.backends.base import get_thread_count
from flatrank.backends.stan.backend import StanBackend, list_include_paths
from flatrank.core.config import Study, is_stan_program
from flatrank.core.errors import InputError

if TYPE_CHECKING:
    from flatrank.backends.stan.engine import StanEngine

_UNSUPPORTED_SETTINGS = ("adapt_init_phase", "adapt_metric_window", "adapt_step_size")


class StanliBackend(StanBackend):
    def check_program(self, source: Path, study: Study) -> None:
        _compile_to_mir(source, study)

    def get_versions(self) -> dict[str, str]:
        return {"stanli": metadata.version("stanli")}

    def find_unsupported_setting(self, study: Study) -> str | None:
        settings = study.sampler if is_stan_program(study.model) else {}
        if settings.get("method", "nuts") != "nuts":
            return "sampler.method"
        keys = [f"sampler.{key}" for key in _UNSUPPORTED_SETTINGS if settings.get(key) is not None]
        keys += [f"compile.cpp_options.{key}" for key in study.compile.cpp_options]
        stanc_options = study.compile.stanc_options
        keys += [f"compile.stanc_options.{key}" for key in stanc_options if key != "include-paths"]
        return next(iter(keys), None)

    def create_engine(self, source: Path, study: Study, temp_directory: Path) -> "StanEngine":
        from flatrank.backends.stanli.engine import StanliEngine

        program = self.inspect_program(source, study)
        mir = _compile_to_mir(source, study, program.rewritten_source)
        return StanliEngine(program, mir, get_thread_count(study))


def _compile_to_mir(source: Path, study: Study, text: str | None = None) -> str:
    """Return the compiler's intermediate representation, from which stanli builds a model."""
    import stanli

    include_paths = [path for path in (source.parent, *list_include_paths(study)) if path.is_dir()]
    try:
        return stanli.stan_to_mir(text or source.read_text("utf-8", "replace"), include_paths)
    except RuntimeError as error:
        message = str(error).replace("'string'", f"'{source.name}'").strip()
        raise InputError(f"{source} is not a valid Stan program:\n{message}") from error


BACKEND = StanliBackend()
