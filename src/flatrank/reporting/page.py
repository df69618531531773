"""Pages that open offline. Every value is escaped, so users' text stays text."""

from pathlib import Path
from typing import Any

import jinja2

from flatrank.core.files import write_text


def render_template(template: str, **context: Any) -> str:
    """Fill a template, named by its path within the package: `reporting/templates/study.html`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("flatrank", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(context)


def write_page(path: Path, template: str, **context: Any) -> None:
    write_text(path, render_template(template, **context))
