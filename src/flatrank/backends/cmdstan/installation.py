"""The CmdStan installation."""

import os
import re
import sys
from functools import cache
from pathlib import Path

from flatrank.core.errors import InputError

MIN_VERSION = (2, 35)
INSTALLATION_HINT = (
    "Get it with `conda install -c conda-forge cmdstan` or `python -m cmdstanpy.install_cmdstan`, "
    "or set CMDSTAN to the directory of one that you have."
)


@cache
def find_cmdstan_directory() -> Path:
    directory = Path(os.environ.get("CMDSTAN") or Path(sys.prefix, "bin", "cmdstan"))
    if (directory / "bin" / "stanc").exists():
        return directory
    import cmdstanpy  # slow to import, so it is the last resort

    try:
        return Path(cmdstanpy.cmdstan_path())
    except ValueError as error:
        message = f"This study needs CmdStan, and none was found. {INSTALLATION_HINT}"
        raise InputError(message) from error


def get_cmdstan_version() -> str:
    """Return the version. Raise `InputError` if CmdStan is missing or too old."""
    directory = find_cmdstan_directory()
    version = re.findall(r"CMDSTAN_VERSION := (\S+)", (directory / "makefile").read_text())[0]
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < MIN_VERSION:
        raise InputError(
            f"{directory} has CmdStan {version}, but this study needs "
            f"{MIN_VERSION[0]}.{MIN_VERSION[1]} or later. {INSTALLATION_HINT}"
        )
    return version


def activate_cmdstan() -> None:
    """Point CmdStanPy at this installation. A conda build links only with conda's compiler."""
    os.environ["CMDSTAN"] = str(find_cmdstan_directory())
    binary_directory = find_cmdstan_directory().parent
    for compiler in binary_directory.glob("*-conda-*-c++"):
        os.environ.setdefault("CXX", str(compiler))
        os.environ["PATH"] = f"{binary_directory}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
