"""The backend that compiles Stan programs with CmdStan and runs them as subprocesses."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from flatrank.backends.base import get_thread_count
from flatrank.backends.cmdstan.compilation import compile_program, get_executable_path, run_stanc
from flatrank.backends.cmdstan.installation import get_cmdstan_version
from flatrank.backends.stan.backend import StanBackend
from flatrank.core.config import Study
from flatrank.core.errors import InputError

if TYPE_CHECKING:
    from flatrank.backends.stan.engine import StanEngine


class CmdStanBackend(StanBackend):
    def check_program(self, source: Path, study: Study) -> None:
        run_stanc(source, study.compile.stanc_options)

    def get_versions(self) -> dict[str, str]:
        return {"cmdstan": get_cmdstan_version()}

    def is_installed(self) -> bool:
        try:
            get_cmdstan_version()
        except InputError:
            return False
        return True

    def is_prepared(self, source: Path, study: Study) -> bool:
        program = self.inspect_program(source, study)
        return get_executable_path(program, _get_compile_options(study)).exists()

    def prepare_source(self, source: Path, study: Study) -> None:
        compile_program(self.inspect_program(source, study), _get_compile_options(study))

    def create_engine(self, source: Path, study: Study, temp_directory: Path) -> "StanEngine":
        from flatrank.backends.cmdstan.engine import CmdStanEngine  # imports pyarrow

        program = self.inspect_program(source, study)
        executable = compile_program(program, _get_compile_options(study))
        return CmdStanEngine(program, executable, get_thread_count(study), temp_directory)


def _get_compile_options(study: Study) -> dict[str, Any]:
    threading = {"STAN_THREADS": True} if study.resources.threads > 1 else {}
    return {
        "stanc_options": study.compile.stanc_options,
        "cpp_options": study.compile.cpp_options | threading,
    }


BACKEND = CmdStanBackend()
