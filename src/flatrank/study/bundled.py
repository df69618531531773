"""The files that come with flatrank: the workflow, the Stan programs and the shipped studies."""

from pathlib import Path

from flatrank.core.errors import InputError, suggest_alternative

DEFAULT_NAME = "rrr"


def get_project_root() -> Path:
    """The folder with the Snakefile: inside an installed package, or the top of a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "_project" if (package / "_project").is_dir() else package.parents[1]


def get_default_study_path() -> Path:
    return get_project_root() / "config" / "config.yaml"


def list_bundled_studies() -> dict[str, Path]:
    return {DEFAULT_NAME: get_default_study_path()} | {
        f.stem: f for f in get_default_study_path().parent.glob("*.yaml")
    }


def find_study(name: str | Path) -> Path:
    """A study file by its path, or a shipped one by its name."""
    if Path(name).is_file():
        return Path(name)
    bundled_studies = list_bundled_studies()
    if str(name) in bundled_studies:
        return bundled_studies[str(name)]
    hint = suggest_alternative(
        str(name), [*bundled_studies, *map(str, Path(name).parent.glob("*.y*ml"))]
    )
    names = ", ".join(sorted(bundled_studies.keys() - {"config"}))
    raise InputError(f"{name} is neither a study file nor a shipped study ({names}).{hint}")
