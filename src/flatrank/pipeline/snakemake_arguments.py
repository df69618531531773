"""The command line and the environment of Snakemake."""

import argparse
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from flatrank.core.errors import InputError, suggest_alternative
from flatrank.study.bundled import get_project_root

LOCAL_PROFILE = "workstation"
LAUNCHED_KEY = "launched_by_flatrank"  # in Snakemake's config


def build_arguments(cores: int | None, profile: str, user_arguments: Sequence[str]) -> list[str]:
    profile_root = get_project_root() / "workflow" / "profiles"
    if profile == "slurm" and not shutil.which("sbatch"):
        raise InputError("The profile slurm needs Slurm, and there is no sbatch on the PATH.")
    return [
        *user_arguments,
        "--drop-metadata",  # run.json holds the provenance
        *("--snakefile", str(get_project_root() / "Snakefile")),
        *("--workflow-profile", str(profile_root / "default")),
        *("--profile", _find_profile(profile, profile_root)),
        *(("--cores", str(cores)) if cores else ()),
        *("--config", f"{LAUNCHED_KEY}=1"),
    ]


def extract_config_overrides(arguments: Sequence[str]) -> tuple[dict[str, Any], list[str]]:
    """Split Snakemake's arguments into the overrides that `--config` gives, and the others."""
    if not arguments:
        return {}, []
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--config", "-C", nargs="*", action="extend", default=[])
    parser.add_argument("--configfile", "--configfiles", nargs="*")
    options, other_arguments = parser.parse_known_args(arguments)
    if options.configfile is not None:
        raise InputError("--configfile cannot follow `--`. Give the study file to `flatrank run`.")
    return parse_config_arguments(options.config), other_arguments


def parse_config_arguments(arguments: Sequence[str]) -> dict[str, Any]:
    """Parse the KEY=VALUE arguments of `--config` into overrides.

    Snakemake's own parser turns every nested value into a string.
    """
    from flatrank.study.document import parse_settings

    return flatten_mapping(parse_settings(arguments))


def flatten_mapping(mapping: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return dotted keys, which override single values as Snakemake's nested ones do."""
    flat: dict[str, Any] = {}
    for key, value in mapping.items():
        if isinstance(value, dict) and value:
            flat |= flatten_mapping(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def get_invocation_variable(module_name: str = "") -> str:
    """Return the environment variable that holds the invocation's path, percent-encoded."""
    return f"FLATRANK_INVOCATION_{module_name.encode().hex()}".rstrip("_")


def get_invocation_environment(path: Path, module_name: str = "") -> dict[str, str]:
    return {get_invocation_variable(module_name): quote(str(path))}


def _find_profile(name: str, profile_root: Path) -> str:
    import platformdirs

    directories = [Path(), profile_root]
    directories += [
        platformdirs.user_config_path("snakemake"),
        platformdirs.site_config_path("snakemake"),
    ]
    for directory in directories:
        if (directory / name).is_file() or any((directory / name).glob("*.yaml")):
            return str((directory / name).absolute())
    names = sorted(entry.name for entry in profile_root.iterdir() if entry.name != "default")
    raise InputError(
        f"There is no profile '{name}'. Give a directory, or one of {', '.join(names)}."
        + suggest_alternative(name, names)
    )
