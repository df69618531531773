"""Compilation of Stan programs into a cache outside the user's directory."""

import hashlib
import json
import logging
import os
import platform
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import platformdirs

from flatrank.backends.cmdstan.installation import (
    activate_cmdstan,
    find_cmdstan_directory,
    get_cmdstan_version,
)
from flatrank.core.errors import InputError, RunError
from flatrank.core.files import hash_file, write_atomically
from flatrank.stan.program import StanProgram, inspect_program

CompileOptions = Mapping[str, Any]  # keyword arguments of cmdstanpy.compile_stan_file


def run_stanc(source: Path, options: Mapping[str, Any]) -> None:
    """Type-check `source` without compiling it. Raise `InputError` if it is invalid."""
    source = source.absolute()
    get_cmdstan_version()
    paths = [".", *(os.path.relpath(p, source.parent) for p in options.get("include-paths", ()))]
    command = [str(find_cmdstan_directory() / "bin" / "stanc"), "--info"]
    command += [f"--include-paths={','.join(paths)}", source.name]
    command += ["--allow-undefined"] if options.get("allow-undefined") else []
    process = subprocess.run(command, cwd=source.parent, capture_output=True, text=True)
    if process.returncode:
        raise InputError(f"{source} is not a valid Stan program:\n{process.stderr.strip()}")


def get_executable_path(program: StanProgram, options: CompileOptions) -> Path:
    """Return the path in the cache. An executable links to its CmdStan, so that is hashed too."""
    toolchain = [str(find_cmdstan_directory().resolve()), get_cmdstan_version(), platform.machine()]
    # The files behind these two options are hashed by content, and not by location.
    set_options = {
        group: values
        for group, group_options in options.items()
        if (
            values := {
                k: v for k, v in group_options.items() if k not in ("include-paths", "USER_HEADER")
            }
        )
    }
    files = [*program.files, *filter(None, [_get_user_header(options)])]
    sources = [(file.name, hash_file(file)) for file in files]
    sources += [("rewritten", program.rewritten_source)] if program.rewritten_source else []
    digest = hashlib.sha256(json.dumps([toolchain, set_options, sources], sort_keys=True).encode())
    cache_directory = os.environ.get("FLATRANK_CACHE") or platformdirs.user_cache_dir("flatrank")
    return Path(cache_directory, "stan", digest.hexdigest()[:24]).absolute()


def compile_program(source: Path | StanProgram, options: CompileOptions | None = None) -> Path:
    """Return the executable of a program, and compile it first if the cache lacks it."""
    program = inspect_program(source) if isinstance(source, Path) else source
    executable = get_executable_path(program, options or {})
    if not executable.exists():
        from filelock import FileLock

        executable.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(executable.with_suffix(".lock")):
            if not executable.exists():
                _build_executable(program, options or {}, executable)
    return executable


def _get_user_header(options: CompileOptions) -> Path | None:
    header = options.get("cpp_options", {}).get("USER_HEADER")
    return Path(header) if header else None


def _build_executable(program: StanProgram, options: CompileOptions, executable: Path) -> None:
    import cmdstanpy

    logging.getLogger("cmdstanpy").disabled = True
    activate_cmdstan()
    # make cannot handle spaces, so the build uses a safe directory and links with safe names.
    parent = "/tmp" if " " in tempfile.gettempdir() else None
    with tempfile.TemporaryDirectory(prefix="flatrank-", dir=parent) as build_directory:

        def link_directory(name: str, target: Path) -> Path:
            Path(build_directory, name).symlink_to(target)
            return Path(build_directory, name)

        source, stanc_options = program.files[0], dict(options.get("stanc_options", {}))
        include_paths = [source.parent, *map(Path, stanc_options.get("include-paths", ()))]
        stanc_options["include-paths"] = [
            str(link_directory(f"include{index}", path))
            for index, path in enumerate(include_paths)
            if path.is_dir()
        ]
        cpp_options = dict(options.get("cpp_options", {}))
        if header := _get_user_header(options):
            cpp_options["USER_HEADER"] = str(link_directory("header", header.parent) / header.name)
        safe_stem = "".join(c if c.isalnum() and c.isascii() else "_" for c in source.stem)
        main_file = Path(build_directory, f"{safe_stem}.stan")
        if program.rewritten_source:
            main_file.write_text(program.rewritten_source, encoding="utf-8")
        else:
            shutil.copyfile(source, main_file)
        try:
            built_path = cmdstanpy.compile_stan_file(
                main_file, stanc_options=stanc_options, cpp_options=cpp_options
            )
        except ValueError as error:
            raise RunError(f"{program.files[0]} did not compile:\n{error}") from error
        with write_atomically(executable) as temp_path:
            shutil.copy(built_path, temp_path)
