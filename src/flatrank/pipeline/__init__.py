"""The Snakemake workflow. `launch.run_study` is its entry point."""


def get_snakefile() -> str:
    """Return the path of the Snakefile, for `module` or `include` in another workflow."""
    from flatrank.study.bundled import get_project_root  # every job imports this package

    return str(get_project_root() / "workflow" / "Snakefile")
